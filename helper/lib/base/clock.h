/*
 * Times and durations in nanoseconds. Only Unix times, and the spans between them, are in seconds:
 * a date can lie further ahead than the 292 years that nanoseconds reach.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/time.h>
#include <time.h>

#define MSEC ((int64_t)1000000)
#define SECOND (1000 * MSEC)
#define NEVER INT64_MAX

static inline int64_t clock_of(struct timespec time)
{
	return time.tv_sec * SECOND + time.tv_nsec;
}

static inline int64_t clock_of_timeval(struct timeval time)
{
	return time.tv_sec * SECOND + (int64_t)time.tv_usec * 1000;
}

/* -1 if the clock is gone, as a dead process's CPU clock is. */
static inline int64_t clock_read(clockid_t clock)
{
	struct timespec now;

	return clock_gettime(clock, &now) < 0 ? -1 : clock_of(now);
}

static inline int64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

/* In seconds. time() can lag behind a timer that has just gone off. */
static inline int64_t clock_unix(void)
{
	return clock_read(CLOCK_REALTIME) / SECOND;
}

static inline struct timespec clock_timespec(int64_t nanoseconds)
{
	return (struct timespec){ nanoseconds / SECOND, nanoseconds % SECOND };
}

/* A duration in seconds, rounded up. A negative one is a limit that is off, and stays as it is. */
static inline int64_t clock_seconds(int64_t duration)
{
	return duration < 0 ? duration : duration / SECOND + (duration % SECOND > 0);
}

static inline bool clock_has_fraction(int64_t duration)
{
	return duration > 0 && duration % SECOND;
}

/* The time `duration` after `start`; NEVER if the duration is negative (off) or vast. */
static inline int64_t clock_add(int64_t start, int64_t duration)
{
	return duration < 0 || duration > NEVER / 2 ? NEVER : start + duration;
}

/* The same for a number of seconds. */
static inline int64_t clock_after(int64_t start, int64_t seconds)
{
	return seconds < 0 || seconds > NEVER / SECOND ? NEVER : clock_add(start, seconds * SECOND);
}

/* A signal may cut it short. */
static inline void clock_pause(int64_t nanoseconds)
{
	const struct timespec pause = clock_timespec(nanoseconds);

	(void)nanosleep(&pause, NULL);
}

/* Between two tries: pauses, or returns false if the deadline has come. */
static inline bool clock_retry(int64_t pause, int64_t deadline)
{
	if (clock_now() >= deadline)
		return false;
	clock_pause(pause);
	return true;
}

/* A timeout for poll(), rounded up. */
static inline int clock_timeout_ms(int64_t deadline)
{
	int64_t left = deadline - clock_now();

	if (deadline == NEVER)
		return -1;
	if (left <= 0)
		return 0;
	return left / MSEC >= INT32_MAX ? INT32_MAX : (int)((left + MSEC - 1) / MSEC);
}

/*
 * The meter. Memory and CPU use grow only while a process runs, so when a poll finds that none has,
 * polling stops, and a timer on each member's CPU clock (its doorbell) starts it again.
 */
#include "supervisor/budget/meter.h"

#include "supervisor/budget/backend.h"
#include "supervisor/budget/disk_io.h"
#include "supervisor/budget/nested.h"
#include "supervisor/budget/room.h"
#include "supervisor/output/notice.h"

/* The kernel checks CPU timers on its tick, so this rings at the first tick that it runs in. */
#define DOORBELL_DELAY (MSEC / 10)
/* One process can fill another's memory, so sleepers are sampled too, while anything runs. */
#define OLDEST_SAMPLE SECOND

static bool arm_doorbell(struct member *member)
{
	struct sigevent ring = { .sigev_notify = SIGEV_SIGNAL,
				 .sigev_signo = DOORBELL_SIGNAL,
				 .sigev_value.sival_int = member->pid };
	struct itimerspec once = { .it_value = clock_timespec(DOORBELL_DELAY) };

	if (!member->has_doorbell && member->clock)
		member->has_doorbell = timer_create(member->clock, &ring, &member->doorbell) == 0;
	if (member->has_doorbell && !member->doorbell_armed)
		member->doorbell_armed = timer_settime(member->doorbell, 0, &once, NULL) == 0;
	return member->doorbell_armed;
}

static bool arm_doorbells(struct sandbox *sandbox)
{
	struct member *member;
	bool quiet = true;

	LIST_FOREACH(member, &sandbox->members.all, link)
		if (!arm_doorbell(member))
			quiet = false;
	return quiet;
}

/* Returns how many threads may be at work. */
static int sample_members(struct sandbox *sandbox, int64_t now)
{
	struct member *member;
	int busy = 0;

	LIST_FOREACH(member, &sandbox->members.all, link) {
		bool ran = cpu_has_run(member);

		member->in_poll = ran || now - member->sampled > OLDEST_SAMPLE;
		/* A newcomer was sampled by this poll's own search. */
		if (member->in_poll && member->sampled < now)
			sample_member(sandbox, member, now);
		if (!ran)
			continue;
		disk_io_sample(sandbox, member);
		busy += MAX(member->stat.threads, 1);
	}
	/*
	 * A parent's figures include a child only after its death. So the dead go first, and with
	 * them what was charged already, before anything that the samples above showed is charged.
	 */
	members_collect_dead(sandbox);
	LIST_FOREACH(member, &sandbox->members.all, link)
		if (member->in_poll)
			cpu_sample(sandbox, member);
	return busy;
}

void meter_poll(struct sandbox *sandbox)
{
	const struct backend *backend = sandbox->backend;
	struct meter *meter = &sandbox->meter;
	int64_t now = clock_now(), gap;

	backend->sweep(sandbox);
	meter->busy_threads = sample_members(sandbox, now);
	room_look(sandbox);
	room_count_terminals(sandbox, 0);
	notice_old_walls(sandbox);
	/* Sampling can grow slow; it never gets more than half of the time. */
	gap = clock_now() - now;
	meter->due = NEVER;
	backend->enforce(sandbox);

	meter->polled = now;
	nested_enforce(sandbox);
	if (meter->busy_threads == 0 && !meter->members_changed && arm_doorbells(sandbox))
		gap = backend->rest(sandbox);
	else
		gap = MAX(gap, pacing_gap(sandbox, meter->busy_threads));
	meter->members_changed = false;
	if (gap != NEVER)
		due_by(&meter->due, clock_now() + gap);
}

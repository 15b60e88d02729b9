/* The host record. It is one page, written in one step. */
#include "lib/state/history/host_record.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "lib/base/alarm.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#define VERSION "ledger1"
#define LOCK_TIME (20 * MSEC)
/* A clock that stays where it has leapt to for this long is right: the host may have been off. */
#define LEAP_TRUSTED_AFTER (7 * HISTORY_DAY)

int host_record_open(int store, int flags)
{
	return openat(store, ".ledger", flags | O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
}

static bool is_time(int64_t seconds)
{
	return seconds >= 0 && seconds <= INT64_MAX / SECOND;
}

bool host_record_read(int fd, struct host_record *host_record)
{
	bool whole = pread(fd, host_record, sizeof(*host_record), 0) == sizeof(*host_record) &&
		     memcmp(host_record->version, VERSION, sizeof(host_record->version)) == 0 &&
		     host_record->keep >= 0 && is_time(host_record->expired_at) &&
		     is_time(host_record->steady_time) && is_time(host_record->uptime) &&
		     is_time(host_record->leapt_for);

	if (!whole)
		memset(host_record, 0, sizeof(*host_record));
	for (struct host_record_counter *c = host_record->counters;
	     c < host_record->counters + HOST_RECORD_COUNTERS; c++)
		c->limit[sizeof(c->limit) - 1] = c->action[sizeof(c->action) - 1] = '\0';
	return whole;
}

/* A holder that has been stopped costs a count, and stalls nobody. */
static int lock(int fd)
{
	int result;

	alarm_start(LOCK_TIME);
	result = fcntl(fd, F_OFD_SETLKW, &(struct flock){ .l_type = F_WRLCK });
	alarm_stop();
	return result;
}

/* With no host record, it only unlocks. */
static int write_and_unlock(int fd, const struct host_record *host_record)
{
	bool written = !host_record ||
		       pwrite(fd, host_record, sizeof(*host_record), 0) == sizeof(*host_record);

	return fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK }) == 0 && written ? 0
											    : -1;
}

/* Nobody can set it. */
static int64_t read_uptime(void)
{
	struct sysinfo host;

	return sysinfo(&host) < 0 ? 0 : host.uptime;
}

/* The least time that has passed since the last pass, whether or not the host was restarted. */
static int64_t time_run(const struct host_record *host_record, int64_t uptime)
{
	if (!host_record->uptime)
		return 0;
	return uptime >= host_record->uptime ? uptime - host_record->uptime : uptime;
}

static int64_t steady_time_at(const struct host_record *host_record, int64_t uptime)
{
	return (host_record->steady_time ? host_record->steady_time : host_record->expired_at) +
	       time_run(host_record, uptime);
}

void host_record_advance(struct host_record *host_record, int64_t now, int64_t uptime)
{
	/* A host that is off each night shows little uptime, so the day of a pass counts as well.
	 */
	int64_t lasted =
		MAX(time_run(host_record, uptime), MIN(now - host_record->expired_at, HISTORY_DAY));
	int64_t leap;

	host_record->steady_time =
		host_record->expired_at ? steady_time_at(host_record, uptime) : now;
	leap = now - host_record->steady_time;
	/* Only that much of a leap counts which every pass has seen. */
	host_record->leap = host_record->leap > 0 ? MAX(MIN(host_record->leap, leap), 0)
						  : MIN(MAX(host_record->leap, leap), 0);
	host_record->leapt_for += lasted;
	if (!host_record->leap || host_record->leapt_for >= LEAP_TRUSTED_AFTER) {
		host_record->steady_time += host_record->leap;
		host_record->leap = now - host_record->steady_time;
		host_record->leapt_for = 0;
	}
	host_record->expired_at = now;
	host_record->uptime = uptime;
}

struct history_expiry host_record_expiry(const struct host_record *host_record)
{
	int64_t now = time(NULL), steady_time = steady_time_at(host_record, read_uptime());

	return (struct history_expiry){ MIN(now, steady_time) - host_record->keep,
					MAX(now, steady_time) + HISTORY_DAY };
}

int host_record_begin_pass(int fd, int64_t keep, struct host_record *host_record)
{
	bool locked = lock(fd) == 0;
	int errnum = errno;

	host_record_read(fd, host_record);
	memcpy(host_record->version, VERSION, sizeof(host_record->version));
	host_record->keep = keep;
	host_record_advance(host_record, time(NULL), read_uptime());
	errno = errnum;
	return locked ? write_and_unlock(fd, host_record) : -1;
}

int host_record_count(int fd, const char *limit, const char *action, int64_t count)
{
	struct host_record host_record;

	if (lock(fd) < 0)
		return -1;
	if (!host_record_read(fd, &host_record))
		return write_and_unlock(fd, NULL);
	for (struct host_record_counter *c = host_record.counters;
	     c < host_record.counters + HOST_RECORD_COUNTERS; c++) {
		if (c->action[0] &&
		    (strcmp(c->limit, limit) != 0 || strcmp(c->action, action) != 0))
			continue;
		text_format(c->limit, sizeof(c->limit), "%s", limit);
		text_format(c->action, sizeof(c->action), "%s", action);
		c->count = (int64_t)((uint64_t)c->count + (uint64_t)count);
		break;
	}
	return write_and_unlock(fd, &host_record);
}

/* The ledger. It is one page, written in one step. */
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
#define PROBATION (7 * HISTORY_DAY)

int ledger_open(int store, int flags)
{
	return openat(store, ".ledger", flags | O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
}

static bool is_time(int64_t seconds)
{
	return seconds >= 0 && seconds <= INT64_MAX / SECOND;
}

bool ledger_read(int fd, struct ledger *ledger)
{
	bool whole = pread(fd, ledger, sizeof(*ledger), 0) == sizeof(*ledger) &&
		     memcmp(ledger->version, VERSION, sizeof(ledger->version)) == 0 &&
		     ledger->keep >= 0 && is_time(ledger->expired_at) &&
		     is_time(ledger->believed) && is_time(ledger->uptime) &&
		     is_time(ledger->leapt_for);

	if (!whole)
		memset(ledger, 0, sizeof(*ledger));
	for (struct ledger_counter *c = ledger->counters; c < ledger->counters + LEDGER_COUNTERS;
	     c++)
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

/* With no ledger, it only unlocks. */
static int write_and_unlock(int fd, const struct ledger *ledger)
{
	bool written = !ledger || pwrite(fd, ledger, sizeof(*ledger), 0) == sizeof(*ledger);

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
static int64_t time_run(const struct ledger *ledger, int64_t uptime)
{
	if (!ledger->uptime)
		return 0;
	return uptime >= ledger->uptime ? uptime - ledger->uptime : uptime;
}

static int64_t believed_at(const struct ledger *ledger, int64_t uptime)
{
	return (ledger->believed ? ledger->believed : ledger->expired_at) +
	       time_run(ledger, uptime);
}

void ledger_advance(struct ledger *ledger, int64_t now, int64_t uptime)
{
	/* A host that is off each night shows little uptime, so the day of a pass counts as well.
	 */
	int64_t lasted = MAX(time_run(ledger, uptime), MIN(now - ledger->expired_at, HISTORY_DAY));
	int64_t leap;

	ledger->believed = ledger->expired_at ? believed_at(ledger, uptime) : now;
	leap = now - ledger->believed;
	/* Only that much of a leap counts which every pass has seen. */
	ledger->leap = ledger->leap > 0 ? MAX(MIN(ledger->leap, leap), 0)
					: MIN(MAX(ledger->leap, leap), 0);
	ledger->leapt_for += lasted;
	if (!ledger->leap || ledger->leapt_for >= PROBATION) {
		ledger->believed += ledger->leap;
		ledger->leap = now - ledger->believed;
		ledger->leapt_for = 0;
	}
	ledger->expired_at = now;
	ledger->uptime = uptime;
}

struct history_expiry ledger_expiry(const struct ledger *ledger)
{
	int64_t now = time(NULL), believed = believed_at(ledger, read_uptime());

	return (struct history_expiry){ MIN(now, believed) - ledger->keep,
					MAX(now, believed) + HISTORY_DAY };
}

int ledger_begin_pass(int fd, int64_t keep, struct ledger *ledger)
{
	bool locked = lock(fd) == 0;
	int errnum = errno;

	ledger_read(fd, ledger);
	memcpy(ledger->version, VERSION, sizeof(ledger->version));
	ledger->keep = keep;
	ledger_advance(ledger, time(NULL), read_uptime());
	errno = errnum;
	return locked ? write_and_unlock(fd, ledger) : -1;
}

int ledger_count(int fd, const char *limit, const char *action, int64_t count)
{
	struct ledger ledger;

	if (lock(fd) < 0)
		return -1;
	if (!ledger_read(fd, &ledger))
		return write_and_unlock(fd, NULL);
	for (struct ledger_counter *c = ledger.counters; c < ledger.counters + LEDGER_COUNTERS;
	     c++) {
		if (c->action[0] &&
		    (strcmp(c->limit, limit) != 0 || strcmp(c->action, action) != 0))
			continue;
		text_format(c->limit, sizeof(c->limit), "%s", limit);
		text_format(c->action, sizeof(c->action), "%s", action);
		c->count = (int64_t)((uint64_t)c->count + (uint64_t)count);
		break;
	}
	return write_and_unlock(fd, &ledger);
}

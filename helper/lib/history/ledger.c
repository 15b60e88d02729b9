/* The ledger. It is one page, written in one step. */
#include "lib/history/ledger.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/alarm.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#define VERSION "ledger1"
#define LOCK_TIME (20 * MSEC)

int ledger_open(int store, int flags)
{
	return openat(store, ".ledger", flags | O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
}

bool ledger_read(int fd, struct ledger *ledger)
{
	bool whole = pread(fd, ledger, sizeof(*ledger), 0) == sizeof(*ledger) &&
		     memcmp(ledger->version, VERSION, sizeof(ledger->version)) == 0 &&
		     ledger->keep >= 0 && ledger->expired_at >= 0;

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

int ledger_set_times(int fd, int64_t keep, int64_t expired_at)
{
	struct ledger ledger;

	if (lock(fd) < 0)
		return -1;
	ledger_read(fd, &ledger);
	memcpy(ledger.version, VERSION, sizeof(ledger.version));
	ledger.keep = keep;
	ledger.expired_at = expired_at;
	return write_and_unlock(fd, &ledger);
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

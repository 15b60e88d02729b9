/* Places and rates in an account's file. */
#include "lib/state/turns.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "lib/base/alarm.h"
#include "lib/base/text.h"

/* The bytes for each kind of place. The locks have no bearing on the rates that are stored. */
#define SECTION 4096

int turns_open(const char *dir, uid_t uid)
{
	const int flags = O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
	char folder[PATH_MAX], path[PATH_MAX];
	int file;

	text_format(folder, sizeof(folder), "%s/" TURNS_FOLDER, dir);
	text_format(path, sizeof(path), "%s/%u", folder, uid);
	file = open(path, flags, 0600);
	if (file >= 0 || errno != ENOENT || (mkdir(folder, 0700) < 0 && errno != EEXIST))
		return file;
	return open(path, flags, 0600);
}

static int lock(int file, int command, short type, off_t start, off_t length)
{
	return fcntl(file, command,
		     &(struct flock){ .l_type = type, .l_start = start, .l_len = length });
}

static off_t first_place(enum turn_kind kind)
{
	return (off_t)kind * SECTION;
}

bool turns_take(int file, enum turn_kind kind, int places)
{
	for (int place = 0; place < places; place++)
		if (lock(file, F_SETLK, F_WRLCK, first_place(kind) + place, 1) == 0 ||
		    errno != EAGAIN)
			return true;
	return false;
}

bool turns_await(int file, enum turn_kind kind, int64_t deadline)
{
	int result;

	alarm_start(MAX(deadline - clock_now(), MSEC));
	result = lock(file, F_SETLKW, F_WRLCK, first_place(kind), 1);
	alarm_stop();
	return result == 0 || errno != EINTR;
}

void turns_leave(int file, enum turn_kind kind)
{
	/* If it fails, the place is free when this process ends. */
	(void)lock(file, F_SETLK, F_UNLCK, first_place(kind), SECTION);
}

bool turns_rate_allows(int file, enum turn_rate which, struct rate_limit limit, int64_t *denied)
{
	struct rate rate = { 0 };
	off_t offset = (off_t)(which * sizeof(rate));
	bool allowed;

	*denied = 0;
	if (pread(file, &rate, sizeof(rate), offset) < 0)
		return true;
	allowed = rate_allows(&rate, limit, denied);
	return pwrite(file, &rate, sizeof(rate), offset) != sizeof(rate) || allowed;
}

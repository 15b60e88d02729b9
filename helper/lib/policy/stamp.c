/* What tells one state of a file from another, without reading it. */
#include "lib/policy/stamp.h"

#include <sys/sysinfo.h>

#include "lib/base/clock.h"
#include "lib/policy/file.h"

/* Several ticks of the kernel's coarse clock; and more than FAT's step, the longest. */
#define FINE_STEP (50 * MSEC)
#define COARSE_STEP (3 * SECOND)

static int64_t nanoseconds(struct timespec time)
{
	return (int64_t)((uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec);
}

struct stamp stamp_of(const struct stat *status)
{
	return (struct stamp){ (int64_t)status->st_dev, (int64_t)status->st_ino, status->st_size,
			       nanoseconds(status->st_mtim), nanoseconds(status->st_ctim) };
}

bool stamp_take(struct stamp *stamp, const char *path, mode_t type)
{
	struct error err;
	AUTO_CLOSE int fd = type ? file_open(path, type, true, &err) : -1;
	struct stat status;

	*stamp = (struct stamp){ 0 };
	if (type && fd < 0)
		return err.errnum == ENOENT;
	if ((type ? fstat(fd, &status) : stat(path, &status)) < 0)
		return errno == ENOENT;
	*stamp = stamp_of(&status);
	return true;
}

bool stamp_is_settled(const struct stamp *stamp, int64_t taken)
{
	int64_t step = stamp->changed % SECOND ? FINE_STEP : COARSE_STEP;

	/* One that is far ahead is from before the clock was set back. */
	return stamp->changed < taken - step || stamp->changed > taken + 3600 * SECOND;
}

int64_t stamp_memory(void)
{
	struct sysinfo host;

	return sysinfo(&host) < 0 ? -1 : (int64_t)host.totalram * host.mem_unit;
}

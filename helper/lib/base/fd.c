/* Descriptor chores. */
#include "lib/base/fd.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>

#include "lib/base/clock.h"

ssize_t fd_read_file(int dir, const char *path, char *out, size_t size)
{
	AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	size_t used = 0;

	if (fd < 0)
		return -1;
	while (used < size - 1) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, out + used, size - 1 - used));

		if (got < 0)
			return -1;
		if (got == 0)
			break;
		used += (size_t)got;
	}
	out[used] = '\0';
	return (ssize_t)used;
}

FILE *fd_open_stream(int dir, const char *path)
{
	int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");

	if (!stream)
		fd_close(&fd);
	return stream;
}

int fd_write_all(int fd, const void *data, size_t size)
{
	const char *next = data;

	while (size > 0) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, next, size));

		if (written < 0)
			return -1;
		next += written;
		size -= (size_t)written;
	}
	return 0;
}

int fd_write_file(int dir, const char *path, const char *format, ...)
{
	AUTO_CLOSE int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);
	char text[128];
	va_list args;

	if (fd < 0)
		return -1;
	va_start(args, format);
	(void)vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	return fd_write_all(fd, text, strlen(text));
}

int fd_move_above_stdio(int *fd)
{
	int moved;

	if (*fd < 0 || *fd > STDERR_FILENO)
		return 0;
	moved = fcntl(*fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (moved < 0)
		return -1;
	fd_close(fd);
	*fd = moved;
	return 0;
}

int fd_close_others(const int *keep, size_t count)
{
	unsigned int first = STDERR_FILENO + 1;

	for (;;) {
		unsigned int kept = UINT_MAX;

		for (size_t i = 0; i < count; i++)
			if (keep[i] >= (int)first)
				kept = MIN(kept, (unsigned int)keep[i]);
		if (kept > first && close_range(first, kept - 1, 0) < 0)
			return -1;
		if (kept == UINT_MAX)
			return 0;
		first = kept + 1;
	}
}

int fd_silence_stdio(void)
{
	AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null < 0 || fd_move_above_stdio(&null) < 0)
		return -1;
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (dup2(null, fd) < 0)
			return -1;
	return 0;
}

int fd_wait(int fd, short events, int64_t deadline)
{
	struct pollfd waiting = { .fd = fd, .events = events };
	int ready = (int)TEMP_FAILURE_RETRY(poll(&waiting, 1, clock_timeout_ms(deadline)));

	if (ready == 0)
		errno = ETIMEDOUT;
	return ready > 0 ? 0 : -1;
}

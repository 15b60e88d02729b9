/* The contents of regular files that a user controls. */
#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "lib/state/workspace/tree.h"

#define CHUNK 32768

/* It may have become a link or a pipe since it was last looked at. */
static int open_regular(int dir, const char *name, struct stat *status)
{
	AUTO_CLOSE int fd =
		openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 || fstat(fd, status) < 0)
		return -1;
	errno = EINVAL;
	return S_ISREG(status->st_mode) ? take_fd(&fd) : -1;
}

static int copy_range(int from, int to, off_t start, off_t end)
{
	if (lseek(to, start, SEEK_SET) < 0)
		return -1;
	while (start < end) {
		ssize_t sent = sendfile(to, from, &start, (size_t)MIN(end - start, GIB));

		if (sent <= 0)
			return (int)sent;
	}
	return 0;
}

int copy_contents(int dir, const char *name, int to)
{
	struct stat status;
	AUTO_CLOSE int from = open_regular(dir, name, &status);
	off_t start, end = 0;

	if (from < 0)
		return -1;
	while (end < status.st_size && (start = lseek(from, end, SEEK_DATA)) >= 0) {
		end = lseek(from, start, SEEK_HOLE);
		if (end < 0 || copy_range(from, to, start, MIN(end, status.st_size)) < 0)
			return -1;
	}
	/* ENXIO: the rest is a hole. */
	return end < status.st_size && errno != ENXIO ? -1 : ftruncate(to, status.st_size);
}

int copy_is_same(int one_dir, int other_dir, const char *name)
{
	struct stat one_status, other_status;
	AUTO_CLOSE int one = open_regular(one_dir, name, &one_status);
	AUTO_CLOSE int other = one < 0 ? -1 : open_regular(other_dir, name, &other_status);
	char ours[CHUNK], theirs[CHUNK];

	if (other < 0)
		return -1;
	if (one_status.st_size != other_status.st_size)
		return 0;
	for (;;) {
		ssize_t got = read(one, ours, sizeof(ours)),
			also = read(other, theirs, sizeof(theirs));

		if (got < 0 || also < 0)
			return -1;
		if (got != also || memcmp(ours, theirs, (size_t)got) != 0)
			return 0;
		if (got == 0)
			return 1;
	}
}

/* The files of the history. */
#include "lib/state/history/store.h"

#include <fcntl.h>
#include <stddef.h>
#include <string.h>

#include "lib/base/path.h"

bool history_valid_name(const char *account)
{
	return account[0] && account[0] != '.' && !strchr(account, '/') &&
	       strlen(account) <= NAME_MAX;
}

int history_open_store(const char *state_dir)
{
	AUTO_CLOSE int store = -1;
	char path[PATH_MAX];
	struct stat folder;

	errno = ENAMETOOLONG;
	if (!text_format(path, sizeof(path), "%s/" HISTORY_FOLDER, state_dir))
		return -1;
	store = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (store < 0 || fstat(store, &folder) < 0)
		return -1;
	/* Whoever else could write there could forge records, or point root at other files. */
	errno = EPERM;
	if (geteuid() == 0 && (folder.st_uid != 0 || (folder.st_mode & (S_IWGRP | S_IWOTH))))
		return -1;
	return take_fd(&store);
}

int history_open_file(int store, const char *account, const char *file, int flags)
{
	mode_t mode = strcmp(file, HISTORY_READ_MARK) == 0 ? 0600 : 0644;
	char path[2 * NAME_MAX];

	errno = ENOENT;
	if (!history_valid_name(account))
		return -1;
	text_format(path, sizeof(path), "%s/%s", account, file);
	return openat(store, path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, mode);
}

int history_open_untrusted(int store, const char *account, const char *file)
{
	char path[2 * NAME_MAX];
	struct stat status;

	text_format(path, sizeof(path), "%s/%s", account, file);
	/* Opening a device can have effects of its own. */
	if (fstatat(store, path, &status, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISREG(status.st_mode)) {
		errno = S_ISLNK(status.st_mode) ? ELOOP : S_ISDIR(status.st_mode) ? EISDIR : ENODEV;
		return -1;
	}
	return path_open(store, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, RESOLVE_NO_SYMLINKS);
}

bool history_read_origin(int store, struct history_origin *origin)
{
	AUTO_CLOSE int fd = history_open_untrusted(store, ".", HISTORY_ORIGIN);
	char text[sizeof(*origin) + 1] = "";

	*origin = (struct history_origin){ 0 };
	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return false;
	errno = EINVAL;
	/* The widths are those of the members. */
	return sscanf(text, "%64[^\n]\n%31[^\n]", origin->host, origin->since) > 0;
}

int history_drop_before(int fd, off_t offset)
{
	return offset > 0 ? fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, offset)
			  : 0;
}

off_t history_excess(const struct stat *file)
{
	if (MIN(file->st_blocks * S_BLKSIZE, file->st_size) <= HISTORY_FILE_MAX)
		return 0;
	return file->st_size - HISTORY_FILE_MAX * 7 / 8;
}

void history_reader_start(struct history_reader *reader, int fd, const char *account,
			  const char *file, off_t offset)
{
	memset(reader, 0, offsetof(struct history_reader, buffer));
	reader->fd = fd;
	reader->held = account ? -1 : fd;
	reader->account = account;
	reader->file = file;
	reader->offset = offset;
	reader->after_hole = true;
}

int history_reader_hold(struct history_reader *reader)
{
	return reader->held = history_open_untrusted(reader->fd, reader->account, reader->file);
}

static void move_to(struct history_reader *reader, off_t offset)
{
	reader->offset = offset;
	reader->used = reader->size = 0;
	reader->after_hole = true;
}

/* Moves past a hole. Returns 1, 0 at the end, or -1. */
static int find_data(struct history_reader *reader, int fd)
{
	struct stat file;
	off_t data;

	if (fd < 0 || fstat(fd, &file) < 0)
		return errno == ENOENT ? 0 : -1;
	errno = EFBIG;
	if (reader->account &&
	    MAX(MIN(file.st_blocks * S_BLKSIZE, file.st_size), reader->taken) > HISTORY_READ_MAX)
		return -1;
	/* It was deleted and begun again. */
	if ((reader->inode && reader->inode != file.st_ino) || file.st_size < reader->offset)
		move_to(reader, 0);
	reader->inode = file.st_ino;
	data = lseek(fd, reader->offset, SEEK_DATA);
	if (data < 0)
		return errno == ENXIO ? 0 : -1;
	if (data > reader->offset)
		move_to(reader, data);
	return 1;
}

bool history_reader_fill(struct history_reader *reader)
{
	const bool reopens = reader->account && reader->held < 0;
	AUTO_CLOSE int opened =
		reopens ? history_open_untrusted(reader->fd, reader->account, reader->file) : -1;
	const int fd = reopens ? opened : reader->held;
	/* In the midst of records the next read needs no preparation. */
	bool in_data = !reopens && reader->taken && reader->size &&
		       reader->buffer[reader->size - 1] && reader->taken <= HISTORY_READ_MAX;
	ssize_t got = in_data ? 1 : find_data(reader, fd);

	if (got > 0) {
		reader->size -= reader->used;
		memmove(reader->buffer, reader->buffer + reader->used, reader->size);
		reader->used = 0;
		/* Whoever seeks wants only the first record. */
		got = pread(fd, reader->buffer + reader->size,
			    MIN(sizeof(reader->buffer) - reader->size,
				(size_t)reader->taken * 16 + KIB),
			    reader->offset + (off_t)reader->size);
	}
	reader->errnum = got < 0 ? errno : 0;
	reader->size += (size_t)MAX(got, 0);
	reader->taken = got > 0 ? reader->taken + got : 0;
	return got > 0;
}

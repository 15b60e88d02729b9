/*
 * The reserve is a row of slots, with blocks allocated beyond its end, so a write needs neither a
 * block nor an inode. A slot holds "CHECKSUM UID SERIAL\n", a text and NULs. One whose checksum
 * fails is free, and of an account's slots the highest serial counts. A new text goes into a free
 * slot before the old one is freed, so a write that is cut short leaves the old text.
 */
#include "lib/state/overrides.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/statfs.h>

#include "lib/base/checksum.h"
#include "lib/base/path.h"

#define ROOM ((off_t)512 * RESERVE_SLOT_SIZE)
/* The most that it takes of a very small disk. */
#define DISK_SHARE 16
#define MODE 0660
#define CHECKSUM_LENGTH 8

struct slot {
	char bytes[RESERVE_SLOT_SIZE];
	uid_t uid;
	uint64_t serial; /* 0 if it is free */
	const char *text;
};

/* ENOENT also stands for one that has never been used, unless the caller is about to. */
static int open_reserve(const char *state_dir, int flags, bool even_unused)
{
	char path[PATH_MAX];
	struct stat file;

	text_format(path, sizeof(path), "%s/" RESERVE_FILE, state_dir);
	if (!even_unused && (lstat(path, &file) < 0 ? errno == ENOTDIR : file.st_size == 0)) {
		errno = ENOENT;
		return -1;
	}
	return open(path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, MODE & S_IRWXU);
}

int reserve_make(const char *state_dir, gid_t group)
{
	AUTO_CLOSE int fd = open_reserve(state_dir, O_RDWR | O_CREAT, true);
	struct statfs disk;
	struct stat file;
	off_t size;

	if (fd < 0 || fstat(fd, &file) < 0 || fstatfs(fd, &disk) < 0)
		return -1;
	errno = EPERM;
	if (file.st_uid != 0 || file.st_nlink != 1 ||
	    ((file.st_gid != group || (file.st_mode & ALLPERMS) != MODE) &&
	     (fchown(fd, 0, group) < 0 || fchmod(fd, MODE) < 0)))
		return -1;
	size = file.st_size + MIN(ROOM, (off_t)disk.f_blocks * disk.f_bsize / DISK_SHARE);
	return file.st_blocks * S_BLKSIZE >= size ? 0 : fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, size);
}

/* 1, or 0 at the end of the file, where the slot is free; -1. */
static int read_slot(int fd, off_t at, struct slot *slot)
{
	char *rest;
	ssize_t size;

	*slot = (struct slot){ 0 };
	size = pread(fd, slot->bytes, sizeof(slot->bytes) - 1, at);
	if (strtoul(slot->bytes, &rest, 16) == checksum_of(rest, strlen(rest)) &&
	    rest == slot->bytes + CHECKSUM_LENGTH) {
		slot->uid = (uid_t)strtoul(rest, &rest, 10);
		slot->serial = strtoull(rest, &rest, 10);
		slot->text = rest + (*rest == '\n');
	}
	return (int)MIN(size, 1);
}

static int write_slot(int fd, off_t at, const char bytes[RESERVE_SLOT_SIZE])
{
	/* A short write sets none. */
	errno = ENOSPC;
	return pwrite(fd, bytes, RESERVE_SLOT_SIZE, at) == RESERVE_SLOT_SIZE ? fsync(fd) : -1;
}

/* *serial is 0 if the uid has no slot. */
static int find_newest(int fd, uid_t uid, uint64_t *serial, char text[RESERVE_SLOT_SIZE])
{
	struct slot slot;
	int more;

	*serial = 0;
	for (off_t at = 0; (more = read_slot(fd, at, &slot)) > 0; at += RESERVE_SLOT_SIZE) {
		if (slot.uid != uid || slot.serial <= *serial)
			continue;
		*serial = slot.serial;
		text_format(text, RESERVE_SLOT_SIZE, "%s", slot.text);
	}
	return more;
}

static int free_older(int fd, uid_t uid, uint64_t serial)
{
	static const char nothing[RESERVE_SLOT_SIZE];
	struct slot slot;
	int more;

	for (off_t at = 0; (more = read_slot(fd, at, &slot)) > 0; at += RESERVE_SLOT_SIZE)
		if (slot.uid == uid && slot.serial && slot.serial < serial &&
		    write_slot(fd, at, nothing) < 0)
			return -1;
	return more;
}

/* Many supervisors write at once. None waits: it passes over a slot that another has locked. */
static int add(int fd, uid_t uid, uint64_t serial, const char *text)
{
	struct flock lock = { .l_type = F_WRLCK, .l_len = RESERVE_SLOT_SIZE };
	char body[RESERVE_SLOT_SIZE - CHECKSUM_LENGTH], bytes[RESERVE_SLOT_SIZE] = "";
	struct slot slot;

	errno = EMSGSIZE;
	if (!text_format(body, sizeof(body), " %u %" PRIu64 "\n%s", uid, serial, text))
		return -1;
	text_format(bytes, sizeof(bytes), "%08" PRIx32 "%s", checksum_of(body, strlen(body)), body);
	for (;; lock.l_start += RESERVE_SLOT_SIZE) {
		if (fcntl(fd, F_OFD_SETLK, &lock) < 0) {
			if (errno != EAGAIN && errno != EACCES)
				return -1;
		} else if (read_slot(fd, lock.l_start, &slot) < 0) {
			return -1;
		} else if (!slot.serial) {
			return write_slot(fd, lock.l_start, bytes);
		}
	}
}

int reserve_get(const char *state_dir, uid_t uid, char text[RESERVE_SLOT_SIZE])
{
	AUTO_CLOSE int fd = open_reserve(state_dir, O_RDONLY, false);
	uint64_t serial;

	if (fd < 0)
		return errno == ENOENT ? 0 : -1;
	return find_newest(fd, uid, &serial, text) < 0 ? -1 : serial > 0;
}

int reserve_put(const char *state_dir, uid_t uid, const char *text)
{
	AUTO_CLOSE int fd = open_reserve(state_dir, O_RDWR, text);
	char old[RESERVE_SLOT_SIZE];
	uint64_t serial;

	if (fd < 0)
		return errno == ENOENT && !text ? 0 : -1;
	/* What a killed writer has left goes first, or it could outlive the newest. */
	if (find_newest(fd, uid, &serial, old) < 0 || free_older(fd, uid, serial) < 0 ||
	    (text && add(fd, uid, serial + 1, text) < 0))
		return -1;
	return free_older(fd, uid, serial + 1);
}

int reserve_list(const char *state_dir, struct uids *uids, struct error *err)
{
	AUTO_CLOSE int fd = open_reserve(state_dir, O_RDONLY, false);
	int more = fd < 0 && errno != ENOENT ? -1 : 0;
	struct slot slot;

	for (off_t at = 0; fd >= 0 && (more = read_slot(fd, at, &slot)) > 0;
	     at += RESERVE_SLOT_SIZE)
		if (slot.serial && uids_add(uids, slot.uid, err) < 0)
			return -1;
	return more < 0 ? fail_errno(err, "cannot read %s/" RESERVE_FILE, state_dir) : 0;
}

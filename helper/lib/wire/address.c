/* Where a supervisor's socket is, and the lock beside it. */
#include "lib/wire/address.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "lib/base/alarm.h"
#include "lib/base/checksum.h"
#include "lib/base/clock.h"
#include "lib/base/path.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define SUFFIX ".sock"
/* No longer than SUFFIX, so that it fits wherever that does. */
#define DEPUTY_SUFFIX ".mgr"
#define NO_GROUP 65534

bool address_valid_name(const char *name)
{
	size_t length = strspn(name, NAME_LETTERS);

	return length > 0 && length <= RUN_NAME_MAX && name[length] == '\0' &&
	       !strchr("._-", name[0]);
}

/* Files are named by uid, so that no account name ever becomes part of a path. */
static bool fill(struct address *address, const char *dir, uid_t uid, const char *name,
		 const char *suffix)
{
	*address = (struct address){ .uid = uid, .socket.sun_family = AF_UNIX };
	return text_format(address->name, sizeof(address->name), "%s", name) &&
	       text_format(address->dir, sizeof(address->dir), "%s", dir) &&
	       text_format(address->file, sizeof(address->file), "%u%s%s%s", uid,
			   name[0] ? "-" : "", name, suffix) &&
	       text_format(address->socket.sun_path, sizeof(address->socket.sun_path), "%s/%s", dir,
			   address->file);
}

int address_make(struct address *address, const char *runtime_dir, uid_t uid, const char *name,
		 struct error *err)
{
	const char *dir = runtime_dir;
	struct stat status;
	char own_dir[32];

	if (name && uid != 0 && (stat(runtime_dir, &status) < 0 || status.st_uid != uid)) {
		text_format(own_dir, sizeof(own_dir), ADDRESS_USER_DIR "%u", uid);
		dir = own_dir;
	}
	if (!fill(address, dir, uid, name ? name : "", SUFFIX))
		return fail(err,
			    "the path of a socket in %s would be too long; shorten runtime_dir",
			    dir);
	return 0;
}

struct address address_of_deputy(const struct address *logins)
{
	struct address deputy;

	(void)fill(&deputy, logins->dir, logins->uid, "", DEPUTY_SUFFIX);
	return deputy;
}

bool address_parse(struct address *address, const char *dir, const char *file)
{
	char name[SANDBOX_NAME_SIZE] = "";
	char *rest;
	unsigned long uid = strtoul(file, &rest, 10);
	size_t length = strlen(rest);

	if (rest[0] == '-' && length > strlen(SUFFIX) + 1)
		text_format(name, sizeof(name), "%.*s", (int)(length - strlen(SUFFIX) - 1),
			    rest + 1);
	return fill(address, dir, (uid_t)uid, name, SUFFIX) && strcmp(address->file, file) == 0;
}

uint32_t address_login_sandbox(const struct address *address)
{
	uint32_t dir_hash = 0;

	for (const char *c = address->dir; *c; c++)
		dir_hash = dir_hash * 16777619U + (unsigned char)*c;
	return dir_hash + address->uid;
}

int address_sandbox(const struct address *address, int dir, uint32_t *sandbox)
{
	char identity[96];
	struct stat file;

	if (fstatat(dir, address->file, &file, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	text_format(identity, sizeof(identity), "%ju %ju %jd %ld", (uintmax_t)file.st_dev,
		    (uintmax_t)file.st_ino, (intmax_t)file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
	*sandbox = address->name[0] ? checksum_of(identity, strlen(identity))
				    : address_login_sandbox(address);
	return 0;
}

struct rights address_rights(const struct address *address)
{
	return (struct rights){ .uid = address_owner(address), .gid = NO_GROUP };
}

int address_is_dead(const struct address *address, int *probe)
{
	/* Of the wrong type, so the kernel turns it away before a listener hears of it. */
	if (*probe < 0 && (*probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)) < 0)
		return -1;
	if (connect(*probe, (const void *)&address->socket, sizeof(address->socket)) == 0 ||
	    errno == EPROTOTYPE || errno == ENOENT)
		return 0;
	return errno == ECONNREFUSED ? 1 : -1;
}

int address_open_dir(const struct address *address, struct error *err)
{
	const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
	uid_t owner = address_owner(address);
	AUTO_CLOSE int dir = open(address->dir, flags);
	struct stat status;

	if (dir < 0 && errno == ENOENT && path_make_dirs(address->dir, owner ? 0700 : 0755) == 0)
		dir = open(address->dir, flags);
	if (dir < 0 || fstat(dir, &status) < 0)
		return fail_errno(err, "cannot use the run-time folder %s", address->dir);
	if (status.st_uid != owner || (status.st_mode & S_IWOTH))
		return fail(err,
			    "the run-time folder %s must belong to uid %u and be closed to "
			    "others' writes; remove it or correct it",
			    address->dir, owner);
	return take_fd(&dir);
}

static int wait_for_lock(int fd, int64_t deadline)
{
	int result;

	if (flock(fd, LOCK_EX | LOCK_NB) == 0)
		return 0;
	alarm_start(MAX(deadline - clock_now(), MSEC));
	result = flock(fd, LOCK_EX);
	alarm_stop();
	return result;
}

int address_lock(struct address_lock *lock, const struct address *address, int64_t deadline,
		 struct error *err)
{
	lock->dir = address_open_dir(address, err);
	if (lock->dir < 0)
		return -1;
	text_format(lock->file, sizeof(lock->file), "%s.lock", address->file);
	/* Each holder removes the file, so whoever waited on that one has to start again. */
	for (;;) {
		AUTO_CLOSE int fd = openat(lock->dir, lock->file,
					   O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
		struct stat status;

		if (fd < 0)
			return fail_errno(err, "cannot create %s/%s", address->dir, lock->file);
		if (wait_for_lock(fd, deadline) < 0 || fstat(fd, &status) < 0)
			return errno == EINTR ? fail(err, "another login to this sandbox is taking "
							  "too long; try again")
					      : fail_errno(err, "cannot lock %s", lock->file);
		if (status.st_nlink > 0) {
			lock->fd = take_fd(&fd);
			return 0;
		}
	}
}

void address_unlock(struct address_lock *lock)
{
	if (lock->fd >= 0) {
		/* If either fails, the next holder still gets the lock once the file is closed. */
		(void)unlinkat(lock->dir, lock->file, 0);
		(void)flock(lock->fd, LOCK_UN);
	}
	fd_close(&lock->fd);
	fd_close(&lock->dir);
}

int address_listen(const struct address *address, int dir, int backlog, struct error *err)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	mode_t mask = umask(0177);
	bool bound =
		fd >= 0 && bind(fd, (const void *)&address->socket, sizeof(address->socket)) == 0;

	umask(mask);
	if (bound && listen(fd, backlog) == 0 &&
	    fchownat(dir, address->file, address->uid, (gid_t)-1, AT_SYMLINK_NOFOLLOW) == 0)
		return take_fd(&fd);
	error_format(err, errno, "cannot listen at %s", address->socket.sun_path);
	if (bound)
		(void)unlinkat(dir, address->file, 0);
	return -1;
}

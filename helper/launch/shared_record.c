/* Root's record of what the logins of an account share. */
#include "launch/shared_record.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "lib/base/acl.h"
#include "lib/base/clock.h"
#include "lib/base/draft.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/* Not in runtime_dir, where a supervisor could remove it. */
#define FOLDER "/run/sandlock.shared"

struct record {
	struct shared_identity held, given;
};

static bool is_namespace(enum shared_fd which)
{
	return which == SHARED_USER_NS || which == SHARED_FOLDER_NS || which == SHARED_NET_NS ||
	       which == SHARED_PRIVATE_NS || which == SHARED_IPC_NS;
}

/* The numbers of a namespace or a tmpfs are given out again once it is gone, so its age counts. */
static int identify(const struct shared *shared, struct shared_identity *identity,
		    struct error *err)
{
	*identity = (struct shared_identity){ 0 };
	memcpy(identity->data, shared->data, sizeof(identity->data));
	for (enum shared_fd i = 0; i < SHARED_MAX_FDS; i++) {
		struct statx_timestamp born = { 0 };
		struct statx file;

		if (shared->fds[i] < 0)
			continue;
		if (statx(shared->fds[i], "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
			  STATX_INO | STATX_CTIME | STATX_BTIME, &file) < 0)
			return fail_errno(err, "cannot examine what the sandbox's logins share");
		if (is_namespace(i))
			born = file.stx_ctime;
		else if (file.stx_mask & STATX_BTIME)
			born = file.stx_btime;
		identity->files[i] =
			(struct file_identity){ makedev(file.stx_dev_major, file.stx_dev_minor),
						file.stx_ino, born.tv_sec * SECOND + born.tv_nsec };
	}
	return 0;
}

static bool same(const struct shared_identity *a, const struct shared_identity *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

/* Two policies with different run-time folders can each give the account a sandbox. */
struct short_text shared_record_path(const struct address *address)
{
	struct short_text path;

	text_format(path.text, sizeof(path.text), FOLDER "/%08" PRIx32,
		    address_login_sandbox(address));
	return path;
}

/* An empty file reads as zeros, the identity of a sandbox that shares nothing. */
static int read_record(const struct address *address, struct record *record)
{
	AUTO_CLOSE int fd =
		open(shared_record_path(address).text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

	*record = (struct record){ 0 };
	return fd < 0 || read(fd, record, sizeof(*record)) < 0 ? -1 : 0;
}

int shared_record_begin(const struct address *address, struct error *err)
{
	const struct short_text path = shared_record_path(address);
	const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC;
	AUTO_CLOSE int fd = open(path.text, flags, 0600);

	if (fd < 0 && errno == ENOENT && path_make_dirs(FOLDER, 0700) == 0)
		fd = open(path.text, flags, 0600);
	return fd < 0 ? fail_errno(err, "cannot write %s", path.text) : 0;
}

/* The socket of an account with managers is root's, and its access control list names them all. */
static bool is_open_to(int socket, const struct stat *status, uid_t uid)
{
	AUTO_FREE uid_t *uids = NULL;
	ssize_t count = status->st_uid == 0 ? acl_list(socket, &uids) : 0;

	for (ssize_t i = 0; i < count; i++)
		if (uids[i] == uid)
			return true;
	return status->st_uid == uid;
}

/*
 * Only a release that kept no records can have started a sandbox that has none. But a supervisor
 * could rename its socket to that of an account with no record. It cannot change who may use it.
 */
static int check_unrecorded(const struct address *address, struct error *err)
{
	const char *path = address->socket.sun_path;
	AUTO_CLOSE int socket = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (socket < 0 || fstat(socket, &status) < 0)
		return fail_errno(err, "cannot look at %s", path);
	if (!S_ISSOCK(status.st_mode) || !is_open_to(socket, &status, address->uid))
		return fail(err, "%s was not made for this account's sandbox; remove it", path);
	return 0;
}

int shared_record_check(const struct address *address, const struct shared *shared,
			struct shared_identity *identity, struct error *err)
{
	struct record record;

	if (identify(shared, identity, err) < 0)
		return -1;
	if (read_record(address, &record) < 0)
		return errno == ENOENT ? check_unrecorded(address, err)
				       : fail_errno(err, "cannot read %s",
						    shared_record_path(address).text);
	if (same(identity, &record.given) || same(identity, &record.held))
		return 0;
	return fail(err, "the sandbox's supervisor holds other namespaces or mounts than root gave "
			 "it; the administrator should end the sandbox with `sandlock stop`");
}

int shared_record_write(const struct address *address, const struct shared *shared,
			const struct shared_identity *held, struct error *err)
{
	const struct short_text path = shared_record_path(address);
	struct record record = { .held = *held }, stored;

	if (identify(shared, &record.given, err) < 0)
		return -1;
	/* A further login seldom changes anything, and then needs no room. */
	if (read_record(address, &stored) == 0 && same(&record.given, held) &&
	    same(&record.given, &stored.given))
		return 0;
	if (path_make_dirs(FOLDER, 0700) < 0 ||
	    draft_replace(AT_FDCWD, path.text, &record, sizeof(record), DRAFT_CACHED) < 0)
		return fail_errno(err, "cannot write %s", path.text);
	return 0;
}

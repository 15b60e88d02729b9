/* fs_denied. Landlock cannot take back part of what it allows, so a mount covers each path. */
#include "launch/builder/lookup.h"
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"

/* Both give EACCES: a folder with no rights, and a device on a mount that allows none. */
int denied_cover(int target)
{
	AUTO_CLOSE int cover = -1;
	struct stat status;

	if (path_status(target, "", &status) < 0)
		return -1;
	cover = S_ISDIR(status.st_mode)
			? mount_new("tmpfs", MOUNT_OPTIONS("source", "denied", "mode", "0"),
				    MOUNT_SEALED)
			: mount_clone_as(AT_FDCWD, "/dev/null", MOUNT_SEALED);
	return cover < 0 ? -1 : mount_attach(cover, target, "");
}

/* Through a link of its own, an account may close its own files, but not the system's. */
static int find(struct builder *b, const char *path, bool as_user)
{
	AUTO_CLOSE int fd = lookup_path(b->spec, path);
	struct stat status;

	if (fd >= 0 || errno != LOOKUP_STEERED)
		return take_fd(&fd);
	fd = open(path, O_PATH | O_CLOEXEC);
	/* With root's rights, this would tell what a closed folder does not hold. */
	if (fd < 0 && as_user && (errno == ENOENT || errno == ENOTDIR))
		return -1;
	if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == b->user.uid)
		return take_fd(&fd);
	errno = LOOKUP_STEERED;
	return -1;
}

/*
 * Returns the file to cover, or -1 with errno set. A cover stays with its file, but the next login
 * looks the path up anew. So what the account could rename on the way is pinned.
 */
static int find_and_pin(struct builder *b, const char *path, bool as_user)
{
	AUTO_CLOSE int found = find(b, path, as_user), pinned = -1;
	struct stat before, after;
	char real[PATH_MAX];

	if (found < 0 || path_canonical(found, real) < 0)
		return -1;
	if (strcmp(real, "/") == 0) {
		errno = EINVAL;
		return -1;
	}
	/* A run may name links, such as /dev/stdin, that only the kernel can follow. */
	pinned = lookup_pinned(b->spec, b->spec->kind == SPEC_LOGIN ? path : real);
	if (pinned < 0 || path_status(found, "", &before) < 0 ||
	    path_status(pinned, "", &after) < 0 || !path_same_file(&before, &after)) {
		/* Not ENOENT: it was there a moment ago. */
		errno = pinned >= 0 || errno == ENOENT ? ESTALE : errno;
		return -1;
	}
	return take_fd(&pinned);
}

static bool is_beneath_another(const struct builder *b, const char *path)
{
	const struct setting_value *list = spec_value(b->spec, SET_FS_DENIED);

	for (size_t i = 0; i < list->count; i++)
		if (path_within(path, list->strings[i]) && strcmp(path, list->strings[i]) != 0)
			return true;
	return false;
}

/*
 * A file server has closed a folder on the way both to the account and to root. It may open later,
 * by chmod or by kinit, so that folder is covered in the stead of the path.
 */
static int find_closed_folder(struct builder *b, const char *path, bool warn)
{
	char real[PATH_MAX];
	int fd;

	if (rights_borrow(&b->user) < 0)
		return rights_end(&b->user, -1);
	path_resolve(path, real);
	do
		path_cut_name(real);
	while ((fd = find_and_pin(b, real, true)) < 0 && errno == EACCES && real[1]);
	if (fd >= 0 && rights_allow(fd, "", X_OK)) {
		fd_close(&fd);
		errno = EACCES;
	}
	if (fd >= 0 && warn)
		ticket_warn(b->ticket,
			    "fs_denied: the file server refuses %s, so all of it stays closed for "
			    "this login",
			    real);
	return rights_end(&b->user, fd);
}

/* Sets *target, to -1 if there is nothing to close. */
static int locate(struct builder *b, const char *path, bool warn, int *target)
{
	int cause;

	if (builder_as_user(b) < 0)
		return -1;
	*target = rights_end(&b->user, find_and_pin(b, path, true));
	cause = errno;
	/* The account may have locked a folder of its own, to unlock it once it is inside. */
	if (*target < 0 && cause == EACCES) {
		*target = find_and_pin(b, path, false);
		cause = errno;
	}
	if (*target < 0 && cause == EACCES && geteuid() == 0)
		*target = find_closed_folder(b, path, warn);
	if (*target < 0 && (cause == LOOKUP_STEERED || cause == ELOOP) &&
	    is_beneath_another(b, path))
		return 0;
	if (*target < 0 && (cause == ENOENT || cause == ENOTDIR)) {
		if (warn)
			ticket_warn(b->ticket, "fs_denied: %s does not exist, so nothing closes it",
				    path);
		return 0;
	}
	/* In its user namespace this process passes every lock that the user could open. */
	if (*target < 0 && !(cause == EACCES && geteuid() != 0))
		return fail(b->err, "fs_denied: cannot close %s: %s", path, lookup_strerror(cause));
	return 0;
}

static int cover(struct builder *b, const char *path, int target)
{
	return denied_cover(target) < 0 ? fail_errno(b->err, "fs_denied: cannot close %s", path)
					: 0;
}

int denied_close_one(struct builder *b, const char *path)
{
	AUTO_CLOSE int target = -1;

	if (locate(b, path, false, &target) < 0)
		return -1;
	return target < 0 ? 0 : cover(b, path, target);
}

/* In three rounds: a pin hides what was opened before it, and a cover hides links to others. */
int denied_close(struct builder *b, bool warn)
{
	const struct setting_value *list = spec_value(b->spec, SET_FS_DENIED);
	AUTO_GRANTS struct grants targets = { 0 };

	if (list->count > 0 && !b->has_mounts)
		return builder_cannot(b, SET_FS_DENIED, b->no_mounts);
	for (size_t i = 0; i < list->count; i++) {
		AUTO_CLOSE int pinned = -1;

		if (!grants_add_path(&targets, list->strings[i]))
			return fail_errno(b->err, "fs_denied: cannot keep track of the paths");
		if (locate(b, list->strings[i], false, &pinned) < 0)
			return -1;
	}
	for (size_t i = 0; i < targets.count; i++)
		if (locate(b, list->strings[i], warn, &targets.items[i].fd) < 0)
			return -1;
	for (size_t i = 0; i < targets.count; i++)
		if (targets.items[i].fd >= 0 && cover(b, list->strings[i], targets.items[i].fd) < 0)
			return -1;
	return 0;
}

/* fs_denied. Landlock cannot take back part of what it allows, so each path is covered by a mount.
 */
#include "base/mount.h"
#include "base/path.h"
#include "confine/builder.h"
#include "confine/lookup.h"

/* Both give EACCES: a folder with no rights, and a device on a mount that allows none. */
static int make_cover(bool folder)
{
	AUTO_CLOSE int cover = -1;

	if (folder)
		return mount_new("tmpfs", MOUNT_OPTIONS("source", "denied", "mode", "0"),
				 MOUNT_SEALED);
	cover = mount_clone(AT_FDCWD, "/dev/null");
	return cover < 0 || mount_restrict(cover, "", MOUNT_SEALED) < 0 ? -1 : take_fd(&cover);
}

static int pin(int folder)
{
	AUTO_CLOSE int mount = mount_clone(folder, "");

	return mount < 0 ? -1 : mount_attach(mount, folder, "");
}

/*
 * Opens a canonical path. A cover stays with its file, but the next login looks the path up anew,
 * so each folder on the way that the account could rename is made a mount point, which cannot be.
 */
static int open_pinned(const struct builder *b, char *path)
{
	AUTO_CLOSE int at = open("/", O_PATH | O_CLOEXEC);
	char *rest;

	for (char *name = strtok_r(path, "/", &rest); name && at >= 0;
	     name = strtok_r(NULL, "/", &rest)) {
		AUTO_CLOSE int parent = take_fd(&at);

		at = path_open(parent, name, O_PATH, RESOLVE_NO_SYMLINKS);
		if (at < 0 || !*rest || !lookup_replaceable(&b->user, parent, at))
			continue;
		if (pin(at) < 0)
			return -1;
		fd_close(&at);
		at = path_open(parent, name, O_PATH, RESOLVE_NO_SYMLINKS);
	}
	return take_fd(&at);
}

/* Through a link of its own, an account may close its own files, but not the system's. */
static int find(struct builder *b, const char *path)
{
	AUTO_CLOSE int fd = lookup_path(b->spec, path);
	struct stat status;

	if (fd >= 0 || errno != LOOKUP_STEERED)
		return take_fd(&fd);
	fd = open(path, O_PATH | O_CLOEXEC);
	if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == b->user.uid)
		return take_fd(&fd);
	errno = LOOKUP_STEERED;
	return -1;
}

/* Returns the file to cover, or -1 with errno set. */
static int find_and_pin(struct builder *b, const char *path)
{
	AUTO_CLOSE int found = find(b, path), pinned = -1;
	struct stat before, after;
	char real[PATH_MAX];

	if (found < 0 || path_canonical(found, real) < 0)
		return -1;
	if (strcmp(real, "/") == 0) {
		errno = EINVAL;
		return -1;
	}
	pinned = open_pinned(b, real);
	if (pinned < 0 || fstat(found, &before) < 0 || fstat(pinned, &after) < 0 ||
	    !path_same_file(&before, &after)) {
		/* Not ENOENT: it was there a moment ago. */
		errno = pinned >= 0 || errno == ENOENT ? ESTALE : errno;
		return -1;
	}
	return take_fd(&pinned);
}

static int close_path(struct builder *b, const char *path)
{
	AUTO_CLOSE int target = -1, cover = -1;
	struct stat status;
	int cause;

	if (builder_as_user(b) < 0)
		return -1;
	target = find_and_pin(b, path);
	cause = errno;
	if (builder_as_self(b) < 0)
		return -1;
	/* The account may have locked a folder of its own, to unlock it once it is inside. */
	if (target < 0 && cause == EACCES) {
		target = find_and_pin(b, path);
		cause = errno;
	}
	if (target < 0 && (cause == ENOENT || cause == ENOTDIR)) {
		ticket_warn(b->ticket, "fs_denied: %s does not exist, so nothing closes it", path);
		return 0;
	}
	/* In its user namespace this process passes every lock that the user could open. */
	if (target < 0 && cause == EACCES && geteuid() != 0)
		return 0;
	if (target < 0)
		return fail(b->err, "fs_denied: cannot close %s: %s", path, lookup_strerror(cause));
	if (fstat(target, &status) < 0 || (cover = make_cover(S_ISDIR(status.st_mode))) < 0 ||
	    mount_attach(cover, target, "") < 0)
		return fail_errno(b->err, "fs_denied: cannot close %s", path);
	return 0;
}

int denied_close(struct builder *b)
{
	const struct setting_value *list = spec_value(b->spec, SET_FS_DENIED);

	if (list->count && !builder_has_mounts(b))
		return builder_cannot(b, SET_FS_DENIED, b->no_mounts);
	for (size_t i = 0; i < list->count; i++) {
		bool covered = false;

		for (size_t j = 0; j < i; j++)
			covered = covered || path_within(list->strings[i], list->strings[j]);
		if (!covered && close_path(b, list->strings[i]) < 0)
			return -1;
	}
	return 0;
}

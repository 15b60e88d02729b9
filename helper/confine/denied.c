/* fs_denied. Landlock cannot take back part of what it allows, so each path is covered by a mount.
 */
#include <string.h>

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

/*
 * A cover stays with its file, but the next login looks the path up anew. So what the account could
 * rename on the way is made a mount point, which cannot be.
 */
static int pin(int entry)
{
	AUTO_CLOSE int mount = mount_clone(entry, "");

	return mount < 0 ? -1 : mount_attach(mount, entry, "");
}

/* Through a link of its own, an account may close its own files, but not the system's. */
static int find(struct builder *b, const char *path)
{
	AUTO_CLOSE int fd = lookup_path(b->spec, path);
	struct stat status;

	if (fd >= 0 || errno != LOOKUP_STEERED)
		return take_fd(&fd);
	fd = open(path, O_PATH | O_CLOEXEC);
	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
		return -1;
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
	pinned = lookup_pinned(b->spec, path, pin);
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

static int compare_longer(const void *one, const void *other)
{
	const char *first = *(const char *const *)one, *second = *(const char *const *)other;
	int longer = (int)strlen(second) - (int)strlen(first);

	return longer ? longer : strcmp(first, second);
}

int denied_close(struct builder *b)
{
	const struct setting_value *list = spec_value(b->spec, SET_FS_DENIED);
	AUTO_FREE const char **paths = NULL;

	if (list->count == 0)
		return 0;
	if (!builder_has_mounts(b))
		return builder_cannot(b, SET_FS_DENIED, b->no_mounts);
	paths = calloc(list->count, sizeof(*paths));
	if (!paths)
		return fail_errno(b->err, "fs_denied: cannot sort the list");
	/* A path in a denied folder may be a link that leads out of it, so it goes first. */
	memcpy(paths, list->strings, list->count * sizeof(*paths));
	qsort(paths, list->count, sizeof(*paths), compare_longer);
	for (size_t i = 0; i < list->count; i++)
		if ((i == 0 || strcmp(paths[i], paths[i - 1]) != 0) && close_path(b, paths[i]) < 0)
			return -1;
	return 0;
}

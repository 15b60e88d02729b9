/* Adding one file rule: to the Landlock ruleset, and to the record of grants. */
#include <fcntl.h>
#include <string.h>

#include "launch/builder/lookup.h"
#include "launch/landlock/rules.h"
#include "lib/base/path.h"

/* `name` is relative to /dev. */
static bool is_gpu_node(const char *name)
{
	return strncmp(name, "nvidia", 6) == 0 || strcmp(name, "kfd") == 0 ||
	       strcmp(name, "dri") == 0 || strncmp(name, "dri/", 4) == 0;
}

bool gpu_is_guarded(const struct builder *b, const char *path)
{
	return b->guard_gpus && strncmp(path, "/dev/", 5) == 0 && is_gpu_node(path + 5);
}

/* A rule covers all that lies beneath it, so one with a hole takes a rule for each other entry. */
static int allow_all_but_gpus(struct builder *b, int fd, bool is_dev, uint64_t rights)
{
	AUTO_CLOSEDIR DIR *list = path_list(fd);
	struct dirent *entry;

	if (!list)
		return -1;
	while ((entry = path_next(list))) {
		AUTO_CLOSE int child = -1;

		if (entry->d_type == DT_LNK || (is_dev && is_gpu_node(entry->d_name)))
			continue;
		child = openat(fd, entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (child >= 0 && ruleset_allow(b, child, rights) < 0)
			return -1;
	}
	return errno ? -1 : 0;
}

int ruleset_allow(struct builder *b, int fd, uint64_t rights)
{
	const int *fds = b->ticket->fds;
	struct stat status;

	if (fds[TICKET_LANDLOCK] < 0 || builder_opens_containers(b))
		return 0;
	if (path_status(fd, "", &status) < 0)
		return -1;
	if (b->guard_gpus && rights & GPU_OPENING_RIGHTS &&
	    (path_same_file(&status, &b->root) || path_same_file(&status, &b->dev))) {
		if (allow_all_but_gpus(b, fd, path_same_file(&status, &b->dev), rights) < 0)
			return -1;
		rights &= ~GPU_OPENING_RIGHTS;
	}
	rights &= b->handled.files;
	if (landlock_allow_file(fds[TICKET_LANDLOCK], fd, S_ISDIR(status.st_mode), rights) < 0)
		return -1;
	if (fds[TICKET_TERMINAL_RULES] < 0 || b->hosts_terminals)
		return 0;
	return landlock_allow_file(fds[TICKET_TERMINAL_RULES], fd, S_ISDIR(status.st_mode),
				   rights & (FS_OPEN | FS_REFER));
}

/* Only the mounts follow the grants, and only real ones need the file itself. */
static int record(struct builder *b, int fd, const char *path, uint64_t rights)
{
	char real[PATH_MAX];
	struct grant *grant;
	struct stat status;

	if (!b->has_mounts)
		return 0;
	if (path_status(fd, "", &status) < 0 || path_canonical(fd, real) < 0 ||
	    !(grant = grants_add_path(&b->grants, real)) ||
	    (strcmp(path, real) != 0 && !(grant->named = strdup(path))))
		return -1;
	grant->rights = rights;
	grant->cause = b->cause;
	grant->folder = S_ISDIR(status.st_mode);
	/* Devices, sockets and pipes can be written on a read-only mount. */
	grant->writable = rights & FS_WRITE_FILE && (grant->folder || S_ISREG(status.st_mode));
	grant->own = b->cause.setting == SET_PRIVATE_TMP || b->cause.setting == SET_MAX_MEMORY ||
		     (b->cause.setting == SET_COUNT && strcmp(path, MQUEUE_DIR) == 0);
	if (b->ticket->fds[TICKET_MOUNT_NS] < 0)
		return 0;
	return grant->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

int files_allow_open(struct builder *b, int fd, const char *path, uint64_t rights)
{
	/* EBADFD: a pipe or the like, which Landlock does not restrict. */
	if (ruleset_allow(b, fd, rights) < 0)
		return errno == EBADFD
			       ? 0
			       : fail_errno(b->err, "cannot add a Landlock rule for %s", path);
	return record(b, fd, path, rights) < 0 ? fail_errno(b->err, "cannot keep track of %s", path)
					       : 0;
}

int files_give_own(struct builder *b, const char *path, const char *name, mode_t mode)
{
	bool writable = mode & S_IWUSR;
	struct grant *grant;
	struct stat host;

	if (paths_find_holder(spec_value(b->spec, SET_FS_DENIED), path))
		return 0;
	grant = grants_add_path(&b->grants, path);
	if (!grant)
		return fail_errno(b->err, "fs_base: cannot keep track of %s", path);
	grant->rights = writable ? FS_EVERYTHING : 0;
	grant->cause = b->cause;
	grant->folder = grant->own = true;
	grant->writable = writable;
	grant->in_shared_folder = name;
	grant->mode = mode;
	grant->group = mode & S_ISGID && stat(path, &host) == 0 ? host.st_gid : b->user.gid;
	return 0;
}

int files_allow_if_present(struct builder *b, const char *path, uint64_t rights)
{
	AUTO_CLOSE int fd = -1;

	/* A tree needs the folder of a socket even where Landlock does not govern those. */
	if (!(rights & b->handled.files) && !b->has_mounts)
		return 0;
	fd = lookup_path(b->spec, path);
	if (fd >= 0)
		return files_allow_open(b, fd, path, rights);
	return lookup_was_starved(errno) ? fail_errno(b->err, "cannot look up %s", path) : 0;
}

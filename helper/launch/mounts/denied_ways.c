/*
 * fs_denied: the way to each path. A cover sits on one of the host's entries, and the kernel drops
 * it when the host removes that entry or a folder above it, as an automounter does. So each folder
 * on the way is replaced by a fixed copy, in which the entries that it has now are mounted. What
 * is inside those stays live, but the host can put nothing else under their names.
 */
#include <linux/magic.h>
#include <sys/vfs.h>

#include "launch/builder/lookup.h"
#include "launch/landlock/rules.h"
#include "launch/mounts/mounts.h"
#include "lib/base/array.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"
#include "lib/base/timeout.h"
#include "lib/spec/path.h"

/* Each is a mount, and for a moment a descriptor. */
#define MAX_ENTRIES 512
#define PATIENCE (200 * MSEC)

/* An automounter's entry is taken without mounting it. */
static int note_entry(struct grants *entries, int folder, const char *name, bool only_cached)
{
	AUTO_CLOSE int real = only_cached ? path_open_cached(folder, name)
					  : openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	char target[PATH_MAX];
	struct stat status;
	struct grant *entry;

	if (real < 0 || path_status(real, "", &status) < 0)
		return lookup_was_starved(errno) ? -1 : 0;
	if (S_ISLNK(status.st_mode))
		return path_read_link(real, "", target) < 0
			       ? -1
			       : grants_add_link(entries, name, target);
	entry = grants_add_path(entries, name);
	if (!entry)
		return -1;
	entry->folder = S_ISDIR(status.st_mode);
	return (entry->mount = mount_clone(real, "")) < 0 && !mount_source_is_gone(errno) ? -1 : 0;
}

static bool look_at_entries(const void *folder)
{
	AUTO_CLOSEDIR DIR *list = path_list(*(const int *)folder);
	const struct dirent *entry;

	while (list && (entry = path_next(list))) {
		int fd = openat(dirfd(list), entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

		fd_close(&fd);
	}
	return true;
}

/* While an automounter waits for a dead server, so does whoever looks at that entry. */
static bool has_stuck_entry(int folder)
{
	struct statfs system;

	return fstatfs(folder, &system) == 0 && system.f_type == AUTOFS_SUPER_MAGIC &&
	       child_ask(look_at_entries, &folder, clock_now() + timeout_under_load(PATIENCE)) < 0;
}

static int note_entries(struct grants *entries, DIR *list)
{
	bool only_cached = has_stuck_entry(dirfd(list));
	struct dirent *entry;

	while (entries->count <= MAX_ENTRIES && (entry = path_next(list)))
		if (note_entry(entries, dirfd(list), entry->d_name, only_cached) < 0)
			return -1;
	return entries->count <= MAX_ENTRIES && errno ? -1 : 0;
}

/* Landlock's rule sat on the host's folder. */
static int allow_copy(struct builder *b, const char *path, int copy)
{
	uint64_t rights = builder_has_tree(b) ? grants_rights_at(&b->grants, path) : FS_EVERYTHING;

	if (!path[1] && b->guard_gpus)
		rights &= ~GPU_OPENING_RIGHTS;
	return ruleset_allow(b, copy, rights);
}

static int put_copy(struct builder *b, const char *path, const struct grants *entries)
{
	AUTO_CLOSE int copy = mount_point_folder();

	if (copy < 0)
		return -1;
	for (size_t i = 0; i < entries->count; i++)
		if (mount_point_imitate(copy, &entries->items[i]) < 0 && errno != EEXIST)
			return -1;
	if (mount_restrict(copy, "", MOUNT_SEALED) < 0 || allow_copy(b, path, copy) < 0 ||
	    (path[1] ? builder_replace(b, copy, AT_FDCWD, path)
		     : mount_attach(copy, AT_FDCWD, "/")) < 0)
		return -1;
	/* ENOENT: the host has removed the entry meanwhile. */
	for (const struct grant *e = entries->items; e < entries->items + entries->count; e++)
		if (e->mount >= 0 && mount_attach(e->mount, copy, e->path) < 0 && errno != ENOENT)
			return -1;
	return path[1] ? 0 : setns(b->ticket->fds[TICKET_MOUNT_NS], CLONE_NEWNS);
}

/* pam_mkhomedir may come after the module. Homes such as /nonexistent are never made. */
static bool awaits_home(const struct builder *b, const char *path)
{
	const char *home = b->spec->account.home;

	return b->spec->kind == SPEC_LOGIN && path[1] && path_within(home, path) &&
	       faccessat(AT_FDCWD, home, F_OK, AT_EACCESS) < 0 && errno == ENOENT;
}

static int fix_folder(struct builder *b, const char *path)
{
	AUTO_GRANTS struct grants entries = { 0 };
	AUTO_CLOSEDIR DIR *list = NULL;
	AUTO_CLOSE int folder = -1;

	if (builder_as_user(b) < 0)
		return -1;
	folder = path_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	if (folder < 0 && lookup_was_starved(errno))
		return fail_errno(b->err, "fs_denied: cannot look up %s", path);
	/* No new file can be made in a copy, so a folder that may need one stays the host's. */
	if (folder < 0 || !rights_allow(folder, "", X_OK) || rights_could_write(&b->user, folder) ||
	    awaits_home(b, path))
		return builder_as_self(b);
	/* Never as root: the names would show in the table of mounts. */
	list = path_list(folder);
	if (list ? note_entries(&entries, list) < 0 : errno != EACCES)
		return fail_errno(b->err, "fs_denied: cannot list %s", path);
	if (builder_as_self(b) < 0)
		return -1;
	if (!list || entries.count > MAX_ENTRIES)
		ticket_lack(b->ticket, setting_name(SET_FS_DENIED), LACK_HOST,
			    "fs_denied: %s %s, so a denied entry that the host makes anew there is "
			    "open until the next login",
			    path,
			    list ? "has too many entries" : "cannot be listed by the account");
	else if (put_copy(b, path, &entries) < 0)
		return fail_errno(b->err, "fs_denied: cannot fix the entries of %s", path);
	return 0;
}

/* No host removes /srv or /home, so / counts only for a path directly beneath it. */
static int add_folders_above(struct builder *b, struct grants *ways, char *real)
{
	char *slash = strrchr(real, '/');

	for (slash += slash == real; slash > real; slash = strrchr(real, '/')) {
		*slash = '\0';
		/* The folders of a tree's own root are fixed already. */
		if ((!builder_limits_writing(b) || grants_hold(&b->grants, real)) &&
		    !grants_add_path(ways, real))
			return fail_memory(b->err);
	}
	return 0;
}

static int add_way(struct builder *b, struct grants *ways, const char *named, const char *home)
{
	char real[PATH_MAX];

	path_resolve(named, real);
	/* Upgrades replace the files of the system's folders, which a copy would not follow. */
	if (path_is_system_folder(real) || (home && path_within(real, home)))
		return 0;
	return add_folders_above(b, ways, real);
}

/* What is denied beneath one end of a bind is denied beneath the other. */
static int add_ways_through_binds(struct builder *b, struct grants *ways, const char *path,
				  const char *home)
{
	char other[PATH_MAX];
	struct bind bind;

	for (size_t i = 0; lookup_bind(b->spec, i, &bind); i++) {
		bool at_source = path_within(path, bind.source);
		const char *end = at_source ? bind.source : bind.target;

		if (path_within(path, end) &&
		    text_format(other, sizeof(other), "%s%s", at_source ? bind.target : bind.source,
				path + strlen(end)) &&
		    add_way(b, ways, other, home) < 0)
			return -1;
	}
	return 0;
}

/* Only a home that is mounted by itself can go away under the account, so others cost nothing. */
static int find_ways(struct builder *b, struct grants *ways)
{
	const struct setting_value *denied = spec_value(b->spec, SET_FS_DENIED);
	AUTO_CLOSE int home = lookup_path(b->spec, b->spec->account.home);
	char real[PATH_MAX];
	bool stays = home >= 0 && !mount_is_top(home) && path_canonical(home, real) == 0;

	for (size_t i = 0; i < denied->count; i++)
		if (add_way(b, ways, denied->strings[i], stays ? real : NULL) < 0 ||
		    add_ways_through_binds(b, ways, denied->strings[i], stays ? real : NULL) < 0)
			return -1;
	/* A daemon that restarts may make its folder anew. */
	for (size_t i = 0; i < b->closed_daemons.count; i++) {
		path_resolve(b->closed_daemons.items[i].path, real);
		if (add_folders_above(b, ways, real) < 0)
			return -1;
	}
	return 0;
}

int denied_fix_ways(struct builder *b)
{
	AUTO_GRANTS struct grants ways = { 0 };

	if (!b->has_mounts ||
	    spec_value(b->spec, SET_FS_DENIED)->count + b->closed_daemons.count == 0)
		return 0;
	if (builder_as_user(b) < 0 || find_ways(b, &ways) < 0 || builder_as_self(b) < 0)
		return -1;
	grants_sort(&ways);
	for (size_t i = 0; i < ways.count; i++) {
		const char *path = ways.items[i].path;

		if ((i == 0 || strcmp(path, ways.items[i - 1].path) != 0) &&
		    fix_folder(b, path) < 0)
			return -1;
	}
	return 0;
}

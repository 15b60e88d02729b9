/* The paths that a command used, folded into a short allow-list. */
#include <search.h>

#include "cli/trace/learn.h"
#include "lib/base/array.h"
#include "lib/base/path.h"
#include "lib/spec/path.h"

/* A folder stands for this many of its entries if they are half of it, and for many files anyway.
 */
#define SOME_ENTRIES 3
#define MANY_FILES 12

static struct needed_path *find(const struct needed_paths *paths, const char *path)
{
	struct needed_path **found = tfind(&path, &paths->tree, compare_named);

	return found ? *found : NULL;
}

/* NULL if there is no memory. */
static struct needed_path *note(struct needed_paths *paths, const char *path, unsigned int needs)
{
	struct needed_path *item = find(paths, path);

	if (!item) {
		item = calloc(1, sizeof(*item) + strlen(path) + 1);
		if (item)
			item->path = memcpy(item + 1, path, strlen(path));
		if (!item || !array_grow(&paths->all, paths->count, sizeof(struct needed_path *)) ||
		    !tsearch(item, &paths->tree, compare_named)) {
			free(item);
			paths->out_of_memory = true;
			return NULL;
		}
		paths->all[paths->count++] = item;
	}
	item->needs |= needs;
	return item;
}

static bool is_tmp(const char *path)
{
	return strcmp(path, "/tmp") == 0 || strcmp(path, "/var/tmp") == 0;
}

static bool is_in_tmp(const char *path)
{
	return path_within(path, "/tmp") || path_within(path, "/var/tmp");
}

/* Such a folder holds unrelated things, so it is allowed only if nothing less will do. */
static bool is_wide(const struct needed_paths *paths, const char *path)
{
	return path_is_system_folder(path) || !strchr(path + 1, '/') ||
	       path_within(paths->home, path);
}

void learn_paths_weigh(struct needed_paths *paths, const struct access *access)
{
	struct stat status;

	if (access->kind == ACCESS_REMOVE && is_in_tmp(access->path) &&
	    lstat(access->path, &status) == 0)
		paths->tmp_bytes += status.st_size;
}

static void add_entry_change(struct needed_paths *paths, const struct access *access)
{
	char folder[PATH_MAX], real[PATH_MAX], path[PATH_MAX];
	const struct needed_path *known;

	text_format(folder, sizeof(folder), "%s", access->path);
	path_cut_name(folder);
	if (!realpath(folder, real) ||
	    !text_format(path, sizeof(path), "%s/%s", real, basename(access->path)))
		return;
	known = find(paths, path);
	if (is_tmp(real) && paths->can_have_tmp &&
	    (access->kind == ACCESS_MAKE || (known && known->needs & NEED_TEMPORARY)))
		note(paths, path, NEED_TEMPORARY);
	else if (!survey_ask(paths->base, real, FS_WRITE_FILE).allowed)
		note(paths, real, NEED_WRITE);
}

void learn_paths_add(struct needed_paths *paths, const struct access *access)
{
	uint64_t right;
	enum need need;
	char real[PATH_MAX];

	/* From here, these would lead to our own process and streams. */
	if (path_within(access->path, "/proc") || path_within(access->path, "/dev/fd") ||
	    strncmp(access->path, "/dev/std", strlen("/dev/std")) == 0 || access_is_probe(access))
		return;
	if (access->kind == ACCESS_MAKE || access->kind == ACCESS_REMOVE) {
		add_entry_change(paths, access);
		return;
	}
	if (!realpath(access->path, real))
		return;
	right = access_right(access);
	paths->runs_java |= strcmp(basename(real), "libjvm.so") == 0;
	need = right & (FS_WRITE_FILE | FS_RESOLVE_UNIX) ? NEED_WRITE : NEED_READ;
	if (right == FS_READ_DIR && access->kind != ACCESS_LIST && is_wide(paths, real))
		return;
	if (right == FS_READ_DIR && access->kind == ACCESS_LOOK)
		need = NEED_WAY;
	if (right == FS_READ_DIR && !real[1])
		paths->lists_root = true;
	else if (right == FS_WRITE_FILE && is_tmp(real) && paths->can_have_tmp)
		paths->uses_tmp = true;
	else if (!survey_ask(paths->base, real, right).allowed)
		note(paths, real, need);
	/* A link in a closed folder is there only if the list names a path through it. */
	if (!survey_follows(paths->base, access->path))
		note(paths, access->path, need);
}

static bool can_be_written_down(const char *path)
{
	struct error err;

	return !strchr(path, '%') && path_check_literal(path, &err) == 0;
}

/* A path that no longer exists is dropped. Its removal made its folder writable already. */
static void settle(struct needed_paths *paths, struct needed_path *item)
{
	unsigned int needs = item->needs;
	char path[PATH_MAX];
	struct stat status;

	text_format(path, sizeof(path), "%s", item->path);
	item->needs = 0;
	if (lstat(path, &status) < 0) {
		paths->uses_tmp |= (needs & NEED_TEMPORARY) != 0;
		return;
	}
	if (needs & NEED_TEMPORARY) {
		path_cut_name(path);
		needs = NEED_WRITE;
	}
	while (!can_be_written_down(path) && path[1])
		path_cut_name(path);
	note(paths, path, needs);
}

static bool is_covered(const struct needed_paths *paths, const struct needed_path *item)
{
	unsigned int enough = item->needs & NEED_WRITE ? NEED_WRITE : NEED_READ | NEED_WRITE;
	char path[PATH_MAX];

	text_format(path, sizeof(path), "%s", item->path);
	while (path[1]) {
		const struct needed_path *above;

		path_cut_name(path);
		above = find(paths, path);
		if (above && above->needs & enough)
			return true;
	}
	return false;
}

static bool stands_for_them(const struct needed_paths *paths, const struct needed_path *folder)
{
	AUTO_CLOSEDIR DIR *list = NULL;
	size_t entries = 0;

	if (folder->granted_entries < SOME_ENTRIES || is_wide(paths, folder->path))
		return false;
	if (folder->granted_files >= MANY_FILES)
		return true;
	list = opendir(folder->path);
	while (list && path_next(list))
		entries++;
	return list && 2 * folder->granted_entries >= entries;
}

/* Returns true if a folder has taken the place of its entries. */
static bool fold_once(struct needed_paths *paths, enum need need)
{
	bool folded = false;

	for (size_t i = 0, count = paths->count; i < count; i++) {
		struct needed_path *item = paths->all[i], *folder;
		char path[PATH_MAX];
		struct stat status;

		if (item->needs && is_covered(paths, item))
			item->needs = 0;
		if (item->needs & NEED_WRITE)
			item->needs = NEED_WRITE;
		if (item->needs != need)
			continue;
		text_format(path, sizeof(path), "%s", item->path);
		path_cut_name(path);
		folder = note(paths, path, 0);
		if (!folder)
			return false;
		folder->granted_entries++;
		folder->granted_files += stat(item->path, &status) == 0 && S_ISREG(status.st_mode);
	}
	for (size_t i = 0; i < paths->count; i++) {
		struct needed_path *folder = paths->all[i];

		if (stands_for_them(paths, folder)) {
			folder->needs |= need;
			folded = true;
		}
		folder->granted_entries = folder->granted_files = 0;
	}
	return folded;
}

/* A private /tmp keeps only what the lists name, and the way to it. */
static void keep_working_folder(struct needed_paths *paths)
{
	char cwd[PATH_MAX];

	if (!paths->uses_tmp || !getcwd(cwd, sizeof(cwd)) || !is_in_tmp(cwd) || is_tmp(cwd))
		return;
	for (size_t i = 0; i < paths->count; i++)
		if (paths->all[i]->needs && path_within(paths->all[i]->path, cwd))
			return;
	note(paths, cwd, NEED_READ);
}

static void open_way(struct needed_paths *paths, const char *end)
{
	char path[PATH_MAX];

	for (text_format(path, sizeof(path), "%s", end); path[1]; path_cut_name(path)) {
		struct needed_path *folder = find(paths, path);

		if (folder)
			folder->needs &= ~NEED_WAY;
	}
}

/* A folder that was only looked at is there already if it leads to what is allowed. */
static void settle_ways(struct needed_paths *paths)
{
	char path[PATH_MAX];

	if (getcwd(path, sizeof(path)))
		open_way(paths, path);
	for (size_t i = 0; i < paths->count; i++) {
		if (!paths->all[i]->needs)
			continue;
		text_format(path, sizeof(path), "%s", paths->all[i]->path);
		path_cut_name(path);
		open_way(paths, path);
	}
	for (size_t i = 0; i < paths->count; i++)
		if (paths->all[i]->needs & NEED_WAY)
			paths->all[i]->needs = (paths->all[i]->needs & ~NEED_WAY) | NEED_READ;
}

static int by_path(const void *one, const void *other)
{
	return compare_named(*(void *const *)one, *(void *const *)other);
}

void learn_paths_fold(struct needed_paths *paths)
{
	for (size_t i = 0, count = paths->count; i < count; i++)
		settle(paths, paths->all[i]);
	settle_ways(paths);
	/* The host's own is needed after all, for a result that stays there or to list it. */
	for (size_t i = 0; i < paths->count; i++) {
		if (paths->uses_tmp && paths->all[i]->needs && is_tmp(paths->all[i]->path)) {
			paths->uses_tmp = false;
			note(paths, "/tmp", NEED_WRITE);
		}
	}
	keep_working_folder(paths);
	while (fold_once(paths, NEED_WRITE))
		;
	while (fold_once(paths, NEED_READ))
		;
	if (paths->count > 0)
		qsort(paths->all, paths->count, sizeof(struct needed_path *), by_path);
}

void learn_paths_free(struct needed_paths *paths)
{
	tdestroy(paths->tree, free);
	free(paths->all);
}

/* The paths of fs_denied that lie inside a workspace's folder. */
#include "lib/state/workspace/denied.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include "lib/base/array.h"
#include "lib/base/draft.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/state/workspace/layer.h"

/* In the workspace's folder: each path, with its NUL. */
#define LIST "denied"

void denied_paths_free(struct denied_paths *denied)
{
	strings_free(denied->paths, denied->count);
}

bool denied_paths_cover(const struct denied_paths *denied, const char *path)
{
	for (size_t i = 0; i < denied->count; i++)
		if (path_within(path, denied->paths[i]))
			return true;
	return false;
}

static int add(struct denied_paths *denied, const char *path, struct error *err)
{
	return denied_paths_cover(denied, path)
		       ? 0
		       : strings_add(&denied->paths, &denied->count, path, err);
}

int denied_paths_add(struct denied_paths *denied, const struct workspace *ws,
		     const struct rights *user, const struct setting_value *setting,
		     struct error *err)
{
	size_t length = strlen(ws->workdir);
	char path[PATH_MAX];

	for (size_t i = 0; i < setting->count; i++) {
		if (rights_resolve(user, setting->strings[i], path) < 0)
			path_resolve(setting->strings[i], path);
		if (path_within(path, ws->workdir) && path[length] &&
		    add(denied, path + length + 1, err) < 0)
			return -1;
	}
	return 0;
}

int denied_paths_add_stored(struct denied_paths *denied, const struct workspace *ws,
			    struct error *err)
{
	AUTO_FCLOSE FILE *list = NULL;
	AUTO_FREE char *path = NULL;
	char name[PATH_MAX + 16];
	size_t size = 0;

	text_format(name, sizeof(name), "%s/" LIST, ws->path);
	list = fopen(name, "re");
	if (!list)
		return errno == ENOENT ? 0 : fail_errno(err, "cannot read %s", name);
	while (getdelim(&path, &size, '\0', list) > 0)
		if (add(denied, path, err) < 0)
			return -1;
	return feof(list) ? 0 : fail_errno(err, "cannot read %s", name);
}

static bool covers_all(const struct denied_paths *denied, const struct denied_paths *others)
{
	for (size_t i = 0; i < others->count; i++)
		if (!denied_paths_cover(denied, others->paths[i]))
			return false;
	return true;
}

int denied_paths_store(const struct denied_paths *denied, struct workspace *ws, struct error *err)
{
	AUTO_DENIED_PATHS struct denied_paths stored = { 0 };
	AUTO_CLOSE int folder = -1;
	AUTO_DRAFT struct draft draft = { 0 };
	bool written;

	if (denied_paths_add_stored(&stored, ws, err) < 0)
		return -1;
	if (covers_all(denied, &stored) && covers_all(&stored, denied))
		return 0;
	if ((folder = record_lock(ws, err)) < 0)
		return -1;
	written = draft_open(&draft, folder, LIST ".new", 0600) >= 0;
	for (size_t i = 0; written && i < denied->count; i++)
		written =
			fd_write_all(draft.fd, denied->paths[i], strlen(denied->paths[i]) + 1) == 0;
	if (!written || draft_commit(&draft, LIST, DRAFT_SYNCED) < 0)
		return fail_errno(err, "cannot write %s/" LIST, ws->path);
	return 0;
}

struct aliases {
	struct denied_paths *found;
	const struct denied_paths *all;
	struct error *err;
};

/* Something shows the folder's `source` under another name. NULL if it may be any path. */
static int add_reached(const struct aliases *aliases, const char *source)
{
	for (size_t i = 0; i < aliases->all->count; i++) {
		const char *path = aliases->all->paths[i];

		if ((!source || path_within(path, source) || path_within(source, path)) &&
		    add(aliases->found, path, aliases->err) < 0)
			return -1;
	}
	return 0;
}

/*
 * The overlay notes in an attribute where a linked or renamed entry came from: a name in the same
 * folder, or a path from the top. `above` is where this folder came from, with a leading slash.
 */
static int find_aliases(const struct aliases *aliases, int dir, const char *above, int depth)
{
	AUTO_CLOSEDIR DIR *list = depth < LAYER_MAX_DEPTH ? path_list(dir) : NULL;
	const struct dirent *entry;

	while (list && (entry = path_next(list))) {
		AUTO_CLOSE int fd = openat(dir, entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		char from[PATH_MAX] = "", source[PATH_MAX];
		struct stat status;

		if (fd < 0 || fstat(fd, &status) < 0)
			return add_reached(aliases, NULL);
		if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
			continue;
		if (getxattr(path_of_fd(fd).text, "trusted.overlay.redirect", from,
			     sizeof(from) - 1) < 0 &&
		    errno != ENODATA)
			return add_reached(aliases, NULL);
		text_format(source, sizeof(source), "%s%s%s", from[0] == '/' ? "" : above,
			    from[0] == '/' ? "" : "/", from[0] ? from : entry->d_name);
		if ((from[0] && add_reached(aliases, source + 1) < 0) ||
		    (S_ISDIR(status.st_mode) && find_aliases(aliases, fd, source, depth + 1) < 0))
			return -1;
	}
	return !list || errno ? add_reached(aliases, NULL) : 0;
}

int denied_paths_add_aliased(struct denied_paths *denied, const struct denied_paths *all, int upper,
			     struct error *err)
{
	return all->count ? find_aliases(&(struct aliases){ denied, all, err }, upper, "", 0) : 0;
}

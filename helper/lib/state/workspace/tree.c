/* Going through a tree of files. */
#include "lib/state/workspace/tree.h"

#include <fcntl.h>

#include "lib/base/checksum.h"
#include "lib/base/path.h"

static uint64_t hash_below(uint64_t folder, const char *path)
{
	return checksum_add(checksum_add(folder, "/", 1), path, strlen(path));
}

uint64_t tree_hash_path(const char *path)
{
	return hash_below(CHECKSUM_START, path);
}

uint64_t tree_hash_file(uint64_t path, const struct stat *status)
{
	const int64_t facts[] = { (int64_t)status->st_ino, status->st_mode, status->st_size,
				  status->st_mtim.tv_sec, status->st_mtim.tv_nsec };

	return checksum_add(path, facts, sizeof(facts));
}

static bool walk(int parent, const char *name, uint64_t folder, int depth, tree_visitor *visit,
		 void *context)
{
	AUTO_CLOSE int fd = path_open(parent, name, O_PATH | O_DIRECTORY,
				      RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
	AUTO_CLOSEDIR DIR *list = fd >= 0 && depth <= LAYER_MAX_DEPTH ? path_list(fd) : NULL;
	const struct dirent *entry;
	struct stat status;
	bool whole = true;

	while (list && (entry = path_next(list))) {
		uint64_t path = hash_below(folder, entry->d_name);

		if (fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
			whole = false;
			continue;
		}
		visit(path, &status, context);
		if (S_ISDIR(status.st_mode))
			whole &= walk(fd, entry->d_name, path, depth + 1, visit, context);
	}
	return whole && list && !errno;
}

bool tree_walk(int dir, const char *name, tree_visitor *visit, void *context)
{
	return walk(dir, name, CHECKSUM_START, 0, visit, context);
}

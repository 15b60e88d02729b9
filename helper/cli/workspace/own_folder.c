/* A folder that the caller names, and that root is to write in. */
#include <fcntl.h>
#include <libgen.h>
#include <string.h>

#include "cli/workspace/transfer.h"
#include "lib/base/path.h"

/* A link on the way could be a user's, and would have root write wherever they chose. */
static int open_or_make(const char *path, bool *made)
{
	const uint64_t resolve = geteuid() == 0 ? RESOLVE_NO_SYMLINKS : 0;
	int fd = path_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, resolve);
	AUTO_CLOSE int parent = -1;
	char folder[PATH_MAX], last[PATH_MAX];
	const char *name;

	if (fd >= 0 || errno != ENOENT || !text_format(folder, sizeof(folder), "%s", path))
		return fd;
	/* Both of these write in their argument. */
	name = basename(memcpy(last, folder, strlen(folder) + 1));
	parent = path_open(AT_FDCWD, dirname(folder), O_PATH | O_DIRECTORY, resolve);
	*made = parent >= 0 && mkdirat(parent, name, 0700) == 0;
	return *made ? path_open(parent, name, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS) : -1;
}

int own_folder_open(const char *path, bool *made, struct error *err)
{
	bool unasked;
	int fd = open_or_make(path, made ? made : &unasked);

	if (fd < 0 && errno == ELOOP)
		return fail(err, "%s leads through a symbolic link; name the folder's true path",
			    path);
	return fd < 0 ? fail_errno(err, "cannot make the folder %s", path) : fd;
}

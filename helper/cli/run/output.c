/* A file that is written after a command that cannot be trusted has run. */
#include "cli/run/run.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/draft.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/rights.h"
#include "lib/spec/path.h"

static int take_descriptor(struct output *output, int fd)
{
	int flags = fcntl(fd, F_GETFL);

	output->stream = fd;
	if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY) {
		errno = EBADF;
		return -1;
	}
	if (fd > STDERR_FILENO)
		return fcntl(fd, F_SETFD, FD_CLOEXEC);
	return output->stream = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static bool is_roots(const void *context, const char *link)
{
	struct stat status;

	(void)context;
	return lstat(link, &status) == 0 && status.st_uid == 0;
}

/* An earlier command could have left any other link, to have the file written elsewhere. */
static bool has_safe_folder(const struct output *output)
{
	char cwd[PATH_MAX] = "", folder[PATH_MAX], real[PATH_MAX];

	return (output->path[0] != '/' && !getcwd(cwd, sizeof(cwd))) ||
	       (text_format(folder, sizeof(folder), "%s/%.*s", cwd,
			    (int)(output->name - output->path), output->path) &&
		path_resolve_while(folder, real, is_roots, NULL));
}

static int find_folder(struct output *output)
{
	char parent[PATH_MAX];

	errno = ENAMETOOLONG;
	if (!text_format(parent, sizeof(parent), "%.*s.", (int)(output->name - output->path),
			 output->path) ||
	    !realpath(parent, output->folder) || stat(output->folder, &output->found) < 0)
		return -1;
	return access(output->folder, W_OK | X_OK);
}

static int examine(struct output *output)
{
	int fd = path_descriptor(output->path);
	struct stat status;

	if (fd >= 0)
		return take_descriptor(output, fd);
	if (lstat(output->path, &status) < 0)
		return errno == ENOENT && output->name[0] ? find_folder(output) : -1;
	/* Another account's pipe would be waited for, and would take the text. */
	if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode) ||
	    (S_ISFIFO(status.st_mode) && status.st_uid != 0 && status.st_uid != geteuid()))
		return find_folder(output);
	output->stream = open(output->path, O_WRONLY | O_NOCTTY | O_NOFOLLOW | O_CLOEXEC);
	return output->stream;
}

int output_open(struct output *output, const char *path, struct error *err)
{
	*output = (struct output){ .path = path, .name = basename(path), .stream = -1 };
	if (path_descriptor(path) < 0 && !has_safe_folder(output))
		return fail(err,
			    "cannot write %s: it leads through a symbolic link that is not root's; "
			    "name the link's target instead",
			    path);
	return examine(output) < 0 ? fail_errno(err, "cannot write %s", path) : 0;
}

int output_clear(const struct output *output, struct error *err)
{
	if (output->stream < 0 && unlink(output->path) < 0 && errno != ENOENT)
		return fail_errno(err, "cannot replace %s", output->path);
	return 0;
}

/* A command with our own uid may have taken the folder's write bit away. */
static int open_folder(const struct output *output)
{
	AUTO_CLOSE int folder =
		path_open(AT_FDCWD, output->folder, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	struct stat now;

	if (folder < 0 || fstat(folder, &now) < 0)
		return -1;
	if (now.st_uid == geteuid() && !rights_allow(folder, "", W_OK | X_OK) &&
	    chmod(path_of_fd(folder).text, output->found.st_mode & ALLPERMS) < 0)
		return -1;
	return take_fd(&folder);
}

static int replace_file(const struct output *output, const char *text)
{
	AUTO_CLOSE int folder = open_folder(output);
	AUTO_DRAFT struct draft draft = { 0 };
	int errnum;

	if (folder < 0 || draft_open_random(&draft, folder, ".sandlock", 0644) < 0)
		return -1;
	/* A folder that has taken the name is moved aside. */
	if (fd_write_all(draft.fd, text, strlen(text)) == 0 &&
	    (draft_commit(&draft, output->name, DRAFT_CACHED) == 0 ||
	     (errno == EISDIR &&
	      renameat2(folder, draft.name, folder, output->name, RENAME_EXCHANGE) == 0)))
		return 0;
	errnum = errno;
	/* On a full disk, no file is better than one that the command wrote. */
	(void)unlinkat(folder, output->name, 0);
	errno = errnum;
	return -1;
}

int output_write(struct output *output, const char *text, struct error *err)
{
	int result = output->stream >= 0 ? fd_write_all(output->stream, text, strlen(text))
					 : replace_file(output, text);

	return result < 0 ? fail_errno(err, "cannot write %s", output->path) : 0;
}

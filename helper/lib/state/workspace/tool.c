/* Running the system's own programs. */
#include "lib/state/workspace/tool.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/base/child.h"
#include "lib/base/path.h"

static bool find(const char *name, char path[PATH_MAX])
{
	static const char *const folders[] = { "/usr/sbin", "/usr/bin", "/sbin", "/bin" };

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (text_format(path, PATH_MAX, "%s/%s", folders[i], name) &&
		    access(path, X_OK) == 0)
			return true;
	return false;
}

bool tool_exists(const char *name)
{
	char path[PATH_MAX];

	return find(name, path);
}

static pid_t start(const char *path, const char *const *argv, int dir, const int *keep, int output)
{
	struct child_fd fds[TOOL_MAX_KEPT + 3] = { { dir, dir },
						   { output, STDOUT_FILENO },
						   { output, STDERR_FILENO } };
	struct child_program program = { path, argv, .fds = fds, .fd_count = 3, .dir = &dir };

	for (; keep && *keep >= 0 && program.fd_count < ARRAY_SIZE(fds); keep++)
		fds[program.fd_count++] = (struct child_fd){ *keep, *keep };
	return child_spawn(&program);
}

int tool_run(int dir, const char *const *argv, const int *keep, struct error *err)
{
	AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
	char path[PATH_MAX], said[256] = "";
	sighandler_t before;
	int status;

	if (!find(argv[0], path))
		return fail(err, "the program %s is not installed", argv[0]);
	/* An ignored SIGCHLD is inherited, and would take the status with it. */
	before = signal(SIGCHLD, SIG_DFL);
	status = output < 0 ? -1 : child_wait(start(path, argv, dir, keep, output));
	signal(SIGCHLD, before);
	if (status < 0)
		return fail_errno(err, "cannot run %s", path);
	if (status == 0)
		return 0;
	if (pread(output, said, sizeof(said) - 1, 0) <= 0)
		return fail(err, "%s failed with wait status %d", path, status);
	return fail(err, "%s failed: %.*s", path, (int)strcspn(said, "\n"), said);
}

int tool_delete(int dir, const char *name, struct error *err)
{
	if (faccessat(dir, name, F_OK, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT)
		return 0;
	/* An ordinary user's own modes would stop rm. */
	if (geteuid() != 0 &&
	    tool_run(dir, TOOL("chmod", "-R", "u+rwX", "--", name), NULL, err) < 0)
		return -1;
	return tool_run(dir, TOOL("rm", "-rf", "--one-file-system", "--", name), NULL, err);
}

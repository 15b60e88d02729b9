/*
 * A new sandbox's place in the cgroup v2 tree:
 *
 *   user-UID.slice/sandlock-UID-PID.scope/{supervisor,work}   under systemd, which delegates it
 *   sandlock/SANDBOX                                          without systemd
 */
#include "launch/cgroup/create.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "launch/cgroup/files.h"
#include "launch/cgroup/systemd.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define OWN_BRANCH "sandlock"
#define DIR_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

bool cgroup_v2_is_mounted(void)
{
	struct statfs root;

	return statfs(CGROUP_ROOT, &root) == 0 && root.f_type == CGROUP2_SUPER_MAGIC;
}

bool cgroup_of(pid_t pid, char *path, size_t size)
{
	char file[48], text[2 * PATH_MAX] = "\n";
	const char *line;

	text_format(file, sizeof(file), "/proc/%d/cgroup", pid);
	if (fd_read_file(AT_FDCWD, file, text + 1, sizeof(text) - 1) < 0 ||
	    !(line = strstr(text, "\n0::")))
		return false;
	line += strlen("\n0::");
	return text_format(path, size, "%.*s", (int)strcspn(line, "\n"), line);
}

static bool has_arrived(pid_t pid, const char *unit, char *path, size_t size)
{
	return cgroup_of(pid, path, size) && strrchr(path, '/') &&
	       strcmp(strrchr(path, '/') + 1, unit) == 0;
}

int cgroup_start_scope(struct cgroup_request *request, struct error *err)
{
	const struct timespec pause = clock_timespec(MSEC);
	char unit[64], path[PATH_MAX];

	text_format(unit, sizeof(unit), "sandlock-%u-%d.scope", request->uid, request->pids[0]);
	if (systemd_start_scope(unit, request->uid, request->pids, request->deadline, err) < 0)
		return -1;
	if (!cgroup_v2_is_mounted())
		return 0;
	while (!has_arrived(request->pids[0], unit, path, sizeof(path)) ||
	       !has_arrived(request->pids[1], unit, path, sizeof(path))) {
		if (clock_now() >= request->deadline)
			return fail(err, "systemd did not start %s in time", unit);
		(void)nanosleep(&pause, NULL);
	}
	if (!text_format(request->scope, sizeof(request->scope), CGROUP_ROOT "%s", path))
		return fail(err, "the path of %s is too long", unit);
	return 0;
}

static int write_file(int dir, const char *file, const char *text)
{
	AUTO_CLOSE int fd = openat(dir, file, O_WRONLY | O_CLOEXEC);

	return fd < 0 ? -1 : fd_write_all(fd, text, strlen(text));
}

static int make_child(int dir, const char *name, struct error *err)
{
	int child =
		mkdirat(dir, name, 0755) < 0 && errno != EEXIST ? -1 : openat(dir, name, DIR_FLAGS);

	return child < 0 ? fail_errno(err, "cannot make the cgroup %s", name) : child;
}

static int pass_controllers_down(int dir, struct error *err)
{
	if (write_file(dir, "cgroup.subtree_control", "+memory +cpu +pids") < 0)
		return fail_errno(err, "the memory, cpu and pids controllers are not available");
	/* Without it, cpu_cores is still held by the supervisor. */
	(void)write_file(dir, "cgroup.subtree_control", "+cpuset");
	return 0;
}

/* A cgroup that passes controllers down can hold no process itself. */
static int open_scope(const struct cgroup_request *request, struct error *err)
{
	AUTO_CLOSE int scope = open(request->scope, DIR_FLAGS);
	AUTO_CLOSE int leaf = -1;

	if (scope < 0)
		return fail_errno(err, "cannot open %s", request->scope);
	if ((leaf = make_child(scope, "supervisor", err)) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(request->pids); i++) {
		char pid[16];

		text_format(pid, sizeof(pid), "%d", request->pids[i]);
		if (write_file(leaf, "cgroup.procs", pid) < 0)
			return fail_errno(err, "cannot move the supervisor within %s",
					  request->scope);
	}
	return take_fd(&scope);
}

static int open_own_branch(const struct cgroup_request *request, struct error *err)
{
	AUTO_CLOSE int root = open(CGROUP_ROOT, DIR_FLAGS);
	AUTO_CLOSE int branch = -1;

	if (root < 0)
		return fail_errno(err, "cannot open " CGROUP_ROOT);
	if (pass_controllers_down(root, err) < 0 ||
	    (branch = make_child(root, OWN_BRANCH, err)) < 0)
		return -1;
	/* The folder alone, so that a supervisor can remove its cgroup. */
	if (request->supervisor_uid != 0 && fchown(branch, request->supervisor_uid, (gid_t)-1) < 0)
		return fail_errno(err, "cannot give the cgroup " OWN_BRANCH " to the supervisor");
	return take_fd(&branch);
}

int cgroup_create(const struct cgroup_request *request, struct cgroup_files *files,
		  struct error *err)
{
	bool in_scope = request->scope[0] != '\0';
	AUTO_CLOSE int parent = -1;
	AUTO_CLOSE int work = -1;

	*files = (struct cgroup_files){ .name = "work" };
	for (size_t i = 0; i < CGROUP_FILE_COUNT; i++)
		files->fds[i] = -1;
	if (!cgroup_v2_is_mounted())
		return fail(err, CGROUP_ROOT " is not a cgroup v2 tree");
	/* The rest of the tree is then systemd's alone to write. */
	if (!in_scope && systemd_is_running())
		return fail(err, "systemd has not delegated a scope");
	parent = in_scope ? open_scope(request, err) : open_own_branch(request, err);
	if (parent < 0 || pass_controllers_down(parent, err) < 0)
		return -1;
	if (!in_scope) {
		text_format(files->name, sizeof(files->name), "%u-%08x", request->uid,
			    request->sandbox);
		/* One that a killed supervisor left may be frozen. */
		(void)unlinkat(parent, files->name, AT_REMOVEDIR);
	}
	if ((work = make_child(parent, files->name, err)) < 0 ||
	    cgroup_open_files(work, -1, files, err) < 0) {
		cgroup_close_files(files);
		return -1;
	}
	if (!in_scope)
		files->fds[CGROUP_PARENT] = take_fd(&parent);
	return 0;
}

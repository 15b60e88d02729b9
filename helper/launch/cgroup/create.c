/* Making a new sandbox's place in the cgroup v2 tree. */
#include "launch/cgroup/setup.h"

#include <string.h>
#include <sys/stat.h>

#include "launch/cgroup/systemd.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"

static bool has_arrived(pid_t pid, const char *unit, char *path, size_t size)
{
	return cgroup_of(pid, path, size) && strrchr(path, '/') &&
	       strcmp(strrchr(path, '/') + 1, unit) == 0;
}

/* Outside a pool the scope is in the user's slice, so that what the site has set there binds. */
int cgroup_start_scope(struct cgroup_request *request, struct error *err)
{
	const struct cgroup_name unit = cgroup_sandbox_name(&request->id);
	const pid_t pids[] = { request->id.supervisor, request->keeper };
	char path[PATH_MAX];

	if (systemd_start_scope(unit.text, cgroup_slice_name(&request->id).text, pids,
				request->home, request->deadline, err) < 0)
		return -1;
	if (!cgroup_v2_is_mounted())
		return 0;
	while (!has_arrived(pids[0], unit.text, path, sizeof(path)) ||
	       !has_arrived(pids[1], unit.text, path, sizeof(path))) {
		if (systemd_check_start(unit.text, request->deadline, err) < 0)
			return -1;
		clock_pause(MSEC);
	}
	if (!text_format(request->scope, sizeof(request->scope), CGROUP_ROOT "%s", path))
		return fail(err, "the path of %s is too long", unit.text);
	return 0;
}

static int make_child(int dir, const char *name, struct error *err)
{
	int child = mkdirat(dir, name, 0755) < 0 && errno != EEXIST
			    ? -1
			    : openat(dir, name, CGROUP_DIR_FLAGS);

	return child < 0 ? fail_errno(err, "cannot make the cgroup %s", name) : child;
}

static int pass_controllers_down(int dir, struct error *err)
{
	if (fd_write_file(dir, "cgroup.subtree_control", "+memory +cpu +pids") < 0)
		return fail_errno(err, "the memory, cpu and pids controllers are not available");
	/* Optional: cpu_cores holds without cpuset, and a cap on I/O reports a missing io. */
	(void)fd_write_file(dir, "cgroup.subtree_control", "+cpuset");
	(void)fd_write_file(dir, "cgroup.subtree_control", "+io");
	return 0;
}

/* A cgroup that passes controllers down can hold no process itself. */
static int open_scope(const struct cgroup_request *request, struct error *err)
{
	AUTO_CLOSE int scope = open(request->scope, CGROUP_DIR_FLAGS);
	AUTO_CLOSE int leaf = -1;

	if (scope < 0)
		return fail_errno(err, "cannot open %s", request->scope);
	if ((leaf = make_child(scope, "supervisor", err)) < 0)
		return -1;
	if (fd_write_file(leaf, "cgroup.procs", "%d", request->id.supervisor) < 0 ||
	    fd_write_file(leaf, "cgroup.procs", "%d", request->keeper) < 0)
		return fail_errno(err, "cannot move the supervisor within %s", request->scope);
	return take_fd(&scope);
}

static int make_branch(int parent, const char *name, uid_t supervisor_uid, struct error *err)
{
	AUTO_CLOSE int branch = -1;

	if (pass_controllers_down(parent, err) < 0 || (branch = make_child(parent, name, err)) < 0)
		return -1;
	/* The folder alone, so that a supervisor can remove its cgroup. */
	if (supervisor_uid != 0 && fchown(branch, supervisor_uid, (gid_t)-1) < 0)
		return fail_errno(err, "cannot give the cgroup %s to the supervisor", name);
	return take_fd(&branch);
}

static int open_own_branch(const struct cgroup_request *request, struct error *err)
{
	AUTO_CLOSE int root = open(CGROUP_ROOT, CGROUP_DIR_FLAGS);
	AUTO_CLOSE int branch = -1;

	if (root < 0)
		return fail_errno(err, "cannot open " CGROUP_ROOT);
	branch = make_branch(root, CGROUP_OWN_BRANCH, request->supervisor_uid, err);
	if (branch < 0 || !request->id.pool[0])
		return take_fd(&branch);
	return make_branch(branch, cgroup_slice_name(&request->id).text, request->supervisor_uid,
			   err);
}

void cgroup_close_files(struct cgroup_files *files)
{
	for (size_t i = 0; i < CGROUP_FILE_COUNT; i++)
		fd_close(&files->fds[i]);
}

static int make_children(int work, uid_t supervisor_uid, struct error *err)
{
	static const char *const children[] = { CGROUP_MAIN, CGROUP_RESERVE };
	/* For the cgroups of nested runs. Nothing can be moved out of "main" with these. */
	static const char *const delegated[] = { CGROUP_MAIN, CGROUP_MAIN "/cgroup.procs",
						 CGROUP_MAIN "/cgroup.subtree_control" };
	struct stat above;

	/* Whoever may remove the cgroup has to remove its children first. */
	if (fd_write_file(work, "cgroup.subtree_control", "+memory +pids +cpu") < 0 ||
	    fstatat(work, "..", &above, 0) < 0 ||
	    fchownat(work, ".", above.st_uid, (gid_t)-1, 0) < 0)
		return fail_errno(err, "cannot divide the sandbox's cgroup");
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		if (mkdirat(work, children[i], 0755) < 0 && errno != EEXIST)
			return fail_errno(err, "cannot make the cgroup %s", children[i]);
	for (size_t i = 0; i < ARRAY_SIZE(delegated); i++)
		if (fchownat(work, delegated[i], supervisor_uid, (gid_t)-1, 0) < 0)
			return fail_errno(err, "cannot give %s to the supervisor", delegated[i]);
	return 0;
}

/* Fires when a process waits a microsecond for a core, as any does that wakes up. May be -1. */
static int open_activity_trigger(int work)
{
	static const char trigger[] = "some 1 500000\n";
	AUTO_CLOSE int fd = openat(work, "cpu.pressure", O_RDWR | O_CLOEXEC);

	return fd < 0 || fd_write_all(fd, trigger, strlen(trigger)) < 0 ? -1 : take_fd(&fd);
}

/* `work` and `pool` are folders of the cgroup tree. Without a pool, the second is -1. */
static int open_files(int work, int pool, struct cgroup_files *files, struct error *err)
{
	static const char *const names[] = {
		[CGROUP_WORK] = ".",
		[CGROUP_MEMORY_MAX] = "memory.max",
		[CGROUP_CPU_MAX] = "cpu.max",
		[CGROUP_PIDS_MAX] = "pids.max",
		[CGROUP_FREEZE] = "cgroup.freeze",
		[CGROUP_MAIN_PROCS] = CGROUP_MAIN "/cgroup.procs",
		[CGROUP_MAIN_MEMORY_MAX] = CGROUP_MAIN "/memory.max",
		[CGROUP_MAIN_MEMORY_HIGH] = CGROUP_MAIN "/memory.high",
		[CGROUP_MAIN_PIDS_MAX] = CGROUP_MAIN "/pids.max",
		[CGROUP_MAIN_CPU_MAX] = CGROUP_MAIN "/cpu.max",
		[CGROUP_RESERVE_PROCS] = CGROUP_RESERVE "/cgroup.procs",
		[CGROUP_RESERVE_MEMORY_HIGH] = CGROUP_RESERVE "/memory.high",
		[CGROUP_KILL] = "cgroup.kill",
		[CGROUP_SWAP_MAX] = "memory.swap.max",
		[CGROUP_CPU_BURST] = "cpu.max.burst",
		[CGROUP_CPUS] = "cpuset.cpus",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		files->fds[i] =
			openat(work, names[i], (i == CGROUP_WORK ? O_PATH : O_WRONLY) | O_CLOEXEC);
		if (files->fds[i] < 0 && (i < CGROUP_FIRST_OPTIONAL || errno != ENOENT))
			return fail_errno(err, "cannot open the cgroup's %s", names[i]);
	}
	/* One that a killed supervisor left may be frozen. */
	if (fd_write_all(files->fds[CGROUP_FREEZE], "0", 1) < 0)
		return fail_errno(err, "cannot thaw the sandbox's cgroup");
	/* A kernel may be built without pressure figures. */
	files->fds[CGROUP_ACTIVITY] = open_activity_trigger(work);
	if (pool >= 0 && (files->fds[CGROUP_POOL] = openat(pool, ".", O_PATH | O_CLOEXEC)) < 0)
		return fail_errno(err, "cannot open the pool's cgroup");
	return 0;
}

int cgroup_create(const struct cgroup_request *request, struct cgroup_files *files,
		  struct error *err)
{
	bool in_scope = request->scope[0] != '\0';
	AUTO_CLOSE int parent = -1;
	AUTO_CLOSE int work = -1;
	AUTO_CLOSE int pool = -1;

	*files = (struct cgroup_files){ .name = "work" };
	for (size_t i = 0; i < CGROUP_FILE_COUNT; i++)
		files->fds[i] = -1;
	if (!cgroup_v2_is_mounted())
		return fail(err, CGROUP_ROOT " is not a cgroup v2 tree");
	/* Under systemd, only a delegated scope is ours to write. */
	if (!in_scope && systemd_is_running())
		return fail(err, "systemd has not delegated a scope");
	parent = in_scope ? open_scope(request, err) : open_own_branch(request, err);
	if (parent < 0 || pass_controllers_down(parent, err) < 0)
		return -1;
	if (!in_scope) {
		text_format(files->name, sizeof(files->name), "%s",
			    cgroup_sandbox_name(&request->id).text);
		/* One that a killed supervisor left may be frozen. */
		(void)unlinkat(parent, files->name, AT_REMOVEDIR);
	}
	if (request->id.pool[0] && (pool = cgroup_open_slice(&request->id)) < 0)
		return fail_errno(err, "cannot open the cgroup of the pool %s", request->id.pool);
	text_format(files->pool, sizeof(files->pool), "%s", request->id.pool);
	if ((work = make_child(parent, files->name, err)) < 0 ||
	    make_children(work, request->supervisor_uid, err) < 0 ||
	    open_files(work, pool, files, err) < 0) {
		cgroup_close_files(files);
		return -1;
	}
	if (!in_scope)
		files->fds[CGROUP_PARENT] = take_fd(&parent);
	return 0;
}

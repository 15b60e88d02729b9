/* The inside of the work's cgroup, and the files of it that its supervisor is given. */
#include "launch/cgroup/files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/fd.h"

static const char *const children[] = { CGROUP_MAIN, CGROUP_RESERVE };

void cgroup_close_files(struct cgroup_files *files)
{
	for (size_t i = 0; i < CGROUP_FILE_COUNT; i++)
		fd_close(&files->fds[i]);
}

/* Returns the file, still open. */
static int open_and_write(int work, const char *file, const char *text)
{
	AUTO_CLOSE int fd = openat(work, file, O_RDWR | O_CLOEXEC);

	return fd < 0 || fd_write_all(fd, text, strlen(text)) < 0 ? -1 : take_fd(&fd);
}

static int make_children(int work, struct error *err)
{
	AUTO_CLOSE int control =
		open_and_write(work, "cgroup.subtree_control", "+memory +pids +cpu");
	struct stat above;

	/* Whoever may remove the cgroup has to remove its children first. */
	if (control < 0 || fstatat(work, "..", &above, 0) < 0 ||
	    fchownat(work, ".", above.st_uid, (gid_t)-1, 0) < 0)
		return fail_errno(err, "cannot divide the sandbox's cgroup");
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		if (mkdirat(work, children[i], 0755) < 0 && errno != EEXIST)
			return fail_errno(err, "cannot make the cgroup %s", children[i]);
	return 0;
}

int cgroup_open_files(int work, int pool, struct cgroup_files *files, struct error *err)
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

	if (make_children(work, err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		files->fds[i] =
			openat(work, names[i], (i == CGROUP_WORK ? O_PATH : O_WRONLY) | O_CLOEXEC);
		if (files->fds[i] < 0 && (i < CGROUP_FIRST_OPTIONAL || errno != ENOENT))
			return fail_errno(err, "cannot open the cgroup's %s", names[i]);
	}
	/* One that a killed supervisor left may be frozen. */
	if (fd_write_all(files->fds[CGROUP_FREEZE], "0", 1) < 0)
		return fail_errno(err, "cannot thaw the sandbox's cgroup");
	/* Whatever wakes up waits a microsecond for a core. A kernel may lack these figures. */
	files->fds[CGROUP_ACTIVITY] = open_and_write(work, "cpu.pressure", "some 1 500000\n");
	if (pool >= 0 && (files->fds[CGROUP_POOL] = openat(pool, ".", O_PATH | O_CLOEXEC)) < 0)
		return fail_errno(err, "cannot open the pool's cgroup");
	return 0;
}

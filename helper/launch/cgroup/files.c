/* The files of a cgroup that its supervisor is given. */
#include "launch/cgroup/files.h"

#include <fcntl.h>

void cgroup_close_files(struct cgroup_files *files)
{
	for (size_t i = 0; i < CGROUP_FILE_COUNT; i++)
		fd_close(&files->fds[i]);
}

int cgroup_open_files(int work, int pool, struct cgroup_files *files, struct error *err)
{
	static const char *const names[] = {
		[CGROUP_PROCS] = "cgroup.procs",
		[CGROUP_MEMORY_MAX] = "memory.max",
		[CGROUP_MEMORY_EVENTS] = "memory.events",
		[CGROUP_CPU_MAX] = "cpu.max",
		[CGROUP_CPU_STAT] = "cpu.stat",
		[CGROUP_PIDS_MAX] = "pids.max",
		[CGROUP_FREEZE] = "cgroup.freeze",
		[CGROUP_KILL] = "cgroup.kill",
		[CGROUP_SWAP_MAX] = "memory.swap.max",
		[CGROUP_CPU_BURST] = "cpu.max.burst",
		[CGROUP_CPUS] = "cpuset.cpus",
	};

	(void)pool;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		bool reading = i == CGROUP_MEMORY_EVENTS || i == CGROUP_CPU_STAT;

		files->fds[i] = openat(work, names[i], (reading ? O_RDONLY : O_WRONLY) | O_CLOEXEC);
		if (files->fds[i] < 0 && (i < CGROUP_FIRST_OPTIONAL || errno != ENOENT))
			return fail_errno(err, "cannot open the cgroup's %s", names[i]);
	}
	return 0;
}

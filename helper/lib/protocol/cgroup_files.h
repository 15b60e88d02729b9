/* What a supervisor is given of its cgroup. */
#pragma once

/* The files of the work's cgroup. Opened by root, they let the supervisor act without being root.
 */
enum cgroup_file {
	CGROUP_PROCS,
	CGROUP_MEMORY_MAX,
	CGROUP_MEMORY_EVENTS,
	CGROUP_CPU_MAX,
	CGROUP_CPU_STAT,
	CGROUP_PIDS_MAX,
	CGROUP_FREEZE,
	CGROUP_FIRST_OPTIONAL,
	CGROUP_KILL = CGROUP_FIRST_OPTIONAL,
	CGROUP_SWAP_MAX,
	CGROUP_CPU_BURST,
	CGROUP_CPUS,
	CGROUP_PARENT, /* the folder above, if the supervisor is to remove the cgroup itself */
	CGROUP_FILE_COUNT
};

struct cgroup_files {
	int fds[CGROUP_FILE_COUNT]; /* -1 where there is none */
	char name[32];		    /* within CGROUP_PARENT */
	char pool[65];		    /* the name of its pool, or empty */
};

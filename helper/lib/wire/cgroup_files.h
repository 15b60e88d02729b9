/* What a supervisor is given of its cgroup. */
#pragma once

/*
 * The work's cgroup has two children, which hold the processes. Logins that begin while the sandbox
 * is full go into the second, so that what filled it cannot take their room or their CPU time.
 */
#define CGROUP_MAIN "main"
#define CGROUP_RESERVE "reserve"

/* Opened by root, these let the supervisor act without being root. It opens the rest itself. */
enum cgroup_file {
	CGROUP_WORK, /* the folder */
	CGROUP_MEMORY_MAX,
	CGROUP_CPU_MAX,
	CGROUP_PIDS_MAX,
	CGROUP_FREEZE,
	CGROUP_MAIN_PROCS,
	CGROUP_MAIN_MEMORY_MAX,
	CGROUP_MAIN_MEMORY_HIGH,
	CGROUP_MAIN_PIDS_MAX,
	CGROUP_MAIN_CPU_MAX,
	CGROUP_RESERVE_PROCS,
	CGROUP_RESERVE_MEMORY_HIGH,
	CGROUP_FIRST_OPTIONAL,
	CGROUP_KILL = CGROUP_FIRST_OPTIONAL,
	CGROUP_SWAP_MAX,
	CGROUP_CPU_BURST,
	CGROUP_CPUS,
	CGROUP_ACTIVITY, /* wakes its reader when anything has run */
	CGROUP_POOL,	 /* the folder */
	CGROUP_PARENT,	 /* the folder above, if the supervisor is to remove the cgroup itself */
	CGROUP_FILE_COUNT
};

struct cgroup_files {
	int fds[CGROUP_FILE_COUNT]; /* -1 where there is none */
	char name[32];		    /* within CGROUP_PARENT */
	char pool[65];		    /* the name of its pool, or empty */
};

/* The walls: what a sandbox sees and reaches. Namespaces, mounts and Landlock. */
#pragma once

#include <sched.h>
#include <sys/types.h>

#include "lib/enter/ticket.h"
#include "lib/sandbox/shared.h"
#include "lib/sandbox/traps.h"

/* What the seccomp filter must know of them. A new member needs a row in walls_child.c. */
struct walls_plan {
	struct view_plan view;
	bool deny_inet;			/* no network namespace could be had */
	bool containers;		/* they are open, and so Landlock has no file rules */
	bool own_pids;			/* the run has a PID namespace */
	bool scopes_signals;		/* Landlock keeps its signals inside */
	bool limit_connect, limit_bind; /* Landlock holds TCP port rules */
};

struct walls {
	/* In. */
	const char *command;	 /* `run`: the program, which is always allowed to run; or NULL */
	const char *control_dir; /* the folder of the supervisor's socket; NULL when nested */
	const char *name;	 /* of a named `run`; otherwise NULL */
	bool nested;		 /* inside another sandbox: no supervisor and no mounts */
	bool counts_in_kernel;	 /* a cgroup holds the budget, so forks need no trap */
	bool ipc_uncounted;	 /* the supervisor could not count IPC of the sandbox's own */
	/* In and out: the caller owns the descriptors, and sends them back to the supervisor. */
	struct shared shared;
	/* Out. */
	struct walls_plan plan;
	int hosts;  /* the sandbox's /etc/hosts to write, or -1; walls_child_finish() closes it */
	int shares; /* the socket that keeps automounted shares in use, or -1; closed likewise */
};

/* The kernel refuses a smaller mask of cores than its own, and can be built for 8192 CPUs. */
struct wide_affinity {
	cpu_set_t sets[8192 / CPU_SETSIZE]; /* cpu_cores can name only those in the first */
};

static inline int affinity_read(struct wide_affinity *cores)
{
	return sched_getaffinity(0, sizeof(*cores), cores->sets);
}

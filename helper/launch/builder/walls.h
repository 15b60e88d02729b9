/* The walls: what a sandbox sees and reaches. Namespaces, mounts and Landlock. */
#pragma once

#include <fcntl.h>

#include "lib/enter/ticket.h"

#define SHARED_MAX_FDS 10
#define SHARED_DATA_SIZE 1024

/*
 * What the logins of one sandbox have in common, such as a private /tmp. The supervisor keeps it
 * for as long as the sandbox lives, and hands it to each later login. Only one login of a sandbox
 * is prepared at a time.
 */
struct shared {
	int fds[SHARED_MAX_FDS];	      /* -1 where there is none */
	unsigned char data[SHARED_DATA_SIZE]; /* zero in a new sandbox */
};

/* Calls that the supervisor answers in order to show a smaller machine. */
enum view_trap {
	VIEW_TRAP_SYSINFO = 1 << 0,
	VIEW_TRAP_GETAFFINITY = 1 << 1,
	VIEW_TRAP_OPEN = 1 << 2,
};

/* Only a plain read can be meant for a virtual file. */
#define VIEW_UNTRAPPED_FLAGS (O_ACCMODE | O_CREAT | O_DIRECTORY | O_PATH)

/* What the supervisor must know of one login's walls. Plain data. */
struct view_plan {
	uint32_t traps;	   /* enum view_trap */
	uint32_t num_cpus; /* 0: the real count */
};

/* What the seccomp filter must know of them. */
struct walls_plan {
	struct view_plan view;
	bool deny_inet;			/* no network namespace could be had */
	bool limit_connect, limit_bind; /* Landlock holds TCP port rules */
};

struct walls {
	/* In. */
	const char *command;	 /* `run`: the program, which is always allowed to run; or NULL */
	const char *control_dir; /* the folder of the supervisor's socket; NULL when nested */
	const char *name;	 /* of a named `run`; otherwise NULL */
	bool nested;		 /* inside another sandbox: no supervisor and no mounts */
	/* In and out: the caller owns the descriptors, and sends them back to the supervisor. */
	struct shared shared;
	/* Out. */
	struct walls_plan plan;
};

/* Walls under construction. The caller's process is left as it was, and is free meanwhile. */
struct walls_child {
	bool started;
	struct walls_work *work; /* NULL where no child is needed */
	pid_t pid;
	int socket;
	int64_t deadline;
};

/* The three steps come in this order. ticket->cores is already set. */
MUST_CHECK int walls_child_start(struct walls_child *child, const struct spec *spec,
				 struct walls *walls, struct ticket *ticket, struct error *err);
/* Fills in walls->plan, which is ready long before the rest. */
MUST_CHECK int walls_child_await_plan(struct walls_child *child, struct walls *walls,
				      struct error *err);
/* Fills in walls->shared, and the ticket's namespaces, ruleset, environment and warnings. */
MUST_CHECK int walls_child_await_walls(struct walls_child *child, struct walls *walls,
				       struct ticket *ticket, struct error *err);

/* After any of them. A child that is within its time is waited for. */
void walls_child_finish(struct walls_child *child);

/* Building the walls in a child process. */
#pragma once

#include "launch/builder/walls.h"

/* Walls under construction. The caller's process is left as it was, and is free meanwhile. */
struct walls_child {
	bool started;
	pid_t pid; /* 0 where no child is needed */
	int socket, hosts, shares;
	int seconds; /* that the child has */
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

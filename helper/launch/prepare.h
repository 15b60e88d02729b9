/* From a specification to a ticket: joins or starts the sandbox, and builds the walls. */
#pragma once

#include "launch/supervisor.h"
#include "lib/enter/ticket.h"
#include "lib/sandbox/traps.h"

struct preparation {
	struct wire_session session;
	int64_t deadline;
	bool with_deputy; /* the account is a manager */
	/* For a run. */
	const char *name;    /* NULL if it has none */
	const char *command; /* the program's path */
	const struct first_child *child;
	struct view_plan view; /* its streams, and the traps for them */
	bool started;	       /* out: the supervisor is new, and has forked `child` */
};

/* The ticket holds the login open until it, and every copy of it, is closed. */
MUST_CHECK int prepare_ticket(const struct spec *spec, struct preparation *how,
			      struct ticket *ticket, struct error *err);

/* For a run inside a sandbox, which can have no supervisor of its own. */
MUST_CHECK int prepare_nested_ticket(const struct spec *spec, const char *command,
				     struct ticket *ticket, struct error *err);

/* Entering a ticket. This runs in a child of the host, between fork() and exec(). */
#pragma once

#include "lib/enter/ticket.h"

/* The AppArmor profile that a ticket can ask for, and the file that reads or changes a profile. */
#define ENTER_PROFILE "sandlock-containers"
#define ENTER_LABEL_FILE "/proc/thread-self/attr/apparmor/current"

enum entry_role {
	ENTRY_WORK,
	/* Inside the walls, but outside the budget: sshd's network process. Its children are work.
	 */
	ENTRY_CARRIER,
};

/* Namespaces, Landlock and seccomp, and the introduction to the supervisor. */
MUST_CHECK int enter_walls(const struct ticket *ticket, enum entry_role role, struct error *err);

/* A carrier's child makes itself known by this system call, which no kernel has. */
#define ENTER_HELLO_CALL 1000

/* Its refusals. */
enum {
	HELLO_STOPPED = ECANCELED,
	HELLO_DENIED = EACCES,
	HELLO_OLD_WALLS = ESTALE,
	HELLO_FULL = EUSERS,
	HELLO_USE_TERMINAL = ENOTTY,
};

/* How long an ssh connection that is to be refused has in which to ask for a session. */
#define ENTER_REFUSAL_TIME (3 * SECOND)
/* What to do at a max_logins that has spare logins. */
#define ENTER_SPARE_HINT                                                                           \
	"close one, or log in with a terminal (`ssh -S none -t`) and run `sandlock stop --others`"

/* For a carrier's child: returns once the supervisor has taken it in as work. */
MUST_CHECK int enter_from_carrier(struct error *err);

/*
 * For a child of sshd's carrier, which gets the client's streams only after our fork handler. It
 * then changes to the home folder, before it runs anything: at that call it prints the reason and
 * exits. If this fails, the caller has to exit at once.
 */
MUST_CHECK int refusal_at_start(const char *reason);

/* For the work: opens its terminal again from inside, and closes the host's others, as asked. */
MUST_CHECK int enter_terminal(const struct ticket *ticket, struct error *err);

/* Cores, priority and rlimits. */
MUST_CHECK int enter_rlimits(const struct ticket *ticket, struct error *err);

/* For `run`, where no host follows that would drop root's privileges. */
MUST_CHECK int enter_drop_capabilities(struct error *err);

/* Installs a filter and returns its listener, or -1 with errno set. */
MUST_CHECK int enter_filter(const struct sock_fprog *program);

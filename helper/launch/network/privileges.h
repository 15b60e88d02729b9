/* What the firewall, the resolver and the relay do between fork() and their work. */
#pragma once

#include "lib/base/identity.h"

/* On failure each returns -1 with errno set. */

/* Becomes `who` unless that is NULL, and keeps only the capabilities in the mask, across exec(). */
MUST_CHECK int process_drop_privileges(const struct rights *who, uint64_t capabilities);

/* Joins the user namespace that owns a network namespace. */
MUST_CHECK int process_join_owner(int network);

/* Under systemd: takes a process out of the login that happened to start it. */
MUST_CHECK int process_move_beside(pid_t pid, pid_t supervisor);

/*
 * What passes between a confined manager and their deputy, which runs `sandlock manage` for them:
 *
 *   deputy   WIRE_OK with two pipes, for the command's output and its errors
 *   manager  WIRE_MANAGE with the command's arguments, each ending with NUL, and no descriptors
 *   deputy   WIRE_OK with the command's wait status
 *
 * WIRE_ERROR can come in place of either answer. A deputy outlives an upgrade, so this never
 * changes.
 */
#pragma once

#include "lib/base/util.h"

#define DEPUTY_MAX_SIZE (32 * KIB)
#define DEPUTY_MAX_WORDS 1024

/* Where the deputy finds its socket, and a pidfd of the supervisor with which it ends. */
#define DEPUTY_SOCKET_FD 3
#define DEPUTY_SUPERVISOR_FD 4

#define DEPUTY_NOT_IN_RUN "a run has no rights as a manager; do this in the login itself"
#define DEPUTY_NOT_IN_EXAM                                                                         \
	"an account has no rights as a manager while it is itself under a final rule with dates "  \
	"or hours, such as an exam's"

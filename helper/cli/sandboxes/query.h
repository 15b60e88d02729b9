/* Asking many supervisors at once, so that one that hangs holds up none of the others. */
#pragma once

#include "cli/sandboxes/inventory.h"
#include "lib/base/clock.h"

/* To be seen, a supervisor has to answer at once. To be given up on, it has longer. */
#define ASK_GLANCE (600 * MSEC)
#define ASK_PATIENCE (5 * SECOND)

/* Sends a request and does not wait. A failure, now or later, is recorded in the target. */
void ask_send(struct target *target, enum wire_type request, const void *data, size_t size,
	      int64_t patience);

/* Waits for each answer until its deadline. If a stop leaves nothing, for the supervisor's exit. */
void ask_collect(struct fleet *fleet);

/* Gets the reports. Sandboxes that turn out to have gone, leaving no workspace, are dropped. */
void ask_status(struct fleet *fleet, bool with_processes, int64_t patience);

/* The same in two steps, for a caller that has more patience with some than with others. */
void ask_for_report(struct target *target, bool with_processes, int64_t patience);
void ask_collect_reports(struct fleet *fleet);

/* Asks, with all patience, those that missed a glance. */
void ask_again(struct fleet *fleet);

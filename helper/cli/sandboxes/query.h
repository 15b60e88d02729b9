/* Asking many supervisors at once, so that one that hangs holds up none of the others. */
#pragma once

#include "cli/sandboxes/inventory.h"
#include "lib/base/clock.h"

#define SUPERVISOR_COMMAND "sandlock-superv"

/* To be seen, a supervisor has to answer at once. To be given up on, or if it is busy, it has
 * longer. */
#define QUERY_SHORT_TIMEOUT (600 * MSEC)
#define QUERY_TIMEOUT (5 * SECOND)

/* Sends a request and does not wait. A failure, now or later, is recorded in the target. */
void query_send(struct target *target, enum wire_type request, const void *data, int64_t timeout);

/* Waits for each answer until its deadline. If a stop leaves nothing, for the supervisor's exit. */
void query_collect(struct inventory *inventory);

/* Gets the reports. Sandboxes that turn out to have gone, leaving no workspace, are dropped. */
void query_status(struct inventory *inventory, bool with_processes, int64_t timeout);

/* The same in two steps, for a caller that waits longer for some than for others. */
void query_for_report(struct target *target, bool with_processes, int64_t timeout);
void query_collect_reports(struct inventory *inventory);

/* Asks again, with the long timeout, those that missed the short one. */
void query_again(struct inventory *inventory);

/* Changing an account's overrides, whether or not its sandbox runs. */
#pragma once

#include "cli/sandboxes/action.h"
#include "lib/base/clock.h"
#include "lib/protocol/overrides.h"

struct lasting_change {
	enum wire_type type;
	const void *request;
	/* For an account with no supervisor. Returns 1 if it has changed *overrides, 0 if not, -1.
	 */
	int (*change)(const struct inventory *inventory, const struct target *target,
		      struct overrides *overrides, const void *request, struct error *err);
	void (*log)(const struct target *target, const void *request);
};

/* Afterwards target->overrides is up to date, and target->done says whether anything was done. */
void lasting_perform(struct inventory *inventory, const struct lasting_change *change);

/* Then, for accounts that were named: fails those in which there was nothing to change. */
void lasting_require_done(struct inventory *inventory);

/* Exits with a usage error if it is none. */
int64_t lasting_parse_duration(const struct cli *cli, const char *text);

/* The order in which the walls are built. */
#pragma once

#include "launch/builder/builder.h"

/* With no path to look up and nothing to mount, ruleset_create() alone does it all. */
bool walls_need_child(const struct builder *b);
/* Settles walls->plan, and no later step changes that. */
MUST_CHECK int walls_plan(struct builder *b);
/* `cwd` is the working directory of a run, or NULL. */
MUST_CHECK int walls_raise(struct builder *b, const char *cwd);

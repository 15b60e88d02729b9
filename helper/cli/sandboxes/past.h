/* What the commands about running sandboxes have to do with the history. */
#pragma once

#include "cli/sandboxes/inventory.h"

/* For `status`: what was killed or ended lately, also in earlier sandboxes of the account. */
void past_print_losses(const struct inventory *inventory, const struct target *target);
void past_add_losses(const struct inventory *inventory, const struct target *target,
		     json_object *json);

/* The metrics of the whole host. Only root can read the counters among them. */
void past_print_metrics(const struct inventory *inventory);

/* An act of root's that no supervisor records. */
void past_record(const char *event, const char *user, const char *pairs);

/* Notes the store to which past_record() writes. */
void past_use_store(const char *state_dir);

/* For root: applies the policy's `history` and `managers` to every stored account. */
void past_apply_policy(const struct inventory *inventory);

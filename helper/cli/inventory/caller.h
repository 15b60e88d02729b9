/* On whose behalf the command acts: the caller's, or under `sandlock manage` a manager's. */
#pragma once

#include "cli/common/cli.h"
#include "lib/policy/policy.h"
#include "lib/wire/deputy.h"

/* From here on this process, which is root's, may do only what that manager may. */
void caller_act_for(uid_t manager);

bool caller_is_delegated(void);

/* Who is recorded as having acted. */
uid_t caller_uid(void);

/* True if the policy now makes the caller a manager of the account. In doubt it does not. */
bool caller_manages(const struct policy *policy, const struct account *account);

/* The same by the settings of some moment. */
bool caller_manages_under(const struct policy *policy, const struct spec *spec);

/* True if any `managers` in the policy names the caller. */
bool caller_is_a_manager(const struct policy *policy);

/* deputy.c: a confined manager's way to `sandlock manage`, in place of sudo. */

/*
 * Has the caller's deputy run the command, whose name is argv[0], and copies what that prints.
 * False if no deputy can serve. Otherwise *status is the exit status.
 */
bool deputy_run(const struct cli *cli, int argc, char **argv, int *status);

/* Says that the command needs root, and what a manager can do about that. Returns err. */
const struct error *deputy_explain_absence(const char *command, struct error *err);

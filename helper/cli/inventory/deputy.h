/* A confined manager's way to `sandlock manage`, in place of sudo. */
#pragma once

#include "cli/common/cli.h"
#include "lib/wire/deputy.h"

/*
 * Has the caller's deputy run the command, whose name is argv[0], and copies what that prints.
 * False if no deputy can serve. Otherwise *status is the exit status.
 */
bool deputy_run(const struct cli *cli, int argc, char **argv, int *status);

/* Says that the command needs root, and what a manager can do about that. Returns err. */
const struct error *deputy_explain_absence(const char *command, struct error *err);

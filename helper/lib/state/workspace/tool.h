/* Running the system's own programs for the heavy work on a workspace. */
#pragma once

#include "lib/base/error.h"

/* Whether a system folder has the program. */
bool tool_exists(const char *name);

/*
 * Runs it in the folder `dir`, with an empty environment, and waits. A failure quotes its output.
 * It inherits `dir`, and with it any lock, and the descriptors in `keep`, which ends with -1.
 */
MUST_CHECK int tool_run(int dir, const char *const *argv, const int *keep, struct error *err);

#define TOOL_MAX_KEPT 2
#define TOOL(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Deletes a tree, however deep, without following links. One that is not there is no error. */
MUST_CHECK int tool_delete(int dir, const char *name, struct error *err);

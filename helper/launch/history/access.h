/* Who may read an account's history. */
#pragma once

#include "lib/spec/spec.h"

/*
 * Opens the folder to the account and its managers, and closes it to all others. With no
 * specification, for an account that has gone, only root is left. -1 with errno set on failure.
 */
MUST_CHECK int history_grant(int folder, const struct spec *spec);

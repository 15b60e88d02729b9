/* The user's editor. */
#pragma once

#include "lib/base/error.h"

/* Runs $VISUAL, $EDITOR or the system's on the file, and waits. */
MUST_CHECK int editor_run(const char *path, struct error *err);

/* The report as one HTML page, which has no script and loads nothing. */
#pragma once

#include "cli/history/usage.h"

/* A file is replaced in one step. "-" is standard output. */
MUST_CHECK int page_save(const struct summary *summary, const struct selection *selection,
			 const char *path, struct error *err);

/* Keeping the files of the smaller machine fresh. */
#pragma once

#include "lib/sandbox/shared.h"

/* Brings the bind-mounted files up to date. Called when the figures or `shared` have changed. */
void view_refresh(const struct shared *shared, const struct view_figures *figures);

void view_refresh_file(const struct shared *shared, enum view_file file,
		       const struct view_figures *figures);

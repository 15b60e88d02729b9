/* Settings as the flags of `sandlock run`. */
#pragma once

#include "lib/spec/settings.h"

/* What --help calls the value of the flag: SIZE, N, PATH, ... */
const char *flag_argument(enum setting_id id);

/*
 * Sets a value from the command line. The first flag for a list replaces what a profile gave, and
 * later ones append. Relative paths are made absolute.
 */
MUST_CHECK int settings_set_flag(struct settings *settings, enum setting_id id, const char *text,
				 struct error *err);

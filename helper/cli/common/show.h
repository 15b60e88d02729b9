/* Settings as text: shown to people, and given as flags. */
#pragma once

#include "lib/spec/settings.h"

/* show.c: the text is escaped, and the caller frees it; NULL without memory. */

/* The value, or what the lack of one means: "512M", "0-3,8", "/srv, /tmp", "all". */
char *show_value(const struct settings *settings, enum setting_id id);

/* "default", or "FILE:LINE" and after commas every place that added to the list. */
char *show_sources(const struct setting_value *value);

/* flags.c: settings as the flags of `sandlock run`. */

/* What --help calls the value of the flag: SIZE, N, PATH, ... */
const char *flag_argument(enum setting_id id);

/*
 * Sets a value from the command line. The first flag for a list replaces what a profile gave, and
 * later ones append. Relative paths are made absolute.
 */
MUST_CHECK int settings_set_flag(struct settings *settings, enum setting_id id, const char *text,
				 struct error *err);

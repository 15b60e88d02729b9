/* Settings as the flags of `sandlock run`. */
#pragma once

#include "lib/spec/settings.h"

/* What `sandlock run` needs to offer a setting as a flag. */
struct setting_flag {
	bool offered;	      /* false for settings that mean nothing outside a login */
	bool boolean;	      /* the argument may be left out */
	char letter;	      /* 0 if there is no short flag */
	const char *argument; /* SIZE, N, PATH, ... */
	const char *help;
};

struct setting_flag setting_flag(enum setting_id id);

/*
 * Sets a value from the command line. The first flag for a list replaces what a profile gave, and
 * later ones append. Relative paths are made absolute.
 */
MUST_CHECK int settings_set_flag(struct settings *settings, enum setting_id id, const char *text,
				 struct error *err);

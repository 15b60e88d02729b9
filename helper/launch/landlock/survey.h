/*
 * What the file walls of a specification allow. The code that makes a login's rules is run, and
 * its grants are recorded instead of applied. That needs no privilege, and works inside a sandbox.
 * File modes are no part of the answer.
 */
#pragma once

#include "lib/base/landlock.h"
#include "lib/spec/spec.h"

struct ruling {
	bool allowed;
	/*
	 * What allows it. If it is denied: the setting that closes it, or the list that lacks it.
	 * SET_COUNT if no setting bears on it.
	 */
	enum setting_id setting;
	const char *entry;  /* the item of that list, or NULL */
	const char *source; /* FILE:LINE; NULL for a default */
	bool own;	    /* it lies beneath a folder that the sandbox has in the host's place */
};

struct survey;

/* `command` is the program of a run, or NULL. The specification must outlive the survey. */
struct survey *survey_open(const struct spec *spec, const char *command, struct error *err);
void survey_free(struct survey *survey);

/*
 * The path is absolute and need not exist; links are followed. FS_WRITE_FILE stands for making,
 * removing and changing modes too.
 */
struct ruling survey_ask(const struct survey *survey, const char *path, uint64_t rights);

/* Whether each link on the way to the path is there inside. */
bool survey_follows(const struct survey *survey, const char *path);

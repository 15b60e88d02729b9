/* Which workspaces the arguments of `sandlock workspace` mean. */
#pragma once

#include "cli/workspace/manifest.h"

struct choice {
	const char *name;    /* ACCOUNT, RUN or ACCOUNT/RUN; "" for the caller; NULL for many */
	const char *group;   /* for many: only its members. NULL for all */
	const char *workdir; /* NULL: the policy's, or else the only one that is stored */
	bool hands_out;	     /* the action needs the policy's fs_denied, whatever the workdir */
	bool with_absent; /* for many: also accounts that should have a workspace and have none */
	struct manifest *manifest; /* optional: those accounts are only listed here */
	json_object *report;	   /* with --json: an object for each workspace */
};

struct chosen {
	const struct choice *choice;
	struct workspace *workspace;
	/* Has the policy's settings for a confined account, unless a workdir is named without
	 * hands_out. */
	const struct spec *spec;
	struct read_access read_access;
	json_object *json; /* its object in the report, or NULL */
};

typedef int choice_action(struct chosen *chosen, void *context, struct error *err);

/*
 * Calls `act` for each. A named workspace need not exist. Among many, one account's failure is
 * printed, does not stop the others, and fails the whole at the end.
 */
MUST_CHECK int choice_each(const struct choice *choice, const struct policy *policy,
			   choice_action *act, void *context, struct error *err);

/* Reports and logs "NAME: exported 3 files from WORKDIR". A negative count is passed on as -1. */
int choice_tell_count(const struct chosen *chosen, const char *done, const char *direction,
		      int64_t count);

/* A folder that is gone cannot be resolved, but its workspace is still there. */
void choice_resolve(const char *path, char out[PATH_MAX]);

/* Which workspaces the arguments of `sandlock workspace` mean. */
#pragma once

#include "lib/policy/policy.h"
#include "lib/workspace/workspace.h"

/*
 * The settings in `spec` are the policy's only with VERDICT_CONFINED. The policy is asked for a
 * login's workspace if no workdir is named, or with hands_out; else it is VERDICT_UNMATCHED.
 */
typedef int choice_action(struct workspace *workspace, const struct spec *spec,
			  enum verdict verdict, void *context, struct error *err);

struct choice {
	const char *name;    /* ACCOUNT, RUN or ACCOUNT/RUN; "" for the caller; NULL for many */
	const char *group;   /* for many: only its members. NULL for all */
	const char *workdir; /* NULL: the policy's, or else the only one that is stored */
	bool hands_out;	     /* the action needs the policy's fs_denied, whatever the workdir */
	/* For many, optional: is called for each account that should have a workspace and has none.
	 */
	choice_action *on_absent;
};

/*
 * Calls `act` for each. A named workspace need not exist. Among many, one account's failure is
 * printed, does not stop the others, and fails the whole at the end.
 */
MUST_CHECK int choice_each(const struct choice *choice, const struct policy *policy,
			   choice_action *act, void *context, struct error *err);

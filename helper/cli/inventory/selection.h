/* Which sandboxes NAME, --group and --all mean. */
#pragma once

#include "cli/inventory/inventory.h"

struct selection {
	const char *name; /* NULL: the caller's own. Of several, the first */
	char *const *names;
	size_t name_count;
	const char *group;
	bool all;
	bool dry_run;
	bool takes_last; /* in: the last argument is no name, and goes to `last` */
	const char *last;
	bool with_absent;     /* in: accounts that have no sandbox too, as stopped targets */
	bool with_restricted; /* in: for root, at least those that are restricted or paused */
	/* What a single name turned out to be, whether or not there is such a sandbox now. */
	bool is_account;
	struct target_label label;
	char user[ACCOUNT_NAME_SIZE];
	uid_t uid;
	bool lost_uid; /* it is another account's now */
	const char *run;
};

enum {
	SELECTION_GROUP = CLI_OWN_OPTION,
	SELECTION_ALL,
	SELECTION_DRY_RUN,
	SELECTION_NEXT_OPTION /* a command's further options start here */
};

#define SELECTION_OPTIONS                                                                          \
	{ "group", required_argument, NULL, SELECTION_GROUP },                                     \
	{                                                                                          \
		"all", no_argument, NULL, SELECTION_ALL                                            \
	}
#define SELECTION_USAGE "[NAME... | --group G | --all]"
#define DRY_RUN_OPTION                                                                             \
	{                                                                                          \
		"dry-run", no_argument, NULL, SELECTION_DRY_RUN                                    \
	}
#define DRY_RUN_HELP "  --dry-run      say what would be done, and do nothing\n"
#define SELECTION_HELP                                                                             \
	"  --group G      root, managers: the sandboxes of every member of G\n"                    \
	"  --all          root, managers: every sandbox\n"

/*
 * cli_option() that deals with --group, --all and --dry-run too, and at the end with NAME.
 * `options` holds SELECTION_OPTIONS, or is NULL if the command has no others.
 */
int selection_option(struct selection *selection, struct cli *cli, int argc, char **argv,
		     const char *letters, const struct option *options);

static inline bool selection_is_many(const struct selection *selection)
{
	return selection->all || selection->group || selection->name_count > 1;
}

/* For the commands that show: with nothing chosen, all that the caller may see. */
MUST_CHECK int selection_find_visible(struct selection *selection, struct inventory *inventory,
				      struct error *err);

/* Fills the inventory. To find none is no error here. */
MUST_CHECK int selection_find(struct selection *selection, struct inventory *inventory,
			      struct error *err);

/* What root and managers have set for the account. Of a stopped one, see `with_restricted`. */
static inline const struct overrides *target_overrides(const struct target *target)
{
	return target->report ? &target->report->overrides : &target->overrides;
}

bool target_is_restricted(const struct target *target);

/* Says why a single name has matched nothing. Returns -1. */
int selection_fail_absent(const struct selection *selection, struct error *err);

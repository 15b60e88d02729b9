/* Which sandboxes NAME, --group and --all mean. */
#pragma once

#include "cli/sandboxes/inventory.h"

struct selection {
	const char *name; /* NULL: the caller's own */
	const char *group;
	bool all;
	/* What a single name turned out to be, whether or not there is such a sandbox now. */
	bool is_account;
	struct target_label label;
	char user[ACCOUNT_NAME_SIZE];
	const char *run;
};

enum {
	SELECTION_GROUP = CLI_OWN_OPTION,
	SELECTION_ALL,
	SELECTION_NEXT_OPTION /* a command's further options start here */
};

#define SELECTION_OPTIONS                                                                          \
	{ "group", required_argument, NULL, SELECTION_GROUP },                                     \
	{                                                                                          \
		"all", no_argument, NULL, SELECTION_ALL                                            \
	}
#define SELECTION_USAGE "[NAME | --group G | --all]"
#define SELECTION_HELP                                                                             \
	"  --group G      root: the sandboxes of every member of G\n"                              \
	"  --all          root: every sandbox\n"

/*
 * cli_option() that deals with --group and --all too, and at the end with NAME. `options` holds
 * SELECTION_OPTIONS, or is NULL if the command has no others.
 */
int selection_option(struct selection *selection, struct cli *cli, int argc, char **argv,
		     const char *letters, const struct option *options);

static inline bool selection_is_many(const struct selection *selection)
{
	return selection->all || selection->group;
}

/* For the commands that show: with nothing chosen, all that the caller may see. */
MUST_CHECK int selection_find_visible(struct selection *selection, struct inventory *inventory,
				      struct error *err);

/* Fills the inventory. To find none is no error here. */
MUST_CHECK int selection_find(struct selection *selection, struct inventory *inventory,
			      struct error *err);

/* Says why a single name has matched nothing. Returns -1. */
int selection_fail_absent(const struct selection *selection, struct error *err);

/* Which sandboxes NAME, --group and --all mean. */
#pragma once

#include "cli/inventory/inventory.h"

struct selection {
	const char *name; /* NULL: the caller's own. Of several, the first */
	char *const *names;
	size_t name_count;
	const char *group;
	bool all;
	int choices;		 /* how often --group and --all were given */
	bool with_absent;	 /* in: accounts that have no sandbox too, as stopped targets */
	bool with_restricted;	 /* in: for root, at least those that are restricted or paused */
	struct error incomplete; /* why --group may lack absent members; empty if it lacks none */
	/* What a single name turned out to be, whether or not there is such a sandbox now. */
	bool is_account;
	struct target_label label;
	char user[ACCOUNT_NAME_SIZE];
	uid_t uid;
	bool lost_uid; /* it is another account's now */
	const char *run;
};

#define SELECTION_USAGE "[NAME... | --group G | --all]"
#define DRY_RUN_HELP "  --dry-run      say what would be done, and do nothing\n"
#define SELECTION_HELP                                                                             \
	"  --group G      root, managers: the sandboxes of every member of G\n"                    \
	"  --all          root, managers: every sandbox\n"

/* cli_parse() that adds --group and --all, and then takes the other arguments as names. */
void selection_parse(struct selection *selection, struct cli *cli, int argc, char **argv,
		     const struct cli_flag *flags);

/* The same in two steps. */
void selection_parse_options(struct selection *selection, struct cli *cli, int argc, char **argv,
			     const struct cli_flag *flags);
void selection_take_names(struct selection *selection, const struct cli *cli, int argc,
			  char **argv);

static inline bool selection_is_many(const struct selection *selection)
{
	return selection->all || selection->group || selection->name_count > 1;
}

/* True if something is chosen, and none of it is named as the caller's own. */
bool selection_is_of_others(const struct selection *selection);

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

/*
 * What an account's walls allow. The answers come from the code that builds a login's walls: from
 * its record of grants, from its list of address rules, or from a trial inside the real thing.
 */
#pragma once

#include "launch/network/rules.h"
#include "lib/base/landlock.h"
#include "lib/spec/value.h"

struct decision {
	bool allowed;
	/*
	 * What allows it. If it is denied: the setting that closes it, or the list that lacks it.
	 * SET_COUNT if no setting bears on it.
	 */
	enum setting_id setting;
	const char *entry;  /* the item of that list, or NULL */
	const char *source; /* FILE:LINE; NULL for a default */
	const char *why;    /* for a destination: a clause for people */
	bool own; /* the sandbox has a folder or a loopback of its own in the host's place */
};

/* `item` is an index in the setting's list, or SIZE_MAX. */
static inline struct decision decision_by(const struct spec *spec, bool allowed,
					  enum setting_id setting, size_t item)
{
	const struct setting_value *value = setting < SET_COUNT ? spec_value(spec, setting) : NULL;

	if (value && value->strings && item < value->count)
		return (struct decision){ allowed, setting, value->strings[item],
					  .source = value_item_source(value, item) };
	return (struct decision){ allowed, setting, .source = value ? value->source : NULL };
}

/*
 * files.c: a survey records a login's grants instead of applying them. That needs no privilege, and
 * works inside a sandbox. File modes are no part of the answer. The specification must outlive it.
 */
struct survey *survey_open(const struct spec *spec, struct error *err);
void survey_free(struct survey *survey);

/*
 * The path is absolute and need not exist; links are followed. FS_WRITE_FILE stands for making,
 * removing and changing modes too.
 */
struct decision survey_ask(const struct survey *survey, const char *path, uint64_t rights);

/* Whether each link on the way to the path is there inside. */
bool survey_follows(const struct survey *survey, const char *path);

/* For a missing path: whether the nearest folder above it gives the caller `mode` (X_OK, ...). */
bool nearest_folder_allows(const char *path, int mode);

/* network.c. Outside any sandbox, this first leaves out what best_effort would drop on the host. */
void net_rules_fit_host(struct net_rules *rules, const struct spec *spec);

/* Makes the rules, which are zeroed, and looks their names up. Fails where a login would. */
MUST_CHECK int net_rules_load(struct net_rules *rules, const struct spec *spec, struct error *err);

struct decision net_decide(const struct net_rules *rules, const struct destination *one);

/* trial.c. No trial touches the account's own sandbox or workspace. */
enum trial_walls {
	TRIAL_NO_WALLS,
	TRIAL_MOUNTS,	  /* root and binds alone, in which a survey can be made */
	TRIAL_FILE_WALLS, /* every wall around files */
};

/* Whether root or binds show the account other files than the host has. */
bool trial_needs_mounts(const struct spec *spec);

/*
 * For root: calls `function`, unless it is NULL, in a child that has entered those walls. It gets a
 * copy of the `size` bytes at `data`, which are then copied back. Fails where a login would.
 */
typedef int trial_function(void *data, struct error *err);
MUST_CHECK int trial_run(const struct spec *spec, enum trial_walls walls, trial_function *function,
			 void *data, size_t size, struct error *err);

/* A policy once it is read. Logins need only policy.h; `check` and `explain` look in here. */
#pragma once

#include "lib/policy/policy.h"

struct assignment {
	enum setting_id id;
	struct setting_value value;
};

/* The settings that one pair of braces gives. */
struct layer {
	struct assignment *items;
	size_t count;
};

struct profile {
	char *name; /* first, for compare_named() */
	char *source;
	struct layer settings;
};

/* One for each distinct name, so that NSS is asked once however many rules name it. */
struct named_group {
	char *name; /* first, for compare_named() */
	bool asked, found;
	gid_t gid;
	char *members; /* from group_members() */
};

struct rule {
	char *source;
	bool everyone; /* users has "*" */
	char **users;
	size_t user_count;
	struct named_group **groups;
	size_t group_count;
	bool final, missing_ok;
	char *profile_name, *profile_source;
	const struct profile *profile;
	struct layer settings, added;
};

struct policy {
	char **files;
	size_t file_count;
	char *unreadable; /* with POLICY_OPTIONAL: a file that the caller may not read */
	char *runtime_dir, *state_dir;
	uid_t uid_min; /* where "*" starts; 0 if no rule has it */
	struct layer defaults;
	struct rule *rules;
	size_t rule_count;
	struct profile **profiles;
	size_t profile_count;
	void *profile_tree, *group_tree; /* for tsearch() */
	size_t group_count;
};

/* How closely a rule names an account. Rules apply in this order. */
enum rank {
	RANK_NONE,
	RANK_EVERYONE,
	RANK_GROUP,
	RANK_USER
};

/* Adds one file's text, as scan_policy() left it. False if its syntax is wrong. */
bool policy_parse(struct policy *policy, const char *file, const char *text,
		  struct problems *problems);

const struct profile *policy_find_profile(const struct policy *policy, const char *name,
					  struct error *err);

/* NULL if the layer does not give the setting. */
const struct setting_value *layer_find(const struct layer *layer, enum setting_id id);

/* What the rule, or failing that its profile, gives for a setting; or NULL. */
const struct setting_value *rule_find(const struct rule *rule, enum setting_id id);

/* Calls visit() for every value anywhere in the policy. */
void policy_each_value(const struct policy *policy,
		       void (*visit)(const struct assignment *item, void *context), void *context);

/* Resolves many local groups in one pass, where that gives the answers that NSS would. */
void groups_preload(struct policy *policy);

/* Asks NSS the first time. */
bool group_resolves(struct named_group *group);
bool group_includes(struct named_group *group, const struct account *account);

/* A group that does not resolve matches nobody here; policy_resolve() deals with it. */
enum rank rule_rank(const struct policy *policy, const struct rule *rule,
		    const struct account *account);

/* policy_resolve() up to spec_finish(): the paths are still as they were written. */
MUST_CHECK enum verdict policy_decide(const struct policy *policy, struct spec *spec,
				      struct error *err);

/* What an account would get if only this rule matched it. */
MUST_CHECK int policy_apply_rule(const struct policy *policy, const struct rule *rule,
				 struct settings *settings, struct error *err);

/* For tsearch() on anything whose first member is its name. */
int compare_named(const void *one, const void *other);

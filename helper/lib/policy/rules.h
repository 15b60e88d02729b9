/* A policy once it is read. Logins need only policy.h; `check` and `explain` look in here. */
#pragma once

#include "lib/base/text.h"
#include "lib/policy/policy.h"
#include "lib/spec/schedule.h"
#include "lib/spec/uids.h"
#include "lib/spec/value.h"

struct assignment {
	enum setting_id id;
	struct setting_value value;
};

/* The settings that one pair of braces gives. */
struct layer {
	struct assignment *items;
	size_t count;
};

/* The groups by which a rule matched: what %g stands for. */
struct group_list {
	char **names;
	size_t count;
};

/* Appends the setting with its default value. NULL if there is no memory. */
struct assignment *layer_add(struct layer *layer, enum setting_id id);
void layer_free(struct layer *layer);

/* NULL if the layer does not give the setting. */
const struct setting_value *layer_find(const struct layer *layer, enum setting_id id);

/* One that has %g in a path, or NULL. */
const struct assignment *layer_find_group_mark(const struct layer *layer);

/* `apply` is value_replace() or one of its like. With no list of groups, %g stays as it is. */
MUST_CHECK int layer_apply(struct settings *settings, const struct layer *layer,
			   __typeof__(value_replace) *apply, const struct group_list *groups,
			   struct error *err);

#define THIS_HOST 1U
#define OTHER_HOSTS 2U

/* A profile, or a pool. */
struct profile {
	char *name; /* first, for compare_named() */
	char *source;
	struct layer settings;
	unsigned int users; /* whose rules name it */
};

struct catalog {
	struct profile **items; /* in the order of the files */
	size_t count;
	void *tree; /* for tsearch() */
};

/* One for each distinct name, so that NSS is asked once however many rules name it. */
struct named_group {
	char *name; /* first, for compare_named() */
	bool asked, found;
	bool local;	     /* groups_preload() found it */
	bool judged, lapsed; /* by lapse_has_happened() */
	gid_t gid;
	char *members; /* from group_members() */
};

struct nss_answers {
	void *tree;	      /* the names of gids, for tsearch() */
	struct error failure; /* of a look-up there; its text is empty if none has failed */
	struct uids_memo managers;
};

/* A pending rule refuses the accounts it names that stand so under the last good policy. */
enum {
	REFUSES_UNMATCHED = 1 << 0,
	REFUSES_SPARED = 1 << 1, /* exempt, or only watched */
	REFUSES_CONFINED = 1 << 2,
};

struct rule {
	char *source;
	bool everyone; /* users has "*" */
	char **users;
	size_t user_count;
	struct named_group **groups;
	size_t group_count;
	char **prefixes; /* the names in groups that end in *, without it */
	size_t prefix_count;
	struct number_range *uids;
	size_t uid_count;
	char **hosts; /* as written; the compiled policy leaves them out */
	size_t host_count;
	struct schedule schedule;
	bool final, missing_ok;
	char *profile_name, *profile_source;
	const struct profile *profile;
	struct layer settings, added, at_least;
	unsigned int refuses; /* of a pending rule */
};

/* Without a domain the two names are the same. They are empty until the policy needs them. */
struct host_names {
	char brief[256], full[256];
	bool foreign; /* it is another host than this one */
	int errnum;   /* from looking for the full name */
};

struct policy {
	struct host_names host;
	uint64_t digest; /* of the files' texts, in order */
	char **files;
	size_t file_count;
	char *unreadable; /* with POLICY_OPTIONAL: a file that the caller may not read */
	char *runtime_dir, *state_dir;
	int64_t history;
	uid_t uid_min; /* where "*" starts, and system accounts end */
	struct layer defaults;
	struct rule *rules;
	size_t rule_count;
	struct catalog profiles, pools;
	void *group_tree; /* for tsearch() */
	size_t group_count;
	struct nss_answers *nss; /* what NSS has said so far */
	/* In a last good policy: rules that name the accounts which the broken files may affect. */
	struct policy *pending;
	/* Rules for other hosts, or NULL. They are kept apart, so that nothing acts on them. */
	struct policy *elsewhere;
};

/* How closely a rule names an account. Rules apply in this order. */
enum rank {
	RANK_NONE,
	RANK_EVERYONE,
	RANK_GROUP,
	RANK_USER
};

#define NOT_GIVEN (-1)

/* One way in which a rule that holds now names an account. */
struct rule_match {
	uint32_t rule;		   /* its number */
	enum rank rank;		   /* RANK_NONE: perhaps, by a group that could not be looked up */
	const char *missing_group; /* that group, or NULL for a wildcard */
	bool final;
	int exempt, enforce; /* by the rule or its profile: 0, 1 or NOT_GIVEN */
};

/* The value of `exempt` or `enforce`, and the rank of the rule that gave it. */
struct winner {
	enum rank rank;
	bool value;
};

/* It starts as zeros, with the policy's defaults as the two values. */
struct judgement {
	struct winner exempt, enforce;
	bool matched;
	bool final;			     /* a final rule matched, so the others do not count */
	const struct rule_match *unresolved; /* the cause of VERDICT_ERROR */
};

/* The matches are in the order of the rules. */
MUST_CHECK enum verdict rules_judge(struct judgement *result, const struct rule_match *matches,
				    size_t count, bool system_account);

/* The error for an unresolved match. `failure` is that of the look-up for wildcards. */
void rule_blame(const char *source, const char *missing_group, const struct error *failure,
		struct error *err);

/* One with nothing in it, or NULL. */
struct policy *policy_new(void);

const struct profile *catalog_get(const struct catalog *catalog, const char *name);

/* The same, with an error for which `kind` is "profile" or "pool". */
const struct profile *catalog_find(const struct catalog *catalog, const char *kind,
				   const char *name, struct error *err);

/* Adds one with no settings. NULL if there is no memory. A name that is taken stays the first's. */
struct profile *catalog_add(struct catalog *catalog, const char *name, const char *source);

/* Each name is kept once for the whole policy. NULL if there is no memory. */
struct named_group *policy_name_group(struct policy *policy, const char *name);
MUST_CHECK int rule_add_group(struct policy *policy, struct rule *rule, const char *name,
			      struct error *err);

/* A pool's numbers, with SETTING_OFF where it gives none. */
void pool_caps(const struct profile *pool, int64_t of[SET_COUNT]);

/* What the rule, or failing that its profile, gives for a setting; or NULL. */
const struct setting_value *rule_find(const struct rule *rule, enum setting_id id);

/* The same for a boolean setting: 0, 1 or NOT_GIVEN. */
int rule_switch(const struct rule *rule, enum setting_id id);

static inline bool rule_is_timed(const struct rule *rule)
{
	return rule->schedule.from || rule->schedule.until || rule->schedule.span_count;
}

/* What a boolean setting is where no rule gives it. */
bool policy_switch(const struct policy *policy, enum setting_id id);

/* Calls visit() for every value in the policy, but for those that only other hosts use. */
void policy_each_value(const struct policy *policy,
		       void (*visit)(const struct assignment *item, void *context), void *context);

/* NSS reads /etc/group from the top for every name, which from about here on costs too much. */
#define MANY_GROUPS 64

/* Resolves many local groups in one pass, where that gives NSS's answers. Returns how many. */
size_t groups_preload(struct policy *policy);

/* Asks NSS the first time. */
bool group_resolves(struct named_group *group);
bool group_includes(struct named_group *group, const struct account *account);

/* The name of a gid, or NULL. If NSS failed, policy->nss says so. */
const char *group_name(const struct policy *policy, gid_t gid);

/* The name of the account's group number `i`, if one of the rule's wildcards matches it. */
const char *group_by_wildcard(const struct policy *policy, const struct rule *rule,
			      const struct account *account, size_t i);

/* Whatever the time. A group that does not resolve matches nobody; policy_resolve() minds it. */
enum rank rule_rank(const struct policy *policy, const struct rule *rule,
		    const struct account *account);

/* policy_resolve() up to spec_finish(): the paths are still as they were written. */
MUST_CHECK enum verdict policy_decide(const struct policy *policy, struct spec *spec,
				      struct error *err);

/* What an account would get if only this rule matched it. */
MUST_CHECK int policy_apply_rule(const struct policy *policy, const struct rule *rule,
				 struct settings *settings, struct error *err);

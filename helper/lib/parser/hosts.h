/* `hosts` in a rule: the names that a host goes by, and whether a rule's list has one of them. */
#pragma once

#include "lib/policy/rules.h"

#define HOSTS_FILE "/etc/hosts"
#define HOSTS_NOTICE                                                                               \
	"this is for %s, but the accounts, groups, time zone and memory are this host's"
#define HOSTS_NO_GROUP "%s: group \"%s\" does not resolve here, so it has no members in this answer"

/* With `pattern` it may end in *. */
MUST_CHECK int hosts_check_name(const char *name, bool pattern, struct error *err);

/* Fills in the names of another host, or with NULL those of this one. */
void hosts_identify(struct host_names *host, const char *name);

/* For the value of --host. *name becomes NULL if it is one of this host's. */
MUST_CHECK int hosts_choose(const char **name, struct error *err);

/* Says that the rule is not for the host, and for which it is. */
struct error hosts_skipped(const struct host_names *host, const struct rule *rule);

/* 1 if the rule is for the host, 0 if not, or -1 if that cannot be told. */
MUST_CHECK int hosts_match(const struct host_names *host, const struct rule *rule,
			   struct error *err);

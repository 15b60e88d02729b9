/* The parts of a policy as bytes. A change here needs a new COMPILED_FORMAT. */
#pragma once

#include "lib/policy/records.h"
#include "lib/policy/rules.h"

/* The format, the folders, history, defaults and pools. */
void put_top_level(FILE *out, const struct policy *policy);
void put_profile(FILE *out, const struct profile *profile);
void put_rule(FILE *out, const struct rule *rule);

/* The module reads only the start of each record. The texts stay in the record. */

struct top_head {
	const char *state_dir;
	int64_t history;
	uid_t uid_min;
	bool exempt, enforce; /* where no rule gives them */
};

struct rule_head {
	const char *source;
	bool final, missing_ok;
	int exempt, enforce; /* as in struct rule_match */
	struct schedule schedule;
};

void get_top_head(struct reader *in, struct top_head *head);
void get_rule_head(struct reader *in, struct rule_head *head);

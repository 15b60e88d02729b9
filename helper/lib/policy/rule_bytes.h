/* The parts of a policy as bytes. A change here needs a new COMPILED_FORMAT. */
#pragma once

#include "lib/policy/rules.h"
#include "lib/spec/bytes.h"

/* The folders, history, defaults and pools. */
void put_top_level(FILE *out, const struct policy *policy);
void get_top_level(struct reader *in, struct policy *policy);

void put_profile(FILE *out, const struct profile *profile);
void get_profile(struct reader *in, struct catalog *catalog);

/* Reading appends it to the policy, with its profile named but not linked. */
void put_rule(FILE *out, const struct rule *rule);
struct rule *get_rule(struct reader *in, struct policy *policy);

/* Settings that are lost through the order of the rules, or to a final rule. */
#pragma once

#include "cli/check/check_parts.h"

struct order {
	struct check *check;
	struct rule_fate *fates; /* one for each rule */
};

MUST_CHECK int order_begin(struct order *order, struct check *check, struct error *err);

/* Notes what becomes of each rule's settings for one account. */
void order_try(struct order *order, const struct account *account);

/* Reports what took effect for none of those accounts, and frees `order`. */
void order_end(struct order *order);

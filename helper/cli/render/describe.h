/* Sandboxes as JSON, as text and as metrics. Nothing here asks a supervisor. */
#pragma once

#include "cli/inventory/inventory.h"
#include "lib/base/text.h"

/* Who it is: name, user, kind and state. */
json_object *describe_identity(const struct target *target);

/* An entry of `list`, and the object of `status`. */
json_object *describe_summary(const struct target *target);
json_object *describe_detail(const struct inventory *inventory, const struct target *target);

json_object *describe_budget(const struct budget *budget);
json_object *describe_pool(const struct pool_use *pool);

/* What holds the budget. */
const char *describe_mode(const struct report *report);

/* The account's name, escaped, or "uid N". */
struct short_text describe_uid(uid_t uid);

/* Each prints what the command of that name shows. */
MUST_CHECK int describe_list(const struct inventory *inventory, struct error *err);
MUST_CHECK int describe_status(const struct inventory *inventory, struct error *err);
void describe_prometheus(const struct inventory *inventory);

void describe_pool_line(const struct pool_use *pool, FILE *out);

/* An account's disk quotas. */
MUST_CHECK int quotas_print(uid_t uid, struct error *err);
json_object *quotas_json(uid_t uid);

/* Adds "extension", "extensions", "restrictions" and "pause". */
void overrides_add_json(json_object *json, const struct overrides *overrides);
void overrides_print(const struct overrides *overrides);

/* What follows "until". */
struct short_text overrides_end_text(const struct restriction *restriction);

/* For `explain`: reads what is stored for the account, and adds it, or with NULL prints it. */
void overrides_explain(const struct spec *spec, json_object *json);

/* The account's not_after, with its extension if the caller may read that. */
int64_t overrides_not_after(const struct policy *policy, const struct spec *spec);

/* An account's extensions, restrictions and pause, with who set them. For people, and as JSON. */
#pragma once

#include <json-c/json.h>

#include "lib/base/text.h"
#include "lib/spec/spec.h"

struct overrides;
struct policy;
struct restriction;

/* Adds "extension", "extensions", "restrictions" and "pause". */
void overrides_add_json(json_object *json, const struct overrides *overrides);
void overrides_print(const struct overrides *overrides);

/* What follows "until". */
struct short_text overrides_end_text(const struct restriction *restriction);

/* For `explain`: reads what is stored for the account, and adds it, or with NULL prints it. */
void overrides_explain(const struct spec *spec, json_object *json);

/* The account's not_after, with its extension if the caller may read that. */
int64_t overrides_not_after(const struct policy *policy, const struct spec *spec);

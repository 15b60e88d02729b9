/* sandlock explain USER --connect HOST:PORT. */
#pragma once

#include <json-c/json.h>

#include "lib/policy/policy.h"

/* Adds the answer to the JSON object `into`, or prints it if that is NULL. */
MUST_CHECK int explain_connect(const struct spec *spec, bool confined, const char *target,
			       json_object *into, struct error *err);

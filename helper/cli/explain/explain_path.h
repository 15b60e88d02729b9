/* sandlock explain USER --path P. */
#pragma once

#include <json-c/json.h>

#include "lib/spec/spec.h"

/* Adds the answer to the JSON object `into`, or prints it if that is NULL. */
MUST_CHECK int explain_path(const struct spec *spec, bool confined, const char *path,
			    json_object *into, struct error *err);

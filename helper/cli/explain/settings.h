/* An account's settings with their sources, as JSON and as a table. */
#pragma once

#include "cli/common/cli.h"

json_object *explain_settings_json(const struct spec *spec);

/* Those that the policy gives come first. -1 if there is no memory. */
MUST_CHECK int explain_settings_print(const struct spec *spec);

/* Settings that another brings with it. */
#pragma once

#include "lib/spec/settings.h"

/* The paths have been expanded. */
MUST_CHECK int settings_add_implied(struct settings *settings, struct error *err);

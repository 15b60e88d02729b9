/* Settings as text for people. The text is escaped, and the caller frees it; NULL without memory.
 */
#pragma once

#include "lib/spec/settings.h"

/* The value, or what the lack of one means: "512M", "0-3,8", "/srv, /tmp", "all". */
char *show_value(const struct settings *settings, enum setting_id id);

/* "default", or "FILE:LINE" and after commas every place that added to the list. */
char *show_sources(const struct setting_value *value);

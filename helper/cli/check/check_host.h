/* Settings and programs of the host with which a sandbox works badly. */
#pragma once

#include "cli/check/check_parts.h"

void check_host_settings(struct check *check);
void check_mosh(struct check *check, const struct spec *spec);

/* Lines of limits.conf that get in the policy's way. */
#pragma once

#include "cli/check/check_parts.h"
#include "launch/limits_conf.h"

/* Leaves `conf` empty if no stack has pam_limits. */
void check_limits_read(struct check *check, struct limits_conf *conf);
void check_limits(struct check *check, const struct limits_conf *conf, const struct spec *spec);

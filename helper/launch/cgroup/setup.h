/* The `cgroup` setting, from the side that prepares a login. */
#pragma once

#include "launch/prepare.h"

/* Gives a new supervisor its scope and its cgroup, as far as the host has them. */
MUST_CHECK int cgroup_set_up(const struct spec *spec, const struct preparation *how,
			     const struct welcome *welcome, struct ticket *ticket,
			     struct error *err);

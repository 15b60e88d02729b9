/* Whether allow = ["containers"] can be given. Logins, `check` and `explain` all ask here. */
#pragma once

#include "lib/spec/spec.h"

/*
 * Why the specification's other walls would not hold around a container on this kernel, as a
 * sentence that names containers; or NULL.
 */
const char *containers_obstacle(const struct spec *spec);

/* The obstacle that loading an AppArmor profile removes. */
extern const char containers_no_profile[];

/* Whether the specification asks for containers, and nothing above stands in the way. */
bool containers_are_open(const struct spec *spec);

/* The back end for a sandbox in a cgroup. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Takes over the files, and has the kernel's events wake the meter. */
MUST_CHECK int kernel_begin(struct sandbox *sandbox, const struct cgroup_files *files);

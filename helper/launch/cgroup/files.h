/* The files of a cgroup that its supervisor is given. */
#pragma once

#include "lib/base/error.h"
#include "lib/protocol/cgroup_files.h"

/* `work` and `pool` are folders of the cgroup tree. Without a pool, the second is -1. */
MUST_CHECK int cgroup_open_files(int work, int pool, struct cgroup_files *files, struct error *err);
void cgroup_close_files(struct cgroup_files *files);

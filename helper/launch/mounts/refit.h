/* For root: changing the kernel's limits that follow from a running sandbox's max_memory. */
#pragma once

#include "lib/base/error.h"

/* ipc.c: the caller is back in its own IPC namespace afterwards. `cap` may be SETTING_OFF. */
MUST_CHECK int ipc_refit(int namespace, int64_t cap, struct error *err);

/* tmp.c: a /dev/shm that holds more than the new size keeps the old one. */
MUST_CHECK int tmp_refit_shm(int mount, int64_t cap, struct error *err);

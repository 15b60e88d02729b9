/* The owner and the permissions of what root commits for an account. */
#pragma once

#include "cli/workspace/transfer.h"

/*
 * As transfer_entry(), for a copy that is to go into `folder`. It will be open to nobody whom the
 * user, or the file that it replaces, kept out. -1 with errno set.
 */
MUST_CHECK int publish_entry(const struct change *change, struct transfer *transfer, int folder);

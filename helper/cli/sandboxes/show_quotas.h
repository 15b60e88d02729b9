/* An account's disk quotas, as `status` shows them. */
#pragma once

#include "cli/common/cli.h"

MUST_CHECK int quotas_print(uid_t uid, struct error *err);
json_object *quotas_json(uid_t uid);

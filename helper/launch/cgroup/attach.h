/* Fitting a login in with logind. The helper does this at the host's fork, after every module. */
#pragma once

#include "lib/protocol/wire.h"

/* `session` is the login's connection to its supervisor. */
MUST_CHECK int attach_to_logind(int session, uid_t uid, int64_t deadline, struct error *err);

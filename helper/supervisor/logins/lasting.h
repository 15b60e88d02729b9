/* What outlasts a sandbox of logins: the account's overrides, and its balance of CPU time. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Reads what is stored, while the supervisor is still root. `group` is its later group. */
MUST_CHECK int lasting_open(struct sandbox *sandbox, gid_t group, bool has_cpu_burst,
			    struct error *err);
void lasting_close(struct sandbox *sandbox);

/* Ends the restrictions that have run out by this Unix time. Returns when the next does, or 0. */
int64_t lasting_follow(struct sandbox *sandbox, int64_t now);

MUST_CHECK int lasting_extend(struct sandbox *sandbox, const struct extend_request *request,
			      uid_t by, struct error *err);

/* Any `restrict`. That of root or a manager, who have `authority`, is stored for an account. */
MUST_CHECK int lasting_restrict(struct sandbox *sandbox, const struct restrict_request *request,
				bool authority, uid_t by, struct error *err);

/* Only stores it. */
MUST_CHECK int lasting_pause(struct sandbox *sandbox, bool paused, uid_t by, struct error *err);

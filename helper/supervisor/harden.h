/* What the supervisor gives up before it hears from any confined process. */
#pragma once

#include <sys/syscall.h>

/* Linux 5.15. Older headers lack the number, and older libseccomp the name. */
#ifndef SYS_process_mrelease
#define SYS_process_mrelease 448
#endif

#include "lib/spec/spec.h"

struct system_account {
	uid_t uid;
	gid_t gid;
};

MUST_CHECK int harden_find_account(struct system_account *account, struct error *err);

/* Leaves the session, the signal handling and the limits of whoever came first. */
MUST_CHECK int harden_detach(struct error *err);

/* `system` is NULL for a run, whose supervisor keeps its caller's uid. */
MUST_CHECK int harden_drop_privileges(const struct system_account *system,
				      const struct account *user, struct error *err);

MUST_CHECK int harden_filter(struct error *err);

/* Clearing what a sandbox leaves when its supervisor and its keeper are both killed. */
#pragma once

#include "lib/wire/address.h"

/*
 * Ends its processes, records that, and removes its cgroup and its socket. The caller holds the
 * lock, and has found the socket dead since taking it. Returns the number of processes ended. If
 * some are left at the deadline, the socket stays, and err->errnum is EBUSY.
 */
MUST_CHECK int leftovers_clear_locked(const struct address *address,
				      const struct address_lock *lock, const char *state_dir,
				      int64_t deadline, struct error *err);

/* The same, with the lock. err->errnum is ESRCH if it is no longer dead by then. */
MUST_CHECK int leftovers_clear(const struct address *address, const char *state_dir,
			       int64_t deadline, struct error *err);

/*
 * Clears every dead sandbox in a folder of sockets, and then what a killed firewall left there. It
 * does nothing unless the folder is `owner`'s, and begins nothing new after the deadline. With a
 * deadline it waits only briefly for each. Returns the number of sandboxes cleared.
 */
size_t leftovers_clear_folder(const char *path, uid_t owner, const char *state_dir,
			      int64_t deadline);

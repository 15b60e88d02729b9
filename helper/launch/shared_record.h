/*
 * Root's record of what the logins of an account share. The supervisor keeps the namespaces and
 * mounts open, but root enters and resizes only the very ones that it gave the supervisor.
 */
#pragma once

#include "lib/base/text.h"
#include "lib/wire/address.h"

/* What tells one `struct shared` from any other. */
struct shared_identity {
	struct file_identity {
		uint64_t device, inode;
		int64_t born;
	} files[SHARED_MAX_FDS];
	unsigned char data[SHARED_DATA_SIZE];
};

struct short_text shared_record_path(const struct address *address);

/* Before a supervisor is started, with the sandbox's lock held: it has been given nothing. */
MUST_CHECK int shared_record_begin(const struct address *address, struct error *err);

/* Fails unless this is what root gave the supervisor. Fills in `identity`. */
MUST_CHECK int shared_record_check(const struct address *address, const struct shared *shared,
				   struct shared_identity *identity, struct error *err);

/*
 * Before the supervisor is given `shared`, with the sandbox's lock held. What it `held` until now
 * stays valid too, since the login may be killed before the supervisor has the new one.
 */
MUST_CHECK int shared_record_write(const struct address *address, const struct shared *shared,
				   const struct shared_identity *held, struct error *err);

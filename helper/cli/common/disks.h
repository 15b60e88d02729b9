/* The mounted file systems, and the user quotas that the kernel keeps on them. */
#pragma once

#include "lib/base/text.h"

struct disk {
	char *point, *source, *type;
	bool read_only;
	bool remote;	   /* a look beneath it may mount something, or wait for a server */
	bool has_shares;   /* it is an automounter's folder, with a share under each name */
	bool takes_quotas; /* it is local, and the kernel can keep user quotas on its type */
};

/* The mounts in order, as they were at the first call; a NULL `point` ends them. Or NULL. */
const struct disk *disks_list(void);

/*
 * The mount that an absolute path leads to, or the first remote one on the way: nothing beneath
 * that is looked at. The path need not exist. NULL if there is no list.
 */
const struct disk *disk_of(const char *path);

/* Whether it lacks the room for a few small files, not counting root's reserve. */
bool disk_is_full(const char *path);

struct quota_amount {
	int64_t used, soft, hard; /* a limit of 0 is none */
	int64_t grace_ends;	  /* a Unix time while the use is past the soft limit; or 0 */
};

struct quota {
	dev_t device;
	bool enforced;
	bool known; /* the amounts: the use is counted, and the caller is the account or root */
	struct quota_amount bytes, files;
};

/* All false if the file system keeps no quotas. */
struct quota disk_quota(const struct disk *disk, uid_t uid);

/* The mounted file systems, and the user quotas that the kernel keeps on them. */
#pragma once

#include <limits.h>

#include "lib/base/error.h"

struct disk {
	char *point, *source, *type;
	bool read_only;
};

struct disks {
	struct disk *items; /* in the order in which they were mounted */
	size_t count;
};

MUST_CHECK int disks_read(struct disks *disks, struct error *err);
void disks_free(struct disks *disks);
#define AUTO_DISKS __attribute__((cleanup(disks_free)))

/*
 * The mount that holds a path, which need not exist, or NULL. `real` gets the path without its
 * links. Those are followed on local file systems only, so that it starts no automount and waits
 * for no server.
 */
const struct disk *disks_find(const struct disks *disks, const char *path, char real[PATH_MAX]);

/* Whether it is of a type on which this kernel can keep user quotas. */
bool disk_takes_quotas(const struct disk *disk);

struct quota_amount {
	int64_t used, soft, hard; /* a limit of 0 is none */
	int64_t grace_ends;	  /* a Unix time while the use is past the soft limit; or 0 */
};

struct quota {
	dev_t device;
	bool enforced, by_project;
	bool known; /* the amounts: the use is counted, and the caller is the account or root */
	struct quota_amount bytes, files;
};

/* All false if the file system keeps no quotas. */
struct quota disk_quota(const struct disk *disk, uid_t uid);

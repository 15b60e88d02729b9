/* The record of what the file rules allow. Mounts and links to be made are listed alike. */
#pragma once

#include <sys/types.h>

#include "lib/spec/settings.h"

/* A setting, and for a list the index of one of its items. */
struct cause {
	enum setting_id setting;
	size_t item;
};

struct grant {
	char *path;  /* canonical */
	char *named; /* the path that led there, if that has a link on its way */
	uint64_t rights;
	struct cause cause;
	bool folder;
	bool writable; /* needs a writable mount */
	bool own;      /* the sandbox's own folder stands in the place of the host's */
	/* An own folder that is yet to be mounted: its name in the shared folder, its mode and
	 * group. */
	const char *in_shared_folder;
	mode_t mode;
	gid_t group;
	const struct allow_path *server; /* `path` is the place for its sockets; or NULL */
	int fd, mount;			 /* or -1 */
};

struct grants {
	struct grant *items;
	size_t count;
};

/* Returns the new grant, which moves with the next one; or NULL with errno set. */
struct grant *grants_add_path(struct grants *grants, const char *path);

/* Adds a bind mount of the file, which is to be put at `path`. -1 with errno set on failure. */
MUST_CHECK int grants_add_mount(struct grants *grants, const char *path, int fd,
				unsigned int attributes);

/* Adds a symbolic link, with its target in `named`. -1 with errno set on failure. */
MUST_CHECK int grants_add_link(struct grants *grants, const char *path, const char *target);

/* The rights of all the grants that hold a canonical path. */
uint64_t grants_rights_at(const struct grants *grants, const char *path);
bool grants_hold(const struct grants *grants, const char *path);

/* Each folder is then followed directly by all that lies beneath it. */
void grants_sort(struct grants *grants);
void grants_free(struct grants *grants);

#define AUTO_GRANTS __attribute__((cleanup(grants_free)))

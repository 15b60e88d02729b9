/*
 * Mounting by descriptor, so that no path is looked up twice. A mount starts out detached, and
 * vanishes with its descriptor unless it is attached. On failure each returns -1 with errno set.
 */
#pragma once

#include <sys/mount.h>

#include "lib/base/util.h"

/* glibc has the new mount interface from 2.36, and until then no clash with the kernel's header. */
#ifndef FSOPEN_CLOEXEC
#include <linux/mount.h>
#endif

#define MOUNT_INERT (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define MOUNT_SEALED (MOUNT_INERT | MOUNT_ATTR_NOEXEC | MOUNT_ATTR_RDONLY)

/* Options are pairs of key and value; a flag's value is NULL. */
#define MOUNT_OPTIONS(...) ((const char *const[]){ __VA_ARGS__, NULL })

int mount_new(const char *type, const char *const *options, unsigned int attributes);
MUST_CHECK int mount_reconfigure(int mount, const char *const *options);

/* A bind mount of `path` ("" for dir itself) and of all that is mounted beneath it. */
int mount_clone(int dir, const char *path);

/* Whether that has failed because the host has removed or unmounted the file since it was opened.
 */
static inline bool mount_source_is_gone(int errnum)
{
	return errnum == ENOENT || errnum == EINVAL;
}

/* A bind mount with those MOUNT_ATTR_ flags. */
int mount_clone_as(int dir, const char *path, unsigned int attributes);

/* Makes such a bind mount of `file`, and attaches it as mount_attach() does. */
MUST_CHECK int mount_bind(int file, unsigned int attributes, int dir, const char *path);

/* Sets MOUNT_ATTR_ flags on a mount and on all beneath it. */
MUST_CHECK int mount_restrict(int dir, const char *path, unsigned int attributes);

/* Makes a mount and all beneath it MS_SHARED, MS_SLAVE or MS_PRIVATE. */
MUST_CHECK int mount_propagate(int mount, unsigned int type);

/* Puts the mount on top of `path` ("" for dir itself). A link at its end is not followed. */
MUST_CHECK int mount_attach(int mount, int dir, const char *path);

/*
 * The same, in the stead of what is mounted there, so that df and findmnt show the place once.
 * In a user namespace the host's mounts cannot be taken away, and stay beneath it.
 */
MUST_CHECK int mount_replace(int mount, int dir, const char *path);

/* Unmounts all that a mount on / covers. A host whose root is its initial RAM disk keeps it. */
MUST_CHECK int mount_drop_beneath(int root);

/* Whether the file is the top of a mount. */
bool mount_is_top(int fd);

/* Moves the caller to a mount namespace that receives the host's mounts and gives none back. */
MUST_CHECK int mount_unshare(void);

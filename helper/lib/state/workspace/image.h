/* A file that holds an ext4 file system, which is what gives max_disk a true ENOSPC. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"

#define IMAGE_BLOCK 4096

/* What this host lacks for images, or NULL. */
const char *image_lack(void);

/* The size of a file whose file system has room for `cap` bytes of changes. */
int64_t image_size_for(int64_t cap);

MUST_CHECK int image_create(int folder, const char *name, int64_t cap, struct error *err);

/* Whether a loop device has the file, after waiting up to `timeout` for it to let go. */
bool image_in_use(int folder, const char *name, int64_t timeout);

/*
 * A detached mount. If the image is mounted already, this is another mount of the same live file
 * system. The caller holds the workspace's lock.
 */
int image_mount(int folder, const char *name, struct error *err);

/*
 * Leaves exactly cap - used bytes free, if there is that much, by filling the rest. Returns the
 * blocks that would be free if nothing were used, or -1.
 */
int64_t image_fit(int mount, int64_t cap, int64_t used, struct error *err);

/*
 * Mounting an overlay takes three files for a moment. If the user has left none free, this gives up
 * the image's own and returns true; image_fit() makes them again.
 */
bool image_lend_files(int mount);
bool image_is_crowded(int mount);
bool image_is_fitted(int mount);

/* The free blocks now, or -1. An image that is not in use is not mounted for this. */
int64_t image_free_blocks(int folder, const char *name, struct error *err);

/*
 * Opens the loop device that shows a file which is open for reading only, and which all who ask for
 * that file share. -1 with errno set on failure.
 */
int image_share(int image, struct short_text *path);

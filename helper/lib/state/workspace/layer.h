/* The storage for a workspace's changes: a plain folder, or with max_disk an image. */
#pragma once

#include "lib/state/workspace/record.h"
#include "lib/state/workspace/tree.h"

/* At the top of a tree that is being copied into, the entry that is not whole yet. */
#define LAYER_DRAFT ".sandlock-unfinished-copy"

struct layer {
	int fd;	      /* the folder that holds upper/ and work/ */
	bool mount;   /* fd is a detached mount */
	bool lagging; /* it is in use, and so cannot grow to the cap yet */
};

static inline void layer_close(struct layer *layer)
{
	fd_close(&layer->fd);
}

#define AUTO_LAYER __attribute__((cleanup(layer_close)))

/* Opens what is stored in the locked folder. fd stays -1 if nothing is. */
MUST_CHECK int layer_open(struct layer *layer, int folder, struct error *err);

/* False until the folder has had a first layer. */
bool layer_exists(int folder);

/* The bytes that the changes take. */
int64_t layer_used(const struct layer *layer);

/*
 * As layer_open(), after making it or adapting it to max_disk (SETTING_OFF for none). With
 * `in_use`, an overlay stands on it, so it cannot be replaced.
 */
MUST_CHECK int layer_provide(struct layer *layer, struct workspace *workspace, int folder,
			     int64_t max_disk, bool in_use, struct error *err);

/*
 * Before an export: returns what to keep as workspace->exported if that succeeds, or -1. Any later
 * change shows as a difference from it.
 */
int64_t layer_checkpoint(const struct workspace *workspace, struct error *err);

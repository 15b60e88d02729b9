/* The parts of `root`. */
#pragma once

#include "launch/builder/builder.h"

/* root_image.c: a folder's descriptor; or, with *detached set, a mount of the file. */
int root_image_open(const struct spec *spec, bool *detached, struct error *err);
/* Fails unless only root can write that file. `path` is for the message. */
MUST_CHECK int root_image_judge(const struct stat *status, const char *path, struct error *err);

/* What lies over the image: places to mount on, and the files that come from the host. */
struct root_layer {
	struct builder *b;
	int image;
	bool detached;
	int scratch, files;    /* a tmpfs, and the layer's folder in it */
	size_t prefix;	       /* the length of the image's own path */
	struct grants carried; /* mounts of the host, with their places in the image */
};

/* root_layer.c. Each returns -1 with errno set. */
MUST_CHECK int layer_make_place(struct root_layer *layer, const char *path, bool folder,
				char real[PATH_MAX]);
/* Returns a new file, open for writing, that stands in the place of the image's. */
int layer_create(struct root_layer *layer, const char *path, mode_t mode);
MUST_CHECK int layer_link(struct root_layer *layer, const char *path, const char *target);
bool layer_image_has(const struct root_layer *layer, const char *path);
/* Shows the host's `source` at `path`. One that the account cannot reach is passed over. */
MUST_CHECK int layer_carry(struct root_layer *layer, const char *source, const char *path,
			   bool writable);

/* root_accounts.c and root_programs.c */
MUST_CHECK int root_add_accounts(struct root_layer *layer);
MUST_CHECK int root_add_programs(struct root_layer *layer);

/* Shared by the files that mount the smaller machine. */
#pragma once

#include "launch/builder/builder.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"

/* The store's folder of the virtual files from VIEW_FILE_COUNT on, and the path of one. */
#define MACHINE_FIGURES "figures"
struct short_text machine_figure(enum view_file file);

/* Mounts a file or folder of the store at the path, if the host has that. */
MUST_CHECK int machine_show(struct builder *b, const char *name, const char *path);

/* machine_limit.c: as machine_show_own_limit(), but for the sandbox's cgroup. */
MUST_CHECK int machine_show_work_limit(const struct spec *spec, const struct welcome *welcome,
				       struct walls *walls, struct ticket *ticket,
				       struct error *err);

/* The steps that make a login's Landlock rules. */
#pragma once

#include "launch/builder/builder.h"

/* ruleset.c */
MUST_CHECK int ruleset_create(struct builder *b);
MUST_CHECK int ruleset_handle_files(struct builder *b);

/* file_rule.c. ruleset_allow() records no grant, and returns -1 with errno set. */
MUST_CHECK int ruleset_allow(struct builder *b, int fd, uint64_t rights);
MUST_CHECK int files_allow_open(struct builder *b, int fd, const char *path, uint64_t rights);
/* For paths that we chose and that a host may well lack: a missing one is passed over. */
MUST_CHECK int files_allow_if_present(struct builder *b, const char *path, uint64_t rights);
/* An empty folder of the sandbox's own, which the tree puts in the place of the host's. */
MUST_CHECK int files_give_own(struct builder *b, const char *path, const char *name, mode_t mode);
/* Whether a canonical path is a GPU's node, for which a rule on / or /dev lacks these rights. */
bool gpu_is_guarded(const struct builder *b, const char *path);
#define GPU_OPENING_RIGHTS ((uint64_t)(FS_READ_FILE | FS_WRITE_FILE | FS_IOCTL_DEV))

/* files.c, and its steps in files_base.c, files_full.c, files_named.c and files_command.c. */
MUST_CHECK int files_allow(struct builder *b);
MUST_CHECK int files_allow_base(struct builder *b);
MUST_CHECK int files_allow_ways(struct builder *b);
MUST_CHECK int files_allow_full(struct builder *b);
MUST_CHECK int files_allow_named(struct builder *b);
MUST_CHECK int files_allow_proc(struct builder *b);
MUST_CHECK int files_allow_command(struct builder *b);
/* Sets b->command. Call it before a user namespace hides who owns the file. */
void files_find_command(struct builder *b);

/* gpu.c */
MUST_CHECK int gpu_allow(struct builder *b);

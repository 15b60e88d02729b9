/* The steps that make a login's Landlock rules. */
#pragma once

#include "launch/builder/builder.h"

/* ruleset.c. ruleset_allow() returns -1 with errno set. */
MUST_CHECK int ruleset_create(struct builder *b);
MUST_CHECK int ruleset_allow(struct builder *b, int fd, uint64_t rights);

/* files.c, files_base.c and files_command.c: the file rules. */
MUST_CHECK int files_allow(struct builder *b);
MUST_CHECK int files_allow_base(struct builder *b);
MUST_CHECK int files_allow_proc(struct builder *b);
MUST_CHECK int files_allow_command(struct builder *b);
/* The canonical path of the program that execvp() would run, to be freed; or NULL. */
char *files_find_program(const char *name);
/* For paths that we chose and that a host may well lack: a missing one is passed over. */
MUST_CHECK int files_allow_if_present(struct builder *b, const char *path, uint64_t rights);

/* gpu.c */
bool gpu_is_node(const char *name); /* of a name in /dev */
bool gpu_is_restricted(const struct builder *b);
MUST_CHECK int gpu_allow(struct builder *b);

/* The steps that make a login's namespaces and mounts. */
#pragma once

#include "launch/builder/builder.h"

/* namespaces.c: succeeds also where the host allows none, and leaves the reason in no_mounts. */
MUST_CHECK int namespaces_enter(struct builder *b);

/*
 * store.c: a folder that lives as long as the sandbox, for the mounts that its logins share.
 * store_open() sets b->store. The other two return -1 with errno set.
 */
MUST_CHECK int store_open(struct builder *b);
MUST_CHECK int store_keep(struct builder *b, int mount, const char *name);
int store_clone(struct builder *b, const char *path);
bool store_holds(const struct builder *b, const char *name);

/* The mounts, a file for each. */
MUST_CHECK int network_isolate(struct builder *b);
MUST_CHECK int processes_hide(struct builder *b);
bool machine_is_smaller(const struct builder *b);
MUST_CHECK int machine_plan(struct builder *b);
MUST_CHECK int machine_shrink(struct builder *b);
MUST_CHECK int account_tools_cover(struct builder *b);
MUST_CHECK int workdir_mount(struct builder *b);
MUST_CHECK int tmp_make_private(struct builder *b);
MUST_CHECK int denied_close(struct builder *b);

/* readonly.c */
MUST_CHECK int readonly_spare(struct builder *b, int fd);
MUST_CHECK int readonly_apply(struct builder *b);

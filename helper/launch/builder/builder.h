/*
 * The steps of building the walls. They run in a child of the caller, which may change its
 * namespaces and its rights freely, in the order that walls.c gives. Each does nothing unless a
 * setting needs it.
 */
#pragma once

#include <sys/stat.h>

#include "lib/base/landlock.h"
#include "lib/base/rights.h"
#include "lib/protocol/shared.h"

/* A path that stays writable when the rest is made read-only. */
struct writable {
	char *path;
	int fd, mount;
};

struct builder {
	const struct spec *spec;
	struct walls *walls;
	struct ticket *ticket;
	struct error *err;
	struct rights user;
	struct shared_state state;
	char *command; /* the canonical path of `run`'s program, or NULL */

	/* Why there is no mount namespace; empty if there is one, or if none was needed. */
	char no_mounts[256];
	struct view_cpus cpus; /* what this login is to see */
	int store;	       /* the root of the store, or -1 */
	bool has_workdir, has_private_tmp;
	struct writable *writable;
	size_t writable_count;

	int abi; /* of Landlock */
	struct landlock_handled handled;
	/* If set, a rule on either folder must not open the GPU nodes beneath it. */
	bool guard_gpus;
	struct stat root, dev;
};

static inline bool builder_given(const struct builder *b, enum setting_id id)
{
	return spec_value(b->spec, id)->given;
}

static inline bool builder_has_allow_list(const struct builder *b)
{
	return builder_given(b, SET_FS_READABLE) || builder_given(b, SET_FS_WRITABLE);
}

static inline bool builder_has_mounts(const struct builder *b)
{
	return b->ticket->fds[TICKET_MOUNT_NS] >= 0;
}

static inline int builder_cannot(struct builder *b, enum setting_id id, const char *lack)
{
	return ticket_cannot_enforce(b->ticket, b->spec, id, lack, b->err);
}

/* walls.c. With no path to look up and nothing to mount, ruleset_create() alone does it all. */
bool walls_need_child(const struct builder *b);
/* Settles walls->plan, and no later step changes that. */
MUST_CHECK int walls_plan(struct builder *b);
/* `cwd` is the working directory of a run, or NULL. */
MUST_CHECK int walls_raise(struct builder *b, const char *cwd);
/* A home may be closed to root, and no rule should reach where the account cannot. */
MUST_CHECK int builder_as_user(struct builder *b);
MUST_CHECK int builder_as_self(struct builder *b);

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
MUST_CHECK int workdir_mount(struct builder *b);
MUST_CHECK int tmp_make_private(struct builder *b);
MUST_CHECK int denied_close(struct builder *b);

/* readonly.c */
MUST_CHECK int readonly_spare(struct builder *b, int fd);
MUST_CHECK int readonly_apply(struct builder *b);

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

/* The steps that make a login's namespaces and mounts. */
#pragma once

#include "launch/builder/builder.h"
#include "lib/base/text.h"
#include "lib/wire/protocol.h"

/* namespaces.c: succeeds also where the host allows none, and leaves the reason in no_mounts. */
MUST_CHECK int namespaces_enter(struct builder *b);

/*
 * shared_folder.c: a folder that lives as long as the sandbox, for the mounts that its logins
 * share. shared_folder_open() sets b->shared_folder. The next three return -1 with errno set.
 */
MUST_CHECK int shared_folder_open(struct builder *b);
MUST_CHECK int shared_folder_keep(struct builder *b, int mount, const char *name);
int shared_folder_clone(struct builder *b, const char *path);
/* Mounts a file or folder from the shared folder on `place`, read-only. */
MUST_CHECK int shared_folder_show(struct builder *b, const char *path, int place);
bool shared_folder_holds(const struct builder *b, const char *name);

/* ipc.c: ipc_isolate() succeeds also where the host allows no namespace. */
bool ipc_is_wanted(const struct builder *b);
bool ipc_wants_mounts(const struct builder *b);
MUST_CHECK int ipc_isolate(struct builder *b, bool switched_off);

/*
 * containers.c: containers_plan() comes before anything covers a part of /proc or /sys. The root
 * must be mounted straight after containers_underlay(); containers_copy_root() does both.
 */
MUST_CHECK int containers_plan(struct builder *b);
MUST_CHECK int containers_keep_covers(struct builder *b, const struct grant *grant);
MUST_CHECK int containers_hide_subordinate_ids(struct builder *b);
MUST_CHECK int containers_underlay(struct builder *b);
MUST_CHECK int containers_copy_root(struct builder *b);
/* Closes the sockets that Landlock would have closed. It runs with the account's rights. */
MUST_CHECK int containers_cover_sockets(struct builder *b);

/* The mounts, a file for each. */
MUST_CHECK int network_isolate(struct builder *b);
bool lookups_want_mounts(const struct builder *b);
/* After network_isolate(). It may set b->walls->hosts. */
MUST_CHECK int lookups_confine(struct builder *b);
/* It succeeds also where the host allows no PID namespace. It may return in a new process. */
MUST_CHECK int processes_isolate(struct builder *b);
/* Returns in a child that is in the namespace. The caller waits, and exits as that child does. */
MUST_CHECK int processes_enter(int namespace);
MUST_CHECK int processes_hide(struct builder *b);
bool machine_is_smaller(const struct builder *b);
/* Whether /sys/devices/system/cpu stays the host's. */
bool machine_keeps_real_cpus(const struct builder *b);
MUST_CHECK int machine_plan(struct builder *b);
MUST_CHECK int machine_shrink(struct builder *b);
MUST_CHECK int machine_show_devices(struct builder *b);
MUST_CHECK int machine_show_own_limit(struct builder *b);
MUST_CHECK int account_tools_cover(struct builder *b);
bool mail_wants_mounts(const struct builder *b);
MUST_CHECK int mail_seal(struct builder *b);
MUST_CHECK int terminals_plan(struct builder *b);
MUST_CHECK int terminals_limit(struct builder *b);
/* Gives the ticket what enter_terminal() needs. The mounts have to be final. */
MUST_CHECK int terminals_hand_over(struct builder *b);
MUST_CHECK int workdir_mount(struct builder *b);
/* The first makes the file systems, and the second puts them in place. */
MUST_CHECK int tmp_provide(struct builder *b);
MUST_CHECK int tmp_make_private(struct builder *b, const char *cwd);
MUST_CHECK int ipc_mount_queues(struct builder *b);
MUST_CHECK int denied_close(struct builder *b, bool warn);
MUST_CHECK int denied_close_one(struct builder *b, const char *path);
/* Mounts a cover on an open file or folder. -1 with errno set on failure. */
MUST_CHECK int denied_cover(int target);
/* The first is called among the host's mounts, and the second among the sandbox's. */
MUST_CHECK int binds_collect(struct builder *b);
MUST_CHECK int binds_attach(struct builder *b);
/* One of them, with the account's rights. If `place` is -1, errno says why. */
MUST_CHECK int binds_attach_at(struct builder *b, const struct grant *bind, int place);
MUST_CHECK int root_enter(struct builder *b);
MUST_CHECK int root_check_shell(struct builder *b);

/* These follow the grants, and so come after the file rules. */
bool render_nodes_want_mounts(const struct builder *b);
MUST_CHECK int render_nodes_hide(struct builder *b);
MUST_CHECK int noexec_apply(struct builder *b);
/* The MOUNT_ATTR_ flags for each mount that stays writable. */
unsigned int noexec_flags(const struct builder *b);
/* The folder of installed software that holds a canonical path, or NULL. */
const char *noexec_software_folder(const char *path);
MUST_CHECK int tree_build(struct builder *b, const char *cwd);
MUST_CHECK int kernel_settings_protect(struct builder *b);
MUST_CHECK int denied_fix_ways(struct builder *b);
/* The first comes before namespaces_enter(), and the second after every mount. */
MUST_CHECK int shares_note_host(struct builder *b);
MUST_CHECK int shares_hold(struct builder *b);
/* Returns a mount that is not attached. The grants are sorted. */
int skeleton_create(struct builder *b, const char *cwd);

/*
 * points.c: opens `path` beneath top, which the account may be changing meanwhile. It makes what
 * is missing: folders of mode `way`, and at the end a file of the type and mode in `end`.
 */
int mount_point_make(int top, const char *path, mode_t way, mode_t end);

/* Makes an entry of a list in `folder`: the same link, or an empty folder or file of mode 0. */
MUST_CHECK int mount_point_imitate(int folder, const struct grant *entry);

/* An empty tmpfs of mode 755, to be filled with such places. It is not attached. */
int mount_point_folder(void);

/* machine.c: where in the shared folder the files from VIEW_FILE_COUNT on lie; and one's path. */
#define MACHINE_FIGURES "figures"
struct short_text machine_figure(enum view_file file);

/* Mounts a file or folder from the shared folder at the path, if the host has that. */
MUST_CHECK int machine_show(struct builder *b, const char *name, const char *path);

/* machine_limit.c: as machine_show_own_limit(), but for the sandbox's cgroup. */
MUST_CHECK int machine_show_work_limit(const struct spec *spec, const struct welcome *welcome,
				       struct walls *walls, struct ticket *ticket,
				       struct error *err);

/* removable.c: notes the host's devices, and later sees to it that their unmounting frees them. */
MUST_CHECK int removable_note(struct builder *b);
MUST_CHECK int removable_let_go(struct builder *b);

/* For root: changing the kernel's limits that follow from a running sandbox's max_memory. */
/* ipc.c: the caller is back in its own IPC namespace afterwards. `cap` may be SETTING_OFF. */
MUST_CHECK int ipc_refit(int namespace, int64_t cap, struct error *err);

/* tmp.c: a /dev/shm that holds more than the new size keeps the old one. */
MUST_CHECK int tmp_refit_shm(int mount, int64_t cap, struct error *err);

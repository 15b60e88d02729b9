/*
 * The steps of building the walls. They run in a child of the caller, which may change its
 * namespaces and its rights freely, in the order that walls_order.c gives. Each does nothing unless
 * a setting needs it.
 */
#pragma once

#include <sys/stat.h>

#include "launch/builder/grants.h"
#include "launch/builder/walls.h"
#include "lib/base/landlock.h"
#include "lib/base/mount_table.h"
#include "lib/base/rights.h"
#include "lib/sandbox/shared.h"
#include "lib/spec/allow.h"

#define NVIDIA_DIR "/proc/driver/nvidia/gpus"
/* In the shared folder: NAME/NAME is the place for the host's /run/NAME. */
#define SERVERS_FOLDER "servers"
#define MQUEUE_DIR "/dev/mqueue"
/* The sockets of two daemons that look up host names. */
#define NSCD_DIR "/run/nscd"
#define RESOLVED_DIR "/run/systemd/resolve"

struct builder {
	const struct spec *spec;
	struct walls *walls;
	struct ticket *ticket;
	struct error *err;
	struct rights user;
	bool foreign_command; /* it belongs to an account other than root */
	char *command;	      /* the canonical path of `run`'s program, or NULL */

	bool has_mounts;       /* the login has a mount namespace of its own */
	char no_mounts[256];   /* why it has none, if it needs one */
	struct view_cpus cpus; /* what this login is to see */
	int shared_folder;     /* the root of the shared folder, or -1 */
	int proc;	       /* a /proc for the run's PID namespace, or -1 */
	FILE *host_table;      /* the host's mountinfo, and its root folder: see shares.c */
	struct mount_table host_mounts; /* as this namespace first had them */
	bool has_removable; /* the host may unmount some that the walls would keep in use */
	int host_root;
	bool has_workdir, has_private_tmp;
	bool keeps_host_shm;	      /* in spite of max_memory */
	struct grants closed_daemons; /* their folders are covered, like those of fs_denied */
	bool has_queues;	      /* POSIX message queues may be used */
	struct grants grants;	      /* complete only with has_mounts */
	struct grants binds;	      /* each has its place inside, and a mount to put there */
	struct grants beneath;	      /* for containers: mounts that go beneath the root */
	FILE *sockets;		      /* for containers: the host's /proc/net/unix, or NULL */
	char *shell;		      /* of a login under `root` */
	struct cause cause;	      /* of the rules that are being made */

	struct landlock_handled handled;
	/* If set, a rule on either folder must not open the GPU nodes beneath it. */
	bool guard_gpus;
	struct stat root, dev;
	bool hosts_terminals; /* the rules being made are for the host's terminals */
};

static inline struct builder builder_init(const struct spec *spec, struct walls *walls,
					  struct ticket *ticket, struct error *err)
{
	return (struct builder){
		spec,	   walls, ticket, err, account_rights(&spec->account), .shared_folder = -1,
		.proc = -1
	};
}

static inline bool builder_given(const struct builder *b, enum setting_id id)
{
	return spec_value(b->spec, id)->given;
}

/* The file rules are then only recorded, and the mounts that follow from them hold alone. */
static inline bool builder_opens_containers(const struct builder *b)
{
	return b->walls->plan.containers;
}

/* Whether some GPUs are closed, by gpu_devices or by an allow-list. */
bool builder_restricts_gpus(const struct builder *b);

/* Whether the policy keeps a login from every terminal of the host but its own. */
static inline bool builder_isolates_terminal(const struct builder *b)
{
	return b->spec->kind == SPEC_LOGIN && spec_has_allow_list(b->spec) &&
	       spec_number(b->spec, SET_NETWORK) == NETWORK_NONE &&
	       spec_limited(b->spec, SET_MAX_TERMINALS) && spec_number(b->spec, SET_NO_NEW_PRIVS);
}

/* The size of the sandbox's own devpts, or 0 if it uses the host's. */
int64_t builder_own_terminals(const struct builder *b);

static inline bool builder_has_root(const struct builder *b)
{
	return b->has_mounts && spec_value(b->spec, SET_ROOT)->text;
}

/* Whether root runs the command as another account. */
static inline bool builder_is_for_another(const struct builder *b)
{
	return b->spec->kind == SPEC_RUN && b->user.uid != getuid();
}

/* Whether the run is to share no processes, IPC or counts with the account's other runs. */
static inline bool builder_keeps_apart(const struct builder *b)
{
	return spec_is_graded(b->spec) && !b->walls->name && !b->walls->nested;
}

/* max_memory brings a /dev/shm whose files it counts. A graded run gets the same without a cap. */
static inline bool builder_wants_shm(const struct builder *b)
{
	return spec_limited(b->spec, SET_MAX_MEMORY) || builder_keeps_apart(b);
}

/* The setting that gives the sandbox a /dev/shm of its own; SET_COUNT if it has the host's. */
static inline enum setting_id builder_shm_setting(const struct builder *b)
{
	if (!b->has_mounts || spec_allows(b->spec, ALLOW_HOST_IPC))
		return SET_COUNT;
	if (spec_limited(b->spec, SET_PRIVATE_TMP))
		return SET_PRIVATE_TMP;
	return builder_wants_shm(b) && !b->keeps_host_shm ? SET_MAX_MEMORY : SET_COUNT;
}

/* Call it before anything changes the working directory. */
void builder_choose_shm(struct builder *b);

/* Whether the login gets a mount tree that holds only what the allow-list has. */
static inline bool builder_has_tree(const struct builder *b)
{
	return b->has_mounts && spec_has_allow_list(b->spec) && b->handled.files;
}

/* Whether the tree is needed, once the grants are known: not if they let all of / be written. */
static inline bool builder_limits_writing(const struct builder *b)
{
	return builder_has_tree(b) && !(grants_rights_at(&b->grants, "/") & FS_WRITE_FILE);
}

/* A right to list / would list every folder, so it is given only where a tree hides the rest. */
static inline bool builder_lists_root(const struct builder *b)
{
	return builder_has_tree(b) &&
	       (spec_number(b->spec, SET_FS_BASE) == FS_BASE_FULL || builder_opens_containers(b));
}

static inline int builder_cannot(struct builder *b, enum setting_id id, const char *lack)
{
	return ticket_cannot_enforce(b->ticket, b->spec, id, lack, b->err);
}

/* A home may be closed to root, and no rule should reach where the account cannot. */
MUST_CHECK int builder_as_user(struct builder *b);
MUST_CHECK int builder_as_self(struct builder *b);

/* lookup_path() as the account. A failed lookup is no error: *fd is -1, with errno set. */
MUST_CHECK int builder_look_up(struct builder *b, const char *path, int *fd);

/* mount_replace(), also where only the account can reach the place, as in a home on NFS. */
MUST_CHECK int builder_replace(struct builder *b, int mount, int dir, const char *path);

/* Gives the supervisor a descriptor to look at, unless it has it. -1 with errno set on failure. */
MUST_CHECK int builder_show_supervisor(struct builder *b, enum shared_fd which, int mount);

/* walls_order.c: the order in which the walls are built. */

/* With no path to look up and nothing to mount, ruleset_create() alone does it all. */
bool walls_need_child(const struct builder *b);
/* Settles walls->plan, and no later step changes that. */
MUST_CHECK int walls_plan(struct builder *b);
/* `cwd` is the working directory of a run, or NULL. */
MUST_CHECK int walls_raise(struct builder *b, const char *cwd);

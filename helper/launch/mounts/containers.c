/*
 * allow = ["containers"]: what lies beneath the login's root. No path leads there, but the kernel
 * copies it into each mount namespace that the account makes, and lets nobody take it out.
 *
 * A container may mount /proc or /sys only if its namespace has one with nothing covered, so such
 * a pair goes there. The covers of fs_denied and the mail seals are there too: the kernel refuses
 * to rename or remove a mount point only in a namespace that has the mount.
 */
#include "launch/builder/containers.h"
#include "launch/mounts/mounts.h"
#include "lib/base/array.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"
#include "lib/base/timeout.h"

#define MOST_SOCKETS 256
#define PATIENCE (500 * MSEC)
#define NO_IDS "subordinate-ids"

static const char *const whole[] = { "/proc", "/sys" };

int containers_plan(struct builder *b)
{
	char lack[sizeof(b->no_mounts) + 64];
	const char *obstacle;

	if (!spec_allows(b->spec, ALLOW_CONTAINERS) || b->walls->nested)
		return 0;
	if (!b->has_mounts) {
		text_format(lack, sizeof(lack), "containers cannot be opened: %s", b->no_mounts);
		return builder_cannot(b, SET_ALLOW, lack);
	}
	if ((obstacle = containers_obstacle(b->spec)))
		return builder_cannot(b, SET_ALLOW, obstacle);
	if (b->walls->ipc_uncounted)
		return builder_cannot(b, SET_ALLOW,
				      "containers cannot be opened in a sandbox from before an "
				      "upgrade; `sandlock stop` ends it");
	/* Only Landlock would keep mq_open() from the host's queues. */
	if (b->ticket->fds[TICKET_IPC_NS] < 0 && ipc_is_wanted(b))
		return builder_cannot(b, SET_ALLOW,
				      "containers cannot be opened without an IPC namespace");
	b->walls->plan.containers = true;
	for (size_t i = 0; i < ARRAY_SIZE(whole); i++) {
		AUTO_CLOSE int top = open(whole[i], O_PATH | O_CLOEXEC);

		if (top < 0 ? errno != ENOENT : grants_add_mount(&b->beneath, whole[i], top, 0) < 0)
			return fail_errno(b->err, "containers: cannot copy %s", whole[i]);
	}
	/* It lists the sockets of the network namespace in which it was opened. */
	if (spec_has_allow_list(b->spec) && landlock_offered().files & FS_RESOLVE_UNIX &&
	    !(b->sockets = fopen("/proc/net/unix", "re")))
		return fail_errno(b->err, "containers: cannot list the host's sockets");
	return 0;
}

/* Any account can have put a path into the list, and the grants can judge only a canonical one. */
static bool needs_cover(const struct builder *b, const char *path)
{
	return !strstr(path, "/../") && !strstr(path, "/./") && !strstr(path, "//") &&
	       grants_hold(&b->grants, path) &&
	       !(grants_rights_at(&b->grants, path) & FS_RESOLVE_UNIX);
}

static bool look_at_all(const void *context)
{
	const struct string_set *paths = context;

	for (size_t i = 0; i < paths->count; i++)
		fd_close(&(int){
			path_open(AT_FDCWD, paths->items[i], O_PATH, RESOLVE_NO_SYMLINKS) });
	return true;
}

/* Whether a path leads to a file server that does not answer. */
static bool has_stuck_path(const struct string_set *paths)
{
	for (size_t i = 0; i < paths->count; i++) {
		AUTO_CLOSE int fd = path_open_cached(AT_FDCWD, paths->items[i]);

		if (fd < 0 && errno == EAGAIN)
			return child_ask(look_at_all, paths,
					 clock_now() + timeout_under_load(PATIENCE)) < 0;
	}
	return false;
}

/* Returns 1 if it has covered one. */
static int cover_socket(struct builder *b, const char *path, bool only_cached)
{
	AUTO_CLOSE int socket = only_cached
					? path_open_cached(AT_FDCWD, path)
					: path_open(AT_FDCWD, path, O_PATH, RESOLVE_NO_SYMLINKS);
	struct stat status;

	if (socket < 0 || path_status(socket, "", &status) < 0 || !S_ISSOCK(status.st_mode))
		return 0;
	if (denied_cover(socket) < 0 && errno != ENOENT)
		return fail_errno(b->err, "containers: cannot close a socket in a readable folder");
	return 1;
}

int containers_cover_sockets(struct builder *b)
{
	AUTO_FCLOSE FILE *table = take_ptr(b->sockets);
	AUTO_STRING_SET struct string_set paths = { 0 };
	char line[256], *path;
	int covered = 0, one;
	bool stuck;

	while (table && fgets(line, sizeof(line), table)) {
		*strchrnul(line, '\n') = '\0';
		if ((path = strstr(line, " /")) && needs_cover(b, path + 1) &&
		    string_set_add(&paths, path + 1, b->err) < 0)
			return -1;
	}
	stuck = has_stuck_path(&paths);
	for (size_t i = 0; i < paths.count && covered < MOST_SOCKETS; i++) {
		if ((one = cover_socket(b, paths.items[i], stuck)) < 0)
			return -1;
		covered += one;
	}
	if (stuck || covered == MOST_SOCKETS)
		ticket_lack(b->ticket, setting_name(SET_ALLOW), LACK_HOST,
			    "containers: of the sockets in readable folders, only %d are closed%s",
			    covered, stuck ? ", as a file server does not answer" : "");
	return 0;
}

/* Nothing can be renamed on a read-only mount, so only the covers on these have to stay. */
int containers_keep_covers(struct builder *b, const struct grant *grant)
{
	if (!grant->folder || grant->rights != FS_EVERYTHING || grant->in_shared_folder)
		return 0;
	return grants_add_mount(&b->beneath, grant->path, grant->fd, 0);
}

/* newuidmap cannot work here, and Podman and Apptainer give up if the account has such ids. */
int containers_hide_subordinate_ids(struct builder *b)
{
	static const char *const lists[] = { "/etc/subuid", "/etc/subgid" };

	for (size_t i = 0; builder_opens_containers(b) && i < ARRAY_SIZE(lists); i++) {
		AUTO_CLOSE int list = path_open(AT_FDCWD, lists[i], O_PATH, RESOLVE_NO_SYMLINKS);

		if (list < 0 && (errno == ENOENT || errno == ELOOP))
			continue;
		if (shared_folder_open(b) < 0)
			return -1;
		if (list < 0 ||
		    (mknodat(b->shared_folder, NO_IDS, S_IFREG | 0444, 0) < 0 && errno != EEXIST) ||
		    shared_folder_show(b, NO_IDS, list) < 0)
			return fail_errno(b->err, "containers: cannot cover %s", lists[i]);
	}
	return 0;
}

int containers_underlay(struct builder *b)
{
	AUTO_CLOSE int layer = -1;

	if (!builder_opens_containers(b))
		return 0;
	layer = mount_point_folder();
	if (layer < 0 || mount_attach(layer, AT_FDCWD, "/") < 0)
		return fail_errno(b->err, "containers: cannot mount a layer beneath the root");
	for (size_t i = 0; i < b->beneath.count; i++) {
		const struct grant *copy = &b->beneath.items[i];
		char name[24];

		text_format(name, sizeof(name), "%zu", i);
		if (mkdirat(layer, name, 0) < 0 || mount_attach(copy->mount, layer, name) < 0)
			return fail_errno(b->err, "containers: cannot keep a copy of %s",
					  copy->path);
	}
	/* A container's start takes longer with each mount, and a host may have hundreds. */
	if (builder_limits_writing(b) && mount_drop_beneath(layer) < 0)
		return fail_errno(b->err, "containers: cannot let go of the host's mounts");
	return 0;
}

int containers_copy_root(struct builder *b)
{
	AUTO_CLOSE int root = -1;

	if (!builder_opens_containers(b))
		return 0;
	if ((root = mount_clone(AT_FDCWD, "/")) < 0)
		return fail_errno(b->err, "containers: cannot copy the mounts");
	if (containers_underlay(b) < 0)
		return -1;
	if (mount_attach(root, AT_FDCWD, "/") < 0 ||
	    setns(b->ticket->fds[TICKET_MOUNT_NS], CLONE_NEWNS) < 0)
		return fail_errno(b->err, "containers: cannot enter the copy of the mounts");
	return 0;
}

/* The paths that the names of `allow` add to an allow-list. */
#include "launch/landlock/rules.h"
#include "lib/base/array.h"
#include "lib/base/path.h"

#define SERVER_RIGHTS (FS_READ_FILE | FS_READ_DIR | FS_RESOLVE_UNIX)

static bool overlap(const char *one, const char *other)
{
	return path_within(one, other) || path_within(other, one);
}

/* What the policy says of the path, or of a part of it, rests on the host's entry as it is now. */
static bool can_follow(const struct builder *b, const char *path)
{
	const struct setting_value *denied = spec_value(b->spec, SET_FS_DENIED);
	char real[PATH_MAX];

	for (size_t i = 0; i < b->grants.count; i++)
		if (overlap(path, b->grants.items[i].path))
			return false;
	for (size_t i = 0; i < denied->count; i++) {
		path_resolve(denied->strings[i], real);
		if (overlap(path, real))
			return false;
	}
	path_resolve(path, real);
	return builder_has_tree(b) && strcmp(path, real) == 0;
}

/* The tree gets a link under the server's path, to a place that a watcher keeps current. */
static int follow_server(struct builder *b, const struct allow_path *server)
{
	bool only_recorded = b->ticket->fds[TICKET_MOUNT_NS] < 0;
	char place[PATH_MAX];
	struct grant *grant;

	text_format(place, sizeof(place), "/run/.allow/%s", basename(server->path));
	grant = grants_add_path(&b->grants, only_recorded ? server->path : place);
	if (!grant || !(grant->named = strdup("/var/run")))
		return fail_memory(b->err);
	grant->rights = SERVER_RIGHTS;
	grant->cause = b->cause;
	grant->folder = true;
	grant->server = server;
	return 0;
}

static int allow_entry(struct builder *b, const struct allow_path *entry)
{
	if (allow_path_is_remade(entry))
		return can_follow(b, entry->path)
			       ? follow_server(b, entry)
			       : files_allow_if_present(b, entry->path, SERVER_RIGHTS);
	if (entry->use == ALLOW_TO_CONNECT)
		return files_allow_if_present(b, entry->path, FS_RESOLVE_UNIX);
	return files_allow_if_present(b, entry->path,
				      entry->use == ALLOW_AS_DEVICE ? FS_DEVICE : FS_READ);
}

/* Some sites keep DIR: caches there. fs_base = "full" has given it already. */
static int give_runtime_folder(struct builder *b)
{
	char path[32];

	text_format(path, sizeof(path), "/run/user/%u", b->user.uid);
	return !builder_has_tree(b) || grants_hold(&b->grants, path)
		       ? 0
		       : files_give_own(b, path, "runtime", 0700);
}

int files_allow_named(struct builder *b)
{
	const struct setting_value *names = spec_value(b->spec, SET_ALLOW);

	for (size_t i = 0; i < names->count; i++) {
		enum allow_id id = allow_find(names->strings[i]);

		b->cause = (struct cause){ SET_ALLOW, i };
		if (id == ALLOW_CONTAINERS && !builder_opens_containers(b))
			continue;
		/* A container can mount these two for itself, and perf reads them. */
		if ((id == ALLOW_CONTAINERS || id == ALLOW_PERF) &&
		    !spec_number(b->spec, SET_FS_BASE) &&
		    (files_allow_proc(b) < 0 || files_allow_if_present(b, "/sys", FS_READ) < 0))
			return -1;
		if (id == ALLOW_KERBEROS && give_runtime_folder(b) < 0)
			return -1;
		FOR_EACH_ALLOWED_PATH(entry, id)
			if (allow_entry(b, entry) < 0)
				return -1;
	}
	return 0;
}

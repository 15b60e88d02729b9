/*
 * What cannot hold around a container. Landlock's file rules forbid mounting, so under `containers`
 * the mounts are the only file walls, and the account can add mounts of its own.
 */
#include "launch/builder/containers.h"

#include "launch/builder/builder.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"

#define CLOSED(why) "containers cannot be opened " why

static bool is_zero(const char *sysctl)
{
	char text[32];

	return fd_read_file(AT_FDCWD, sysctl, text, sizeof(text)) > 0 && text[0] == '0';
}

/* Whether a list names the folder, or something inside it; or with `above`, a folder around it. */
static bool list_touches(const struct spec *spec, enum setting_id id, const char *folder,
			 bool above)
{
	const struct setting_value *list = spec_value(spec, id);
	char real[PATH_MAX];

	for (size_t i = 0; i < list->count; i++) {
		path_resolve(list->strings[i], real);
		if (above ? path_within(folder, real) : path_within(real, folder))
			return true;
	}
	return false;
}

static const char *find_conflict(const struct builder *b)
{
	const struct spec *spec = b->spec;

	if (spec->account.uid == 0)
		return CLOSED("for root, who could write the kernel's settings in a new /proc");
	if (!spec_number(spec, SET_NO_NEW_PRIVS))
		return CLOSED("without no_new_privs, since newuidmap would give out other uids");
	if (spec_number(spec, SET_FS_NOEXEC))
		return CLOSED("under fs_noexec, since programs would run from a container's tmpfs");
	if (spec_number(spec, SET_HIDE_PROCESSES))
		return CLOSED("under hide_processes, since a container's /proc would list keys");
	if (list_touches(spec, SET_FS_DENIED, "/proc", false) ||
	    list_touches(spec, SET_FS_DENIED, "/sys", false))
		return CLOSED(
			"while fs_denied names a part of /proc or /sys, which they mount anew");
	if (builder_restricts_gpus(b) &&
	    (!spec_has_allow_list(b->spec) || list_touches(spec, SET_FS_WRITABLE, "/dev", true)))
		return CLOSED("under gpu_devices without an allow-list that leaves out /dev");
	if (builder_isolates_terminal(b))
		return CLOSED("under both network = \"none\" and max_terminals, since other "
			      "accounts' terminals could be opened");
	return NULL;
}

const char *containers_obstacle(const struct spec *spec)
{
	const char *conflict = find_conflict(&(struct builder){ .spec = spec });

	if (conflict)
		return conflict;
	/* Only a Landlock domain closes /proc/PID/root, and each older one forbids mounting. */
	if (!landlock_offered().ports)
		return CLOSED("without the Landlock of Linux 6.7 or later");
	if (is_zero("/proc/sys/user/max_user_namespaces"))
		return CLOSED("while the sysctl user.max_user_namespaces is 0");
	if (is_zero("/proc/sys/kernel/unprivileged_userns_clone"))
		return CLOSED("while the sysctl kernel.unprivileged_userns_clone is 0");
	return NULL;
}

bool containers_are_open(const struct spec *spec)
{
	return spec_allows(spec, ALLOW_CONTAINERS) && !containers_obstacle(spec);
}

/*
 * What cannot hold around a container. Landlock's file rules forbid mounting, so under `containers`
 * the mounts are the only file walls, and the account can add mounts of its own.
 */
#include "launch/builder/containers.h"

#include "launch/builder/builder.h"
#include "launch/builder/userns.h"
#include "lib/base/caps.h"
#include "lib/base/path.h"
#include "lib/enter/enter.h"

#define CLOSED(why) "containers cannot be opened " why

const char containers_no_profile[] =
	CLOSED("while user namespaces get no capability, as under " USERNS_SYSCTL
	       " without the profile " ENTER_PROFILE);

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

/* Inside a sandbox the filter would answer, and an ordinary user's run is itself the trial. */
static bool lacks_profile(const struct spec *spec)
{
	static int refused = -1;
	struct tag tag;

	if (tag_get(0, &tag) || (spec->kind == SPEC_RUN && geteuid() != 0))
		return false;
	if (refused < 0)
		refused = userns_is_withheld(userns_is_restricted() ? ENTER_PROFILE : NULL);
	return refused;
}

const char *containers_obstacle(const struct spec *spec)
{
	const char *conflict = find_conflict(&(struct builder){ .spec = spec });

	if (conflict)
		return conflict;
	/* Only a Landlock domain closes /proc/PID/root, and each older one forbids mounting. */
	if (!landlock_offered().ports)
		return CLOSED("without the Landlock of Linux 6.7 or later");
	if ((geteuid() == 0 && !caps_have(CAP_SYS_ADMIN)) ||
	    proc_sysctl("user/max_mnt_namespaces") == 0 ||
	    (!spec_allows(spec, ALLOW_HOST_IPC) && proc_sysctl("user/max_ipc_namespaces") == 0))
		return CLOSED("without mount, user and IPC namespaces");
	if (proc_sysctl("user/max_user_namespaces") == 0)
		return CLOSED("while the sysctl user.max_user_namespaces is 0");
	if (proc_sysctl("kernel/unprivileged_userns_clone") == 0)
		return CLOSED("while the sysctl kernel.unprivileged_userns_clone is 0");
	return lacks_profile(spec) ? containers_no_profile : NULL;
}

bool containers_are_open(const struct spec *spec)
{
	return spec_allows(spec, ALLOW_CONTAINERS) && !containers_obstacle(spec);
}

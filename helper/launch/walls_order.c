/* The order in which the walls are built. */
#include "launch/builder/builder.h"

#include "launch/landlock/rules.h"
#include "launch/mounts/mounts.h"
#include "launch/network/wanted.h"
#include "lib/base/proc.h"

static bool wants_namespaces(const struct builder *b)
{
	const struct spec *spec = b->spec;

	return spec_has_allow_list(b->spec) || machine_is_smaller(b) || spec_has_broker(spec) ||
	       spec_value(spec, SET_FS_DENIED)->count || spec_value(spec, SET_WORKDIR)->text ||
	       spec_number(spec, SET_NETWORK) == NETWORK_NONE || net_needs_relay(spec) ||
	       spec_number(spec, SET_HIDE_PROCESSES) || spec_limited(spec, SET_PRIVATE_TMP) ||
	       spec_value(spec, SET_ROOT)->text || spec_value(spec, SET_BINDS)->count ||
	       spec_limited(spec, SET_MAX_TERMINALS) || spec_number(spec, SET_FS_NOEXEC) ||
	       render_nodes_want_mounts(b) || ipc_wants_mounts(b) || lookups_want_mounts(b) ||
	       mail_wants_mounts(b) || builder_keeps_apart(b) ||
	       spec_allows(spec, ALLOW_CONTAINERS);
}

bool walls_need_child(const struct builder *b)
{
	return wants_namespaces(b) || ipc_is_wanted(b) || builder_given(b, SET_GPU_DEVICES);
}

int walls_plan(struct builder *b)
{
	/* A new user namespace shows limits of its own. */
	bool no_ipc = proc_sysctl("user/max_ipc_namespaces") == 0;

	if ((wants_namespaces(b) && (shares_note_host(b) < 0 || namespaces_enter(b) < 0)) ||
	    ipc_isolate(b, no_ipc) < 0 || containers_plan(b) < 0 || network_isolate(b) < 0 ||
	    lookups_confine(b) < 0)
		return -1;
	/* After the network, whose step finds a child of its own in the host's /proc. */
	if (processes_isolate(b) < 0)
		return -1;
	return machine_plan(b) < 0 || terminals_plan(b) < 0 ? -1 : ruleset_create(b);
}

int walls_raise(struct builder *b, const char *cwd)
{
	if (removable_note(b) < 0)
		return -1;
	/* This replaces /proc, as the network did /sys, so the files that go on top come after. */
	if (processes_hide(b) < 0 || machine_shrink(b) < 0 || machine_show_devices(b) < 0 ||
	    machine_show_own_limit(b) < 0 || terminals_limit(b) < 0)
		return -1;
	/* Before anything copies the home's mount, so that each copy has the same seals. */
	if (account_tools_cover(b) < 0 || mail_seal(b) < 0)
		return -1;
	/* From the last of these on, paths are those of the root image, if there is one. */
	if (tmp_provide(b) < 0 || workdir_mount(b) < 0 || binds_collect(b) < 0 || root_enter(b) < 0)
		return -1;
	if (containers_hide_subordinate_ids(b) < 0)
		return -1;
	/* The workdir may lie in the host's /tmp, a bind in the private one, and a denied path
	 * anywhere. */
	if (tmp_make_private(b, cwd) < 0 || ipc_mount_queues(b) < 0 || binds_attach(b) < 0 ||
	    root_check_shell(b) < 0 || denied_close(b, b->binds.count == 0) < 0)
		return -1;

	/* Rules sit on inodes, so they come after the mounts that bring new ones. */
	if (builder_as_user(b) < 0)
		return -1;
	/* The command's name may be relative. Root enters the folder for another account. */
	if (cwd && b->has_mounts && chdir(cwd) < 0 &&
	    (errno != EACCES || !builder_is_for_another(b) || spec_has_allow_list(b->spec)))
		ticket_warn(b->ticket,
			    "the working directory, %s, cannot be entered in the sandbox", cwd);
	if (files_allow(b) < 0 || gpu_allow(b) < 0 || containers_cover_sockets(b) < 0 ||
	    builder_as_self(b) < 0)
		return -1;
	if (render_nodes_hide(b) < 0 || noexec_apply(b) < 0 || tree_build(b, cwd) < 0)
		return -1;
	/* Last, when only the folders that the login can reach are left. */
	if (kernel_settings_protect(b) < 0 || denied_fix_ways(b) < 0 || terminals_hand_over(b) < 0)
		return -1;
	return removable_let_go(b) < 0 ? -1 : shares_hold(b);
}

/* The Landlock ruleset: what it handles on this kernel, and its port rules. */
#include "launch/landlock/rules.h"

#define NO_LANDLOCK "the kernel has no Landlock (Linux 5.13 or later, with landlock in lsm=)"
#define NO_PORT_RULES "the kernel has no Landlock port rules (Linux 6.7 or later)"

static int need_files(struct builder *b, enum setting_id id)
{
	b->handled.files = landlock_offered().files;
	return b->handled.files ? 0 : builder_cannot(b, id, NO_LANDLOCK);
}

int ruleset_handle_files(struct builder *b)
{
	b->guard_gpus = builder_restricts_gpus(b);
	if ((builder_given(b, SET_FS_READABLE) && need_files(b, SET_FS_READABLE) < 0) ||
	    (builder_given(b, SET_FS_WRITABLE) && need_files(b, SET_FS_WRITABLE) < 0))
		return -1;
	if (b->guard_gpus && builder_given(b, SET_GPU_DEVICES) &&
	    need_files(b, SET_GPU_DEVICES) < 0)
		return -1;
	if (b->guard_gpus && (stat("/", &b->root) < 0 || stat("/dev", &b->dev) < 0))
		return fail_errno(b->err, "gpu_devices: cannot look at /dev");
	/*
	 * Any domain closes /proc/PID/root of the account's processes that lack the covers. So does
	 * the user namespace of an ordinary user's run.
	 */
	if (spec_value(b->spec, SET_FS_DENIED)->count && b->has_mounts &&
	    (landlock_offered().files || b->spec->kind == SPEC_LOGIN || geteuid() == 0) &&
	    need_files(b, SET_FS_DENIED) < 0)
		return -1;
	if (spec_number(b->spec, SET_FS_NOEXEC) && b->has_mounts)
		return need_files(b, SET_FS_NOEXEC);
	return 0;
}

static int handle_ports(struct builder *b, enum setting_id id, uint64_t right, bool *limited)
{
	if (!builder_given(b, id))
		return 0;
	if (!landlock_offered().ports)
		return builder_cannot(b, id, NO_PORT_RULES);
	b->handled.ports |= right;
	*limited = true;
	return 0;
}

static void handle_scopes(struct builder *b)
{
	/* Each login is a domain of its own, so there it would keep users from their own jobs. */
	if (b->spec->kind == SPEC_RUN)
		b->handled.scopes |= SCOPE_SIGNALS;
	/* A network namespace would have had abstract sockets of its own. */
	if (b->walls->plan.deny_inet || builder_keeps_apart(b))
		b->handled.scopes |= SCOPE_ABSTRACT_SOCKETS;
	b->handled.scopes &= landlock_offered().scopes;
	b->walls->plan.scopes_signals = b->handled.scopes & SCOPE_SIGNALS;
}

static int allow_ports(struct builder *b, enum setting_id id, uint64_t right)
{
	const struct setting_value *ports = spec_value(b->spec, id);

	for (size_t i = 0; b->handled.ports & right && i < ports->count; i++)
		if (landlock_allow_port(b->ticket->fds[TICKET_LANDLOCK], ports->numbers[i], right) <
		    0)
			return fail_errno(b->err, "%s: cannot allow port %u", setting_name(id),
					  ports->numbers[i]);
	return 0;
}

/*
 * An account can open its terminal to others by its mode, so two sandboxes with no network could
 * talk that way. Their work enters a second ruleset, in which only its own terminal is added.
 */
static int create_terminal_rules(struct builder *b)
{
	struct landlock_handled handled = { .files = b->handled.files & (FS_OPEN | FS_REFER) };
	int *ruleset = &b->ticket->fds[TICKET_TERMINAL_RULES];

	if (!builder_has_tree(b) || !builder_isolates_terminal(b))
		return 0;
	*ruleset = landlock_create(&handled);
	return *ruleset < 0 ? fail_errno(b->err, "cannot create a Landlock ruleset") : 0;
}

/*
 * A ruleset that handles any file right forbids mounting. Yet some domain must close /proc/PID/root
 * of the account's processes outside, so this one handles as little else as the kernel allows.
 */
static int create_without_files(struct landlock_handled handled)
{
	bool bare = !handled.ports && !handled.scopes;
	bool by_ports = bare && !(landlock_offered().scopes & SCOPE_ABSTRACT_SOCKETS);
	AUTO_CLOSE int ruleset = -1;

	handled.files = 0;
	if (by_ports)
		handled.ports = NET_BIND_TCP;
	else if (bare)
		handled.scopes = SCOPE_ABSTRACT_SOCKETS;
	ruleset = landlock_create(&handled);
	for (uint32_t port = 0; by_ports && ruleset >= 0 && port <= UINT16_MAX; port++)
		if (landlock_allow_port(ruleset, port, NET_BIND_TCP) < 0)
			return -1;
	return take_fd(&ruleset);
}

int ruleset_create(struct builder *b)
{
	int *ruleset = &b->ticket->fds[TICKET_LANDLOCK];

	if (ruleset_handle_files(b) < 0 ||
	    handle_ports(b, SET_TCP_CONNECT, NET_CONNECT_TCP, &b->walls->plan.limit_connect) < 0 ||
	    handle_ports(b, SET_TCP_BIND, NET_BIND_TCP, &b->walls->plan.limit_bind) < 0)
		return -1;
	handle_scopes(b);
	if (!b->handled.files && !b->handled.ports && !b->handled.scopes)
		return 0;
	*ruleset = builder_opens_containers(b) ? create_without_files(b->handled)
					       : landlock_create(&b->handled);
	if (*ruleset < 0)
		return fail_errno(b->err, "cannot create a Landlock ruleset");
	if (create_terminal_rules(b) < 0 || allow_ports(b, SET_TCP_CONNECT, NET_CONNECT_TCP) < 0)
		return -1;
	return allow_ports(b, SET_TCP_BIND, NET_BIND_TCP);
}

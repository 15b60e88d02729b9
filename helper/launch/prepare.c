/* From a specification to a ticket. */
#include "launch/prepare.h"

#include <linux/seccomp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "launch/builder/userns.h"
#include "launch/cgroup/setup.h"
#include "launch/filter/filter.h"
#include "launch/leftovers.h"
#include "launch/limits_conf.h"
#include "launch/mounts/mounts.h"
#include "launch/network/setup.h"
#include "launch/rlimits.h"
#include "launch/shared_record.h"
#include "launch/supervisor.h"
#include "launch/walls_child.h"
#include "launch/watch/watcher.h"
#include "lib/base/caps.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/enter/enter.h"
#include "lib/spec/table.h"
#include "lib/state/managers.h"
#include "lib/state/overrides.h"
#include "lib/wire/client.h"

#define LEAVING_TIME (300 * MSEC)
#define RETRY_PAUSE (5 * MSEC)
/* For the dead sandboxes of others. The next login goes on with the rest. */
#define CLEARING_TIME SECOND

/* A container's manager may hold the one listener that a chain of filters can have. */
static bool can_have_listener(void)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	pid_t pid;

	if (prctl(PR_GET_SECCOMP) == SECCOMP_MODE_DISABLED)
		return true;
	pid = child_fork(NULL);
	if (pid == 0)
		_exit(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0 ||
		      enter_filter(&(struct sock_fprog){ 1, &allow }) < 0);
	return child_wait(pid) == 0;
}

/* What would otherwise fail at entry, where sshd has no way left to tell the user why. */
static int check_host(const struct spec *spec, struct error *err)
{
	struct rlimit locks;

	if (spec->kind == SPEC_LOGIN && limits_conf_admit(&spec->account, err) < 0)
		return -1;
	if (getrlimit(RLIMIT_LOCKS, &locks) < 0)
		return fail_errno(err, "cannot read RLIMIT_LOCKS");
	if (locks.rlim_max != RLIM_INFINITY && !caps_have(CAP_SYS_RESOURCE))
		return fail(err,
			    "this host cannot mark the sandbox: RLIMIT_LOCKS has been lowered; "
			    "remove `locks` from limits.conf, or `ulimit -x`");
	if (!can_have_listener())
		return fail(err, "this host cannot supervise a sandbox: seccomp notification is "
				 "missing, or a container manager is using it");
	return 0;
}

static int make_join(struct join *join, const struct spec *spec, struct ticket *ticket,
		     struct error *err)
{
	const char *greeting = spec_value(spec, SET_GREETING)->text;

	if (timeline_pack(spec->timeline, join->timed_rules, &join->timed_rules_size, err) < 0)
		return -1;
	if (greeting && spec->kind == SPEC_LOGIN)
		text_format(join->greeting, sizeof(join->greeting), "%s", greeting);
	terms_from_spec(&join->terms, spec);
	terms_wall_digests(&join->digests, spec);
	join->traps = filter_traps(spec);
	if (spec->kind == SPEC_RUN || !spec_limited(spec, SET_MAX_CPU) ||
	    !join->terms.of[SET_ENFORCE] || caps_have(CAP_SYS_PTRACE))
		return 0;
	join->terms.of[SET_MAX_CPU] = SETTING_OFF;
	return ticket_cannot_enforce(ticket, spec, SET_MAX_CPU, "the throttle needs CAP_SYS_PTRACE",
				     err);
}

/* One login's way from a specification to a ticket. */
struct launch {
	const struct spec *spec;
	struct preparation *how;
	struct ticket *ticket;
	struct address address;
	int session;			 /* the socket to the supervisor */
	const struct address_lock *lock; /* NULL if nobody else can reach the sandbox */
	struct walls walls;
	struct walls_child child;
	struct shared_identity held; /* what the supervisor had of walls.shared */
};

static int start_walls(struct launch *p, struct error *err)
{
	return p->child.started ? 0
				: walls_child_start(&p->child, p->spec, &p->walls, p->ticket, err);
}

/* The filter is made here while the walls' child makes the mounts and the file rules. */
static int build_filter(struct launch *p, struct error *err)
{
	if (start_walls(p, err) < 0 || walls_child_await_plan(&p->child, &p->walls, err) < 0)
		return -1;
	p->ticket->needs_profile =
		p->walls.plan.containers && geteuid() == 0 && userns_is_restricted();
	return filter_build(p->spec, &p->walls, p->ticket,
			    p->spec->kind == SPEC_LOGIN ? STORED_FILTERS : NULL, err);
}

/* While the lock is still held, so that the next login joins no half-made sandbox. */
static void leave_new_sandbox(int socket)
{
	if (socket >= 0 && shutdown(socket, SHUT_WR) == 0)
		(void)!fd_wait(socket, POLLHUP, clock_now() + LEAVING_TIME);
}

/* A new sandbox shares nothing yet, so its first walls are built while its supervisor starts. */
static int start_sandbox(struct launch *p, struct error *err)
{
	AUTO_CLOSE int socket = -1;
	struct starting_supervisor starting;
	struct error later;
	bool failed;

	p->how->started = true;
	/*
	 * A run's command is forked with the supervisor, and must inherit nothing of the walls. A
	 * run needs no record, because its supervisor has its caller's own uid.
	 */
	if (p->spec->kind == SPEC_LOGIN &&
	    (start_walls(p, err) < 0 || shared_record_begin(&p->address, err) < 0))
		return -1;
	if (supervisor_start(&starting, p->spec, &p->address, p->lock, p->how->child, err) < 0)
		return -1;
	/* What the filter traps depends on whether there is a cgroup. */
	failed = (cgroup_is_possible(p->spec) ? start_walls(p, err) : build_filter(p, err)) < 0;
	socket = supervisor_await(&starting, &p->address, p->lock, p->how->deadline,
				  failed ? &later : err);
	if (!failed)
		return take_fd(&socket);
	leave_new_sandbox(socket);
	return -1;
}

static int connect_or_start(struct launch *p, struct error *err)
{
	if (p->lock) {
		int socket = client_connect(&p->address, p->how->deadline, err);

		if (socket >= 0)
			return socket;
		if (err->errnum == ECONNREFUSED
			    ? leftovers_clear_locked(&p->address, p->lock, p->spec->state_dir,
						     p->how->deadline, err) < 0
			    : err->errnum != ENOENT)
			return -1;
	}
	return start_sandbox(p, err);
}

/* A supervisor may be on its way out when we reach it. Then the next one is ours to start. */
static int join_sandbox(struct launch *p, const struct join *join, struct welcome *welcome,
			struct error *err)
{
	const struct preparation *how = p->how;

	for (;;) {
		fd_close(&p->session);
		p->session = connect_or_start(p, err);
		if (p->session < 0)
			return -1;
		if (client_call(p->session, WIRE_JOIN, join, welcome, how->deadline, err) == 0)
			return 0;
		if (how->started || (!client_found_none(err) && err->errnum != EBUSY) ||
		    clock_now() + 2 * RETRY_PAUSE >= how->deadline)
			return -1;
		clock_pause(RETRY_PAUSE);
	}
}

static int fit_ticket(struct launch *p, const struct welcome *welcome, struct error *err)
{
	struct ticket *ticket = p->ticket;

	for (size_t i = 0; i < ticket->limit_count; i++)
		if (ticket->limits[i].resource == RLIMIT_NPROC)
			ticket->limits[i].value += MIN(welcome->spare_tasks, RESERVE_TASKS);
	ticket->yields_memory = p->spec->kind == SPEC_LOGIN && spec_number(p->spec, SET_ENFORCE);
	p->walls.counts_in_kernel = welcome->has_cgroup;
	return ticket->filter_length > 0 ? 0 : build_filter(p, err);
}

static int let_managers_in(struct launch *p, struct error *err)
{
	const struct spec *spec = p->spec;
	struct error cause;

	if (!spec->timeline ||
	    managers_open_socket(&p->address, spec->state_dir, spec->timeline, &cause) == 0)
		return 0;
	if (cause.errnum == ENOENT)
		return fail(err, WIRE_STOPPED_MEANWHILE);
	return ticket_go_without(p->ticket, spec, SET_MANAGERS,
				 cause.errnum == EOPNOTSUPP ? LACK_HOST : LACK_FAILURE, cause.text,
				 err);
}

static int send_walls(struct launch *p, const struct welcome *welcome, struct error *err)
{
	struct built_walls built = { p->walls.shared, p->walls.plan.view, p->ticket->set_cores,
				     p->ticket->cores, p->ticket->lacks };

	built.lacks.count = MIN(built.lacks.count, welcome->max_lacks);
	if (p->spec->kind == SPEC_LOGIN &&
	    shared_record_write(&p->address, &p->walls.shared, &p->held, err) < 0)
		return -1;
	return client_call(p->session, WIRE_WALLS, &built, NULL, p->how->deadline, err);
}

static int send_shares(struct launch *p, const struct welcome *welcome, struct error *err)
{
	struct message message = { .type = WIRE_SHARES, .fds = { p->walls.shares }, .fd_count = 1 };

	if (p->walls.shares < 0)
		return 0;
	if (!welcome->holds_shares)
		ticket_warn(p->ticket, "the sandbox is older than the upgrade, so automounted "
				       "shares can expire under this login");
	else if (message_send(p->session, &message, p->how->deadline) < 0)
		return fail_errno(err, "cannot write to the supervisor");
	return 0;
}

static struct launch launch_begin(const struct spec *spec, struct ticket *ticket)
{
	struct launch p = { .spec = spec, .ticket = ticket, .session = -1 };

	for (size_t i = 0; i < SHARED_MAX_FDS; i++)
		p.walls.shared.fds[i] = -1;
	return p;
}

static void launch_end(struct launch *p)
{
	walls_child_finish(&p->child);
	/* The ticket has taken the socket over. */
	if (p->session != p->ticket->fds[TICKET_SESSION])
		fd_close(&p->session);
	for (size_t i = 0; i < SHARED_MAX_FDS; i++)
		fd_close(&p->walls.shared.fds[i]);
}

#define AUTO_LAUNCH __attribute__((cleanup(launch_end)))

static int find_address(struct address *address, const struct spec *spec, const char *name,
			struct error *err)
{
	char unnamed[SANDBOX_NAME_SIZE];

	if (spec->kind == SPEC_RUN && !name) {
		/* The pid alone could come round again while a detached job keeps the sandbox. */
		text_format(unnamed, sizeof(unnamed), "run+%d.%03d", getpid(),
			    (int)(clock_now() / MSEC % 1000));
		name = unnamed;
	}
	/* A run is its caller's, whoever it runs as. */
	return address_make(address, spec->runtime_dir, name ? getuid() : spec->account.uid, name,
			    err);
}

static int admit(const struct spec *spec, struct ticket *ticket, struct error *err)
{
	if (overrides_admit(spec, err) == 0)
		return 0;
	if (spec_number(spec, SET_ENFORCE))
		return -1;
	ticket_warn(ticket, "would have been refused: %s", err->text);
	return 0;
}

static int build_for_sandbox(struct launch *p, struct welcome *welcome, struct error *err)
{
	const struct preparation *how = p->how;
	const struct spec *spec = p->spec;
	struct ticket *ticket = p->ticket;

	ticket->tag = welcome->tag;
	p->walls.shared = welcome->shared;
	p->walls.ipc_uncounted = !welcome->counts_ipc;
	if (spec->kind == SPEC_LOGIN &&
	    shared_record_check(&p->address, &p->walls.shared, &p->held, err) < 0)
		return -1;
	if (let_managers_in(p, err) < 0 ||
	    broker_start(spec, how->session.service, ticket, how->deadline, err) < 0 ||
	    cgroup_set_up(spec, how->started, how->deadline, welcome, ticket, err) < 0 ||
	    fit_ticket(p, welcome, err) < 0 ||
	    walls_child_await_walls(&p->child, &p->walls, ticket, err) < 0 ||
	    machine_show_work_limit(spec, welcome, &p->walls, ticket, err) < 0 ||
	    network_set_up(spec, p->session, welcome, &p->walls, ticket, how->deadline, err) < 0)
		return -1;
	/* Without its deputy, a manager's login is still a student's. */
	if (how->with_deputy &&
	    deputy_start(&p->address, p->lock, welcome->supervisor, how->started, err) < 0)
		ticket_warn(ticket, "managers: %s", err->text);
	watchers_start(spec, &p->walls.shared, welcome->supervisor, ticket, how->deadline);
	return send_shares(p, welcome, err) < 0 ? -1 : send_walls(p, welcome, err);
}

int prepare_ticket(const struct spec *spec, struct preparation *how, struct ticket *ticket,
		   struct error *err)
{
	AUTO_UNLOCK struct address_lock lock = ADDRESS_LOCK_INIT;
	AUTO_LAUNCH struct launch p = launch_begin(spec, ticket);
	struct join join = { .session = how->session };
	struct welcome welcome = { 0 };

	if (admit(spec, ticket, err) < 0 || check_host(spec, err) < 0 ||
	    rlimits_plan(spec, ticket, err) < 0 || make_join(&join, spec, ticket, err) < 0 ||
	    find_address(&p.address, spec, how->name, err) < 0)
		return -1;
	(void)leftovers_clear_folder(p.address.dir, address_owner(&p.address), spec->state_dir,
				     clock_now() + CLEARING_TIME);
	p.lock = address_lock(&lock, &p.address, how->deadline, err) == 0 ? &lock : NULL;
	/* Nobody will join an unnamed run, so it can do without a place in `sandlock list`. */
	if (!p.lock && (spec->kind == SPEC_LOGIN || how->name))
		return -1;
	if (!p.lock)
		log_debug("%s", err->text);
	p.how = how;
	p.walls.command = how->command;
	p.walls.name = how->name;
	p.walls.plan.view = how->view;
	p.walls.control_dir = p.lock ? p.address.dir : NULL;
	if (join_sandbox(&p, &join, &welcome, err) < 0)
		return -1;
	ticket->fds[TICKET_SESSION] = p.session;
	if (build_for_sandbox(&p, &welcome, err) == 0)
		return 0;
	if (err->errnum == ECONNRESET && fd_wait(p.session, POLLHUP, 0) == 0)
		return fail(err, WIRE_STOPPED_MEANWHILE);
	if (how->started)
		leave_new_sandbox(p.session);
	return -1;
}

int prepare_nested_ticket(const struct spec *spec, const char *command, struct ticket *ticket,
			  struct error *err)
{
	AUTO_LAUNCH struct launch p = launch_begin(spec, ticket);

	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		const struct setting_value *value = spec_value(spec, id);

		if (setting_has(id, NOT_NESTED) && value->given &&
		    (value->count > 0 || value->number > 0) &&
		    ticket_cannot_enforce(
			    ticket, spec, id,
			    id == SET_ALLOW
				    ? "a run inside a sandbox cannot open what that sandbox closes"
				    : "a run inside a sandbox has no supervisor of its own",
			    err) < 0)
			return -1;
	}
	if (cgroup_go_without(spec, ticket, LACK_HOST, "a run inside a sandbox stays in its cgroup",
			      err) < 0)
		return -1;
	p.walls.command = command;
	p.walls.nested = true;
	if (rlimits_plan(spec, ticket, err) < 0 || build_filter(&p, err) < 0)
		return -1;
	return walls_child_await_walls(&p.child, &p.walls, ticket, err);
}

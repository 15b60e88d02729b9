/* From a specification to a ticket. */
#include "supervisor/prepare.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "confine/admission.h"
#include "confine/caps.h"
#include "confine/enter.h"
#include "confine/filter.h"
#include "confine/rlimits.h"
#include "supervisor/client.h"
#include "supervisor/placing.h"

#define RETRY_PAUSE (5 * MSEC)

/* A container's manager may hold the one listener that a chain of filters can have. */
static bool can_have_listener(void)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	int status = 0;
	pid_t pid;

	if (prctl(PR_GET_SECCOMP) == SECCOMP_MODE_DISABLED)
		return true;
	pid = fork();
	if (pid == 0)
		_exit(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0 ||
		      enter_filter(&(struct sock_fprog){ 1, &allow }) < 0);
	return pid > 0 && TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0;
}

/* What would otherwise fail at entry, where sshd has no way left to tell the user why. */
static int check_host(struct error *err)
{
	struct rlimit locks;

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
	terms_from_spec(&join->terms, spec);
	terms_wall_digests(&join->digests, spec);
	join->traps = filter_traps(spec);
	if (spec->kind == SPEC_RUN || !spec_limited(spec, SET_MAX_CPU) || !join->terms.enforce ||
	    caps_have(CAP_SYS_PTRACE))
		return 0;
	join->terms.budget.cpu = SETTING_OFF;
	return ticket_cannot_enforce(ticket, spec, SET_MAX_CPU, "the throttle needs CAP_SYS_PTRACE",
				     err);
}

static int build(const struct spec *spec, struct walls *walls, struct ticket *ticket,
		 struct error *err)
{
	if (spec_number(spec, SET_ENFORCE) && walls_build(spec, walls, ticket, err) < 0)
		return -1;
	return filter_build(spec, walls, ticket, err);
}

/* A new sandbox has nothing to share yet, so its first walls need not wait for its supervisor. */
struct building {
	struct meanwhile meanwhile;
	const struct spec *spec;
	struct walls *walls;
	struct ticket *ticket;
	bool done;
	int result;
	struct error err;
};

static void build_now(struct meanwhile *meanwhile)
{
	struct building *building = (struct building *)meanwhile;

	building->done = true;
	building->result = build(building->spec, building->walls, building->ticket, &building->err);
}

static int finish_building(struct building *building, const struct welcome *welcome,
			   struct error *err)
{
	if (!building->done) {
		building->walls->shared = welcome->shared;
		build_now(&building->meanwhile);
	}
	if (building->result < 0)
		*err = building->err;
	return building->result;
}

static int connect_or_start(const struct spec *spec, const struct address *address,
			    const struct address_lock *lock, struct preparation *how,
			    struct building *building, struct error *err)
{
	if (lock) {
		int socket = client_connect(address, how->deadline, err);

		if (socket >= 0)
			return socket;
		if (err->errnum == ECONNREFUSED ? client_clear_dead(address, lock, err) < 0
						: err->errnum != ENOENT)
			return -1;
	}
	how->started = true;
	return supervisor_start(spec, address, lock, how->child,
				spec->kind == SPEC_LOGIN ? &building->meanwhile : NULL,
				how->deadline, err);
}

static int ask_to_join(int socket, const struct join *join, struct welcome *welcome,
		       int64_t deadline, struct error *err)
{
	struct message message = { .data = welcome, .size = sizeof(*welcome) };

	if (client_send(socket, WIRE_JOIN, join, sizeof(*join), deadline, err) < 0 ||
	    wire_expect(socket, WIRE_WELCOME, &message, "the supervisor", deadline, err) < 0)
		return -1;
	if (wire_unpack_fds(&message, welcome->shared.fds, SHARED_MAX_FDS) < 0)
		return fail_errno(err, "cannot read the supervisor's answer");
	return 0;
}

/* A supervisor may be on its way out when we reach it. Then the next one is ours to start. */
static int join_sandbox(const struct spec *spec, const struct address *address,
			const struct address_lock *lock, struct preparation *how,
			struct building *building, const struct join *join, struct welcome *welcome,
			struct error *err)
{
	const struct timespec pause = clock_timespec(RETRY_PAUSE);

	for (;;) {
		AUTO_CLOSE int socket = connect_or_start(spec, address, lock, how, building, err);

		if (socket < 0)
			return -1;
		if (ask_to_join(socket, join, welcome, how->deadline, err) == 0)
			return take_fd(&socket);
		if (how->started || (err->errnum != ECONNRESET && err->errnum != EBUSY) ||
		    clock_now() + 2 * RETRY_PAUSE >= how->deadline)
			return -1;
		(void)nanosleep(&pause, NULL);
	}
}

static int send_walls(const struct walls *walls, const struct ticket *ticket, int64_t deadline,
		      struct error *err)
{
	struct built_walls built = { walls->shared, walls->view, ticket->set_cores, ticket->cores };
	struct message message = { .type = WIRE_WALLS, .data = &built, .size = sizeof(built) };

	wire_pack_fds(&message, walls->shared.fds, SHARED_MAX_FDS);
	if (message_send(ticket->fds[TICKET_SESSION], &message, deadline) < 0)
		return fail_errno(err, "cannot write to the supervisor");
	return client_expect_ok(ticket->fds[TICKET_SESSION], deadline, err);
}

static void close_shared(struct walls *walls)
{
	for (size_t i = 0; i < SHARED_MAX_FDS; i++)
		fd_close(&walls->shared.fds[i]);
}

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
	return address_make(address, spec->runtime_dir, spec->account.uid, name, err);
}

static int admit(const struct spec *spec, struct ticket *ticket, struct error *err)
{
	if (admission_check(spec, err) == 0)
		return 0;
	if (spec_number(spec, SET_ENFORCE))
		return -1;
	ticket_warn(ticket, "would have been refused: %s", err->text);
	return 0;
}

int prepare_ticket(const struct spec *spec, struct preparation *how, struct ticket *ticket,
		   struct error *err)
{
	AUTO_UNLOCK struct address_lock lock = ADDRESS_LOCK_INIT;
	struct walls walls = { .command = how->command, .name = how->name };
	struct building building = {
		.meanwhile = { build_now }, .spec = spec, .walls = &walls, .ticket = ticket
	};
	struct join join = { .session = how->session };
	struct welcome welcome;
	struct address address;
	bool reachable;
	int result;

	if (admit(spec, ticket, err) < 0 || check_host(err) < 0 ||
	    rlimits_plan(spec, ticket, err) < 0 || make_join(&join, spec, ticket, err) < 0 ||
	    find_address(&address, spec, how->name, err) < 0)
		return -1;
	reachable = address_lock(&lock, &address, how->deadline, err) == 0;
	/* Nobody will join an unnamed run, so it can do without a place in `sandlock list`. */
	if (!reachable && (spec->kind == SPEC_LOGIN || how->name))
		return -1;
	if (!reachable)
		log_debug("%s", err->text);
	walls.control_dir = reachable ? address.dir : NULL;
	for (size_t i = 0; i < SHARED_MAX_FDS; i++)
		walls.shared.fds[i] = -1;
	ticket->fds[TICKET_SESSION] = join_sandbox(spec, &address, reachable ? &lock : NULL, how,
						   &building, &join, &welcome, err);
	if (ticket->fds[TICKET_SESSION] < 0) {
		close_shared(&walls);
		return -1;
	}
	ticket->tag = welcome.tag;
	result = placing_settle(spec, how, &welcome, ticket, err) < 0 ||
				 finish_building(&building, &welcome, err) < 0
			 ? -1
			 : send_walls(&walls, ticket, how->deadline, err);
	close_shared(&walls);
	return result;
}

int prepare_nested_ticket(const struct spec *spec, const char *command, struct ticket *ticket,
			  struct error *err)
{
	static const enum setting_id supervised[] = {
		SET_MAX_MEMORY,	  SET_MAX_PROCESSES, SET_MAX_CPU,	 SET_CPU_CORES,
		SET_IDLE_TIMEOUT, SET_MAX_LIFETIME,  SET_MAX_LOGINS,	 SET_NOT_AFTER,
		SET_ON_EXEC,	  SET_ON_LOGOUT,     SET_ALLOW_SYSCALLS,
	};
	struct walls walls = { .command = command, .nested = true };

	for (size_t i = 0; i < ARRAY_SIZE(supervised); i++) {
		const struct setting_value *value = spec_value(spec, supervised[i]);

		if (value->given && (value->count > 0 || value->number > 0) &&
		    ticket_cannot_enforce(ticket, spec, supervised[i],
					  "a run inside a sandbox has no supervisor of its own",
					  err) < 0)
			return -1;
	}
	if (spec_number(spec, SET_CGROUP) == CGROUP_REQUIRED &&
	    ticket_cannot_enforce(ticket, spec, SET_CGROUP,
				  "a run inside a sandbox stays in its cgroup", err) < 0)
		return -1;
	for (size_t i = 0; i < SHARED_MAX_FDS; i++)
		walls.shared.fds[i] = -1;
	return rlimits_plan(spec, ticket, err) < 0 ? -1 : build(spec, &walls, ticket, err);
}

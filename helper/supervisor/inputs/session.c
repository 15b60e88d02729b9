/* Logins. Everything on a session's socket comes from root, or from the owner of a run. */
#include "supervisor/inputs/inputs.h"

#include <inttypes.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "lib/base/log.h"
#include "lib/enter/enter.h"
#include "lib/wire/protocol.h"
#include "supervisor/budget/backend.h"
#include "supervisor/budget/memory.h"
#include "supervisor/budget/meter.h"
#include "supervisor/logins/logins.h"
#include "supervisor/output/notice.h"
#include "supervisor/output/run_report.h"
#include "supervisor/output/view_files.h"

/* A shell installs its SIGCHLD handler within the first few such calls of a login. */
#define GREET_TRIES 16

static bool leader_lives(struct sandbox *sandbox, const struct login *login)
{
	const struct member *member;

	LIST_FOREACH(member, &sandbox->members.all, link)
		if (member->login == login && member->leader)
			return true;
	return false;
}

static void log_out(struct sandbox *sandbox, struct login *login)
{
	login_close_session(sandbox, login);
	if (sandbox_is_run(sandbox) && leader_lives(sandbox, login))
		ending_begin(sandbox, login, "abandoned", NULL);
	if (sandbox->terms.of[SET_ON_LOGOUT] == ON_LOGOUT_STOP && sandbox->terms.of[SET_ENFORCE] &&
	    login->entered && logins_count_open(sandbox) == 0 && sandbox->members.count > 0)
		ending_begin_all(sandbox, "on_logout", "the last login has ended");
	login_retire_if_over(sandbox, login);
}

/* The module logs a warning for each. Only a failure is also an event of the account's history. */
static void take_lacks(struct sandbox *sandbox, struct login *login, const struct lacks *lacks)
{
	login->lacks = *lacks;
	for (const struct lack *lack = lacks->items; lack < lacks->items + lacks->count; lack++) {
		if (lack->origin != LACK_FAILURE)
			continue;
		if (strcmp(lack->setting, setting_name(SET_CGROUP)) == 0)
			sandbox->cgroup_failure = *lack;
		notice_log(sandbox, LOG_WARNING, "degraded", "setting=%s error=%s",
			   log_value(lack->setting).text, log_value(lack->cause).text);
	}
}

static int take_walls(struct sandbox *sandbox, struct login *login, struct message *message)
{
	struct view_figures figures = memory_figures(sandbox);
	struct built_walls walls;
	struct error err;

	if (messages_decode(message, &walls, FIELDS_TO_OBEY, &err) < 0)
		return -1;
	for (size_t i = 0; i < SHARED_MAX_FDS; i++)
		fd_close(&sandbox->shared.fds[i]);
	sandbox->shared = walls.shared;
	sandbox->room.memory_cap = sandbox->terms.of[SET_MAX_MEMORY];
	sandbox->room.due = 0;
	login->view = walls.view;
	login->cores = walls.cores;
	take_lacks(sandbox, login, &walls.lacks);
	/* The files of the first login were written a moment ago, with the policy's max_memory. */
	if (sandbox->members.peak > 0 || figures.max_memory != sandbox->terms.of[SET_MAX_MEMORY])
		view_refresh(&sandbox->shared, &figures);
	if (removable_watch(sandbox) < 0 ||
	    sandbox->backend->pin(walls.pinned ? &login->cores : NULL) < 0)
		return -1;
	return messages_send(login->session.fd, WIRE_OK, NULL, 0);
}

static int take_cgroup(struct sandbox *sandbox, struct login *login, struct message *message)
{
	struct cgroup_files files;
	struct error err;

	if (sandbox->backend->own_cgroup ||
	    messages_decode(message, &files, FIELDS_TO_OBEY, &err) < 0 ||
	    cgroup_begin(sandbox, &files) < 0)
		return -1;
	limits_apply(sandbox);
	return message_send_data(login->session.fd, WIRE_OK, NULL, 0, 0);
}

static void anchor_lost(struct sandbox *sandbox, struct source *source, uint32_t events)
{
	struct login *login = (struct login *)((char *)source - offsetof(struct login, anchor));

	(void)events;
	events_close(sandbox, source);
	ending_begin(sandbox, login, "logind", "logind has ended its session");
}

/* Without a cgroup the work stays in logind's session, and needs no stand-in. */
static int take_anchor(struct sandbox *sandbox, struct login *login, struct message *message)
{
	if (message->fd_count != 1)
		return -1;
	if (login->anchor.fd >= 0 || !sandbox->backend->own_cgroup)
		return 0;
	login->anchor.fd = take_fd(&message->fds[0]);
	return events_add(sandbox, &login->anchor);
}

static int keep_socket(struct sandbox *sandbox, int *place, struct message *message)
{
	if (message->fd_count != 1 || *place >= 0 || !events_can_keep(sandbox, message->fds[0]))
		return -1;
	*place = take_fd(&message->fds[0]);
	return 0;
}

static int take_process(struct sandbox *sandbox, struct login *login, enum entry_role role,
			pid_t pid, struct error *err)
{
	struct proc_status status;
	struct member *member;

	/* A carrier is needed to deliver the refusal of its session. */
	if (login->ending && (role != ENTRY_CARRIER || login->carrier_fd >= 0))
		return fail(err, WIRE_STOPPED_MEANWHILE);
	if (!proc_status(pid, &status) || !status.no_new_privs)
		sandbox->members.can_change_user = true;
	if (role == ENTRY_CARRIER && login->carrier_fd < 0) {
		/* It is tagged already, so a search may have taken it for a member. */
		members_drop_login(sandbox, login);
		capacity_await_session(sandbox, login);
		login->carrier = pid;
		login->carrier_fd = (int)syscall(SYS_pidfd_open, pid, 0);
		return login->carrier_fd < 0 ? fail_errno(err, "cannot watch process %d", pid) : 0;
	}
	if (!capacity_admit_spare(sandbox, login, pid))
		return fail(err, "max_logins is reached; " ENTER_SPARE_HINT);
	if (!member_find(sandbox, pid) && capacity_admit_process(sandbox, login, pid, err) < 0)
		return -1;
	member = member_adopt(sandbox, login, pid);
	if (!member)
		return fail(err, "the supervisor cannot see process %d", pid);
	member->leader = member->taken_in = true;
	totals_enter(sandbox, login, pid);
	greeting_expect(sandbox, login);
	if (sandbox->backend->place(sandbox, pid) < 0)
		return fail_errno(err, "cannot move process %d into the sandbox's cgroup", pid);
	return 0;
}

static int take_entering_process(struct sandbox *sandbox, struct login *login,
				 struct message *message)
{
	const enum entry_role *role = message->data;
	int *listener = &message->fds[0], reply = message->fds[1];
	socklen_t size = sizeof(struct ucred);
	struct error err;
	struct ucred peer;
	int result;

	if (message->size != sizeof(*role) || message->fd_count != 2 ||
	    getsockopt(reply, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return -1;
	result = take_process(sandbox, login, *role, peer.pid, &err);
	if (result == 0 && traps_listen(sandbox, login, listener) < 0)
		result = fail_errno(&err, "the supervisor cannot take another listener");
	login->entered |= result == 0;
	/* An entering process that hears nothing gives up by itself. */
	if ((result < 0 ? wire_send_error(reply, &err, 0)
			: message_send_data(reply, WIRE_OK, NULL, 0, 0)) < 0)
		log_debug("process %d left before it was answered", peer.pid);
	return 0;
}

static int take_message(struct sandbox *sandbox, struct login *login, struct message *message)
{
	switch (message->type) {
	case WIRE_CGROUP:
		return take_cgroup(sandbox, login, message);
	case WIRE_WALLS:
		return take_walls(sandbox, login, message);
	case WIRE_BROKER:
		return keep_socket(sandbox, &login->broker, message);
	case WIRE_SHARES:
		return keep_socket(sandbox, &login->shares, message);
	case WIRE_ANCHOR:
		return take_anchor(sandbox, login, message);
	case WIRE_ANSWER:
		return callback_take_answer(sandbox, login, message);
	case WIRE_FINISH:
		run_report_command_ended(sandbox, login);
		return 0;
	case WIRE_NETWORK:
		return network_take(sandbox, login, message);
	case WIRE_ENTER:
		return take_entering_process(sandbox, login, message);
	default:
		return -1;
	}
}

static void session_ready(struct sandbox *sandbox, struct source *source, uint32_t events)
{
	struct login *login = (struct login *)source;
	union {
		char walls[2 * sizeof(struct built_walls)];
		enum entry_role role;
	} data;
	struct message message = { .data = &data, .size = sizeof(data) };
	int result = message_receive(source->fd, &message, 0);

	(void)events;
	if (result < 0 && errno == ETIMEDOUT)
		return;
	if (result == 0)
		result = take_message(sandbox, login, &message);
	message_close_fds(&message);
	if (result < 0)
		log_out(sandbox, login);
}

static uint32_t unused_id(struct sandbox *sandbox)
{
	do
		sandbox->next_login = sandbox->next_login % TAG_MAX_LOGIN + 1;
	while (login_find(sandbox, sandbox->next_login));
	return sandbox->next_login;
}

static int welcome(const struct sandbox *sandbox, const struct login *login)
{
	struct welcome data = { .tag = { sandbox->id,
					 login->id | (login->about.sealed ? TAG_SEALED : 0) },
				.shared = sandbox->shared,
				.supervisor = getpid(),
				.keeper = sandbox->keeper,
				.supervisor_uid = geteuid(),
				.has_cgroup = sandbox->backend->own_cgroup,
				.counts_ipc = true,
				.holds_shares = true,
				.max_lacks = LACKS_MAX,
				.spare_tasks = login->rescue ? RESERVE_TASKS : 0 };

	return messages_send(login->session.fd, WIRE_WELCOME, &data, 0);
}

int login_open(struct sandbox *sandbox, int *socket, const struct join *join, struct error *err)
{
	AUTO_FREE struct login *login = calloc(1, sizeof(*login));

	if (!login)
		return fail_errno(err, "the supervisor cannot take another login");
	*login = (struct login){ .session = { *socket, session_ready },
				 .anchor = { -1, anchor_lost },
				 .broker = -1,
				 .shares = -1,
				 .id = unused_id(sandbox),
				 .about = join->session,
				 .digests = join->digests,
				 .walls = join->terms.walls,
				 .traps = join->traps,
				 .began = clock_now(),
				 .timeout = join->terms.of[SET_TIMEOUT],
				 .carrier_fd = -1 };
	run_report_set_terms(login, &join->terms);
	if (join->terms.of[SET_ENFORCE] && join->terms.of[SET_MAX_CPU_TIME] != SETTING_OFF)
		login->max_cpu_time =
			clock_seconds(join->terms.of[SET_MAX_CPU_TIME]) + login->watch.tallied;
	if (!join->session.silent && !sandbox_is_run(sandbox) && join->terms.of[SET_ENFORCE])
		login->greet_tries = GREET_TRIES;
	if (capacity_admit_login(sandbox, login, join, err) < 0)
		return -1;
	if (!events_can_keep(sandbox, *socket) || events_add(sandbox, &login->session) < 0 ||
	    welcome(sandbox, login) < 0) {
		events_remove(sandbox, &login->session);
		return fail_errno(err, "the supervisor cannot take another login");
	}
	*socket = -1;
	if (!sandbox->command_login)
		sandbox->command_login = login->id;
	sandbox->untracked_logins += !(login->traps & TRAP_FORK);
	sandbox->deadlines.active_at = login->began;
	sandbox->deadlines.due = 0;
	notice_log(sandbox, LOG_INFO, "open", "login=%" PRIu32 " service=%s %s%s%s", login->id,
		   log_value(login->about.service).text, log_budget(&sandbox->budget).text,
		   login->rescue ? " reserve=yes" : "",
		   sandbox->terms.of[SET_ENFORCE] ? "" : " enforce=no");
	LIST_INSERT_HEAD(&sandbox->logins, login, link);
	login = NULL;
	return 0;
}

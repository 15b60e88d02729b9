/* The control socket. This is a trust boundary: the table at the end is all that can be asked. */
#include "supervisor/control.h"

#include <string.h>
#include <sys/socket.h>

#include "base/log.h"
#include "supervisor/alarm.h"
#include "supervisor/cpu.h"
#include "supervisor/deadlines.h"
#include "supervisor/ending.h"
#include "supervisor/forks.h"
#include "supervisor/logins.h"
#include "supervisor/narrow.h"
#include "supervisor/notice.h"
#include "supervisor/report.h"

#define MAX_OWNER_CLIENTS 16
#define ACCEPT_PAUSE (100 * MSEC)
/* Beyond a burst the owner's requests are paced: each costs the supervisor more than the sender. */
#define REQUEST_PACE (5 * MSEC)
#define REQUEST_BURST (200 * REQUEST_PACE)

/* Each rank may do what those before it may. */
enum rank {
	RANK_STRANGER,
	RANK_OWNER, /* the account, from inside its sandbox or outside */
	RANK_HOST,  /* may open logins: the unconfined owner of a run */
	RANK_ROOT,  /* unconfined */
};

struct client {
	struct source source;
	LIST_ENTRY(client) link;
	enum rank rank;
	uid_t uid;
	uint32_t login; /* 0 if it calls from outside */
	bool starter, awaits_outcome;
};

union request {
	struct join join;
	struct terms terms;
	struct status_request status;
	struct restrict_request narrowing;
	struct stop_request stop;
};

/* Unread messages may carry descriptors, and dropping a lingering socket can wait for long. */
static void close_untrusted(int *fd)
{
	alarm_start(MSEC);
	fd_close(fd);
	alarm_stop();
}

static void drop(struct sandbox *sandbox, struct client *client)
{
	loop_remove(sandbox, &client->source);
	if (client->source.fd >= 0)
		close_untrusted(&client->source.fd);
	if (client->starter)
		sandbox->control.awaits_starter = false;
	LIST_REMOVE(client, link);
	free(client);
}

static int reply(const struct client *client, enum wire_type type, const void *data, size_t size,
		 struct error *err)
{
	if (message_send_data(client->source.fd, type, data, size, 0) < 0)
		return fail_errno(err, "cannot answer");
	return 0;
}

static void log_action(const struct sandbox *sandbox, const struct client *client,
		       const char *action, const char *detail)
{
	notice_log(sandbox, LOG_NOTICE, action, "by_uid=%u%s%s", client->uid, detail[0] ? " " : "",
		   detail);
}

void control_report_outcome(struct sandbox *sandbox)
{
	struct outcome *outcome = &sandbox->ending.outcome;
	struct client *client;
	struct error err;

	outcome->whole = LIST_EMPTY(&sandbox->logins);
	LIST_FOREACH(client, &sandbox->control.clients, link) {
		if (client->awaits_outcome &&
		    reply(client, WIRE_OUTCOME, outcome, sizeof(*outcome), &err) < 0)
			log_debug("%s", err.text);
		client->awaits_outcome = false;
	}
	memset(outcome, 0, sizeof(*outcome));
}

#define HANDLER(name)                                                                              \
	static int name(struct sandbox *sandbox, struct client *client,                            \
			__attribute__((unused)) const union request *request,                      \
			__attribute__((unused)) struct error *err)

HANDLER(do_join)
{
	/* The socket passes to the login, or closes after the refusal. */
	loop_remove(sandbox, &client->source);
	return login_open(sandbox, &client->source.fd, &request->join, err);
}

HANDLER(do_status)
{
	AUTO_FREE struct report *report = calloc(1, sizeof(*report));

	if (!report)
		return fail_errno(err, "cannot make a report");
	return reply(client, WIRE_REPORT, report,
		     report_fill(sandbox, report, request->status.with_processes), err);
}

HANDLER(do_restrict)
{
	struct budget before = sandbox->budget;

	if (request->narrowing.reset && client->rank < RANK_ROOT)
		return fail(err, "only root can use --reset");
	if (narrow_restrict(sandbox, &request->narrowing, err) < 0)
		return -1;
	if (client->rank == RANK_ROOT || memcmp(&before, &sandbox->budget, sizeof(before)) != 0)
		log_action(sandbox, client, request->narrowing.reset ? "reset" : "restrict",
			   log_budget(&sandbox->budget).text);
	return reply(client, WIRE_OK, NULL, 0, err);
}

HANDLER(do_pause)
{
	if (sandbox->ending.whole)
		return fail(err, "the sandbox is being stopped");
	forks_sweep(sandbox);
	if (!sandbox->paused)
		notice_users(sandbox, NULL, "the administrator has paused your processes");
	cpu_set_paused(sandbox, true);
	log_action(sandbox, client, "pause", "");
	return reply(client, WIRE_OK, NULL, 0, err);
}

HANDLER(do_resume)
{
	if (sandbox->paused)
		notice_users(sandbox, NULL, "the administrator has resumed your processes");
	cpu_set_paused(sandbox, false);
	log_action(sandbox, client, "resume", "");
	return reply(client, WIRE_OK, NULL, 0, err);
}

HANDLER(do_reload)
{
	struct login *login;

	narrow_set_terms(sandbox, &request->terms);
	LIST_FOREACH(login, &sandbox->logins, link)
		login->timeout = request->terms.timeout;
	log_action(sandbox, client, "reload", log_budget(&sandbox->budget).text);
	return reply(client, WIRE_OK, NULL, 0, err);
}

static int await_outcome(struct sandbox *sandbox, struct client *client)
{
	client->awaits_outcome = true;
	sandbox->ending.due = 0;
	return 0;
}

HANDLER(do_stop)
{
	static const char *const scopes[] = { "scope=all", "scope=others", "scope=stale" };
	const struct stop_request *stop = &request->stop;
	uint64_t walls = stop->walls ? stop->walls : sandbox->terms.walls;
	const char *why = client->rank == RANK_ROOT && client->uid != sandbox->address.uid
				  ? "the administrator asked for it"
				  : "you asked for it";
	struct login *login;

	if (stop->scope >= ARRAY_SIZE(scopes))
		return fail(err, "unknown request");
	if (sandbox->paused && client->rank < RANK_ROOT)
		return fail(err, "the administrator has paused this sandbox");
	if (stop->scope == STOP_ALL)
		ending_begin_all(sandbox, "stop", why);
	LIST_FOREACH(login, &sandbox->logins, link) {
		if (stop->scope == STOP_OTHERS && login->id != client->login)
			ending_begin(sandbox, login, "stop", why);
		if (stop->scope == STOP_STALE && login->walls != walls)
			ending_begin(sandbox, login, "stale",
				     "the policy has changed; log in again");
	}
	if (client->rank == RANK_ROOT || ending_in_progress(sandbox))
		log_action(sandbox, client, "stop", scopes[stop->scope]);
	return await_outcome(sandbox, client);
}

HANDLER(do_sweep)
{
	deadlines_apply(sandbox);
	return await_outcome(sandbox, client);
}

static const struct {
	enum wire_type type;
	enum rank rank;
	size_t size;
	int (*handle)(struct sandbox *, struct client *, const union request *, struct error *);
} requests[] = {
	{ WIRE_STATUS, RANK_OWNER, sizeof(struct status_request), do_status },
	{ WIRE_RESTRICT, RANK_OWNER, sizeof(struct restrict_request), do_restrict },
	{ WIRE_STOP, RANK_OWNER, sizeof(struct stop_request), do_stop },
	{ WIRE_SWEEP, RANK_OWNER, 0, do_sweep },
	{ WIRE_JOIN, RANK_HOST, sizeof(struct join), do_join },
	{ WIRE_PAUSE, RANK_ROOT, 0, do_pause },
	{ WIRE_RESUME, RANK_ROOT, 0, do_resume },
	{ WIRE_RELOAD, RANK_ROOT, sizeof(struct terms), do_reload },
};

static int dispatch(struct sandbox *sandbox, struct client *client, const struct message *message,
		    struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		if (requests[i].type != message->type || requests[i].size != message->size)
			continue;
		if (client->rank < requests[i].rank)
			return fail(err, "only root can do that");
		return requests[i].handle(sandbox, client, message->data, err);
	}
	return fail(err, "unknown request");
}

static bool within_pace(struct control *control, const struct client *client)
{
	int64_t now = clock_now();

	if (client->rank >= RANK_HOST)
		return true;
	if (now < control->busy_until)
		return false;
	control->busy_until = MAX(control->busy_until, now - REQUEST_BURST) + REQUEST_PACE;
	return true;
}

static void client_ready(struct sandbox *sandbox, struct source *source, uint32_t events)
{
	struct client *client = (struct client *)source;
	union request request;
	struct message message = { .data = &request, .size = sizeof(request), .refuse_fds = true };
	struct error err;
	int result;

	(void)events;
	alarm_start(MSEC);
	result = message_receive(source->fd, &message, 0);
	alarm_stop();
	if (result < 0 && errno == ETIMEDOUT)
		return;
	if (result < 0)
		result = fail_errno(&err, "the supervisor cannot read the request");
	else if (!within_pace(&sandbox->control, client))
		result = fail(&err, "too many requests; try again");
	else
		result = dispatch(sandbox, client, &message, &err);
	if (result < 0 && wire_send_error(source->fd, &err, 0) < 0)
		log_debug("a client left before it was answered");
	if (result < 0 || source->fd < 0)
		drop(sandbox, client);
}

static enum rank rank_of(const struct sandbox *sandbox, const struct ucred *peer, uint32_t *login)
{
	struct tag tag;
	/* Pid 0 is in an outer PID namespace, where no member can be. */
	enum tag_reading reading = peer->pid > 0 ? tag_read(peer->pid, &tag) : TAG_ABSENT;

	if (reading == TAG_ABSENT && peer->uid == 0)
		return RANK_ROOT;
	if (peer->uid != sandbox->address.uid || reading == TAG_UNREADABLE)
		return RANK_STRANGER;
	if (reading == TAG_ABSENT)
		return sandbox_is_run(sandbox) ? RANK_HOST : RANK_OWNER;
	*login = tag.login;
	return tag.sandbox == sandbox->id ? RANK_OWNER : RANK_STRANGER;
}

/* Clients that stall cost nothing but a descriptor, and the owner's oldest one makes way. */
static void limit_owner_clients(struct sandbox *sandbox)
{
	struct client *client;
	size_t count = 0;

	LIST_FOREACH_SAFE(client, &sandbox->control.clients, link)
		if (client->rank < RANK_HOST && ++count > MAX_OWNER_CLIENTS)
			drop(sandbox, client);
}

static int add_client(struct sandbox *sandbox, struct client model)
{
	struct client *client = malloc(sizeof(*client));

	if (!client)
		return -1;
	*client = model;
	client->source.ready = client_ready;
	if (loop_add(sandbox, &client->source) < 0) {
		free(client);
		return -1;
	}
	LIST_INSERT_HEAD(&sandbox->control.clients, client, link);
	limit_owner_clients(sandbox);
	return 0;
}

static void socket_ready(struct sandbox *sandbox, struct source *source, uint32_t events)
{
	struct client client = { .source.fd = accept4(source->fd, NULL, NULL,
						      SOCK_CLOEXEC | SOCK_NONBLOCK) };
	socklen_t size = sizeof(struct ucred);
	struct ucred peer;

	(void)events;
	if (client.source.fd < 0) {
		if (errno == EAGAIN || errno == ECONNABORTED)
			return;
		loop_remove(sandbox, source);
		sandbox->control.due = clock_now() + ACCEPT_PAUSE;
		return;
	}
	if (getsockopt(client.source.fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0) {
		client.uid = peer.uid;
		client.rank = rank_of(sandbox, &peer, &client.login);
	}
	if (client.rank == RANK_STRANGER || add_client(sandbox, client) < 0)
		close_untrusted(&client.source.fd);
}

void control_resume(struct sandbox *sandbox)
{
	if (loop_add(sandbox, &sandbox->control.socket) < 0)
		sandbox->control.due = clock_now() + ACCEPT_PAUSE;
}

int control_setup(struct sandbox *sandbox, int socket, int starter)
{
	sandbox->control.socket = (struct source){ socket, socket_ready };
	sandbox->control.awaits_starter = true;
	if (socket >= 0 && loop_add(sandbox, &sandbox->control.socket) < 0)
		return -1;
	return add_client(
		sandbox,
		(struct client){ .source.fd = starter, .rank = RANK_HOST, .starter = true });
}

/* The requests. This is a trust boundary: the table at the end is all that can be asked. */
#include "supervisor/inputs/requests.h"

#include <string.h>

#include "lib/base/log.h"
#include "lib/protocol/messages.h"
#include "supervisor/budget/cpu.h"
#include "supervisor/budget/forks.h"
#include "supervisor/inputs/session.h"
#include "supervisor/logins/deadlines.h"
#include "supervisor/logins/ending.h"
#include "supervisor/logins/narrow.h"
#include "supervisor/logins/report.h"
#include "supervisor/state/events.h"
#include "supervisor/state/notice.h"
#include "supervisor/state/tally.h"

union request {
	struct join join;
	struct terms terms;
	struct status_request status;
	struct restrict_request narrowing;
	struct stop_request stop;
};

static int reply(const struct client *client, enum wire_type type, const void *data,
		 struct error *err)
{
	return messages_send(client->source.fd, type, data, 0) < 0
		       ? fail_errno(err, "cannot answer")
		       : 0;
}

static void log_action(const struct sandbox *sandbox, const struct client *client,
		       const char *action, const char *detail)
{
	notice_log(sandbox, LOG_NOTICE, action, "by_uid=%u%s%s", client->uid, detail[0] ? " " : "",
		   detail);
}

#define HANDLER(name)                                                                              \
	static int name(struct sandbox *sandbox, struct client *client,                            \
			__attribute__((unused)) const union request *request,                      \
			__attribute__((unused)) struct error *err)

HANDLER(do_join)
{
	if (terms_check(&request->join.terms, err) < 0)
		return -1;
	/* The socket passes to the login, or closes after the refusal. */
	events_remove(sandbox, &client->source);
	return login_open(sandbox, &client->source.fd, &request->join, err);
}

HANDLER(do_status)
{
	AUTO_FREE struct report *report = calloc(1, sizeof(*report));

	if (!report)
		return fail_errno(err, "cannot make a report");
	report_fill(sandbox, report, request->status.with_processes);
	return reply(client, WIRE_REPORT, report, err);
}

HANDLER(do_restrict)
{
	struct budget before = sandbox->budget;

	if (request->narrowing.reset && client->rank < RANK_ROOT)
		return fail(err, "only root can use --reset");
	if (narrow_restrict(sandbox, &request->narrowing, err) < 0)
		return -1;
	if (client->rank == RANK_ROOT || !budget_equal(before, sandbox->budget))
		log_action(sandbox, client, request->narrowing.reset ? "reset" : "restrict",
			   log_budget(&sandbox->budget).text);
	return reply(client, WIRE_OK, NULL, err);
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
	return reply(client, WIRE_OK, NULL, err);
}

HANDLER(do_resume)
{
	if (sandbox->paused)
		notice_users(sandbox, NULL, "the administrator has resumed your processes");
	cpu_set_paused(sandbox, false);
	log_action(sandbox, client, "resume", "");
	return reply(client, WIRE_OK, NULL, err);
}

HANDLER(do_reload)
{
	struct login *login;

	if (terms_check(&request->terms, err) < 0)
		return -1;
	narrow_set_terms(sandbox, &request->terms);
	LIST_FOREACH(login, &sandbox->logins, link) {
		login->timeout = request->terms.of[SET_TIMEOUT];
		tally_set_terms(login, &request->terms);
	}
	log_action(sandbox, client, "reload", log_budget(&sandbox->budget).text);
	return reply(client, WIRE_OK, NULL, err);
}

static int await_outcome(struct sandbox *sandbox, struct client *client)
{
	client->awaits_outcome = true;
	sandbox->ending.due = 0;
	return 0;
}

static bool is_in_scope(const struct sandbox *sandbox, const struct client *client,
			const struct stop_request *stop, const struct login *login)
{
	if (stop->scope == STOP_STALE)
		return login->walls != (stop->walls ? stop->walls : sandbox->terms.walls);
	return stop->scope == STOP_ALL || login->id != client->login;
}

/* It never says `whole`, which would have the caller wait for our exit. */
static int foretell_stop(struct sandbox *sandbox, const struct client *client,
			 const struct stop_request *stop, struct error *err)
{
	struct outcome outcome = { 0 };
	const struct login *login;

	forks_sweep(sandbox);
	LIST_FOREACH(login, &sandbox->logins, link) {
		if (!is_in_scope(sandbox, client, stop, login))
			continue;
		outcome.logins += login->session.fd >= 0;
		outcome.processes += (uint32_t)login->members;
		strcpy(outcome.reason, "stop");
	}
	return reply(client, WIRE_OUTCOME, &outcome, err);
}

HANDLER(do_stop)
{
	static const char *const scopes[] = { "scope=all", "scope=others", "scope=stale" };
	const struct stop_request *stop = &request->stop;
	const char *why = client->rank == RANK_ROOT && client->uid != sandbox->address.uid
				  ? "the administrator asked for it"
				  : "you asked for it";
	struct login *login;

	if (stop->scope >= ARRAY_SIZE(scopes))
		return fail(err, "unknown request");
	if (sandbox->paused && client->rank < RANK_ROOT)
		return fail(err, "the administrator has paused this sandbox");
	if (stop->dry_run)
		return foretell_stop(sandbox, client, stop, err);
	if (stop->scope == STOP_ALL)
		ending_begin_all(sandbox, "stop", why);
	LIST_FOREACH(login, &sandbox->logins, link) {
		if (!is_in_scope(sandbox, client, stop, login))
			continue;
		if (stop->scope == STOP_STALE)
			ending_begin(sandbox, login, "stale",
				     "the policy has changed; log in again");
		else
			ending_begin(sandbox, login, "stop", why);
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
	enum client_rank rank;
	int (*handle)(struct sandbox *, struct client *, const union request *, struct error *);
} requests[] = {
	{ WIRE_STATUS, RANK_OWNER, do_status }, { WIRE_RESTRICT, RANK_OWNER, do_restrict },
	{ WIRE_STOP, RANK_OWNER, do_stop },	{ WIRE_SWEEP, RANK_OWNER, do_sweep },
	{ WIRE_JOIN, RANK_HOST, do_join },	{ WIRE_PAUSE, RANK_ROOT, do_pause },
	{ WIRE_RESUME, RANK_ROOT, do_resume },	{ WIRE_RELOAD, RANK_ROOT, do_reload },
};

static int decode(struct message *message, union request *request, struct error *err)
{
	if (!message->named)
		return fail(err,
			    "this command is older than the sandbox's supervisor; run it again");
	if (fields_decode(messages_fields(message->type), message, request, FIELDS_TO_OBEY, err) ==
	    0)
		return 0;
	return err->errnum == EOPNOTSUPP ? fail(err, PROTOCOL_TOO_OLD, err->text) : -1;
}

int requests_dispatch(struct sandbox *sandbox, struct client *client, struct message *message,
		      struct error *err)
{
	union request request;

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		if (requests[i].type != message->type)
			continue;
		if (client->rank < requests[i].rank)
			return fail(err, "only root can do that");
		if (decode(message, &request, err) < 0)
			return -1;
		return requests[i].handle(sandbox, client, &request, err);
	}
	return fail(err, PROTOCOL_TOO_OLD, "this request");
}

/* The requests. This is a trust boundary: the table at the end is all that can be asked. */
#include "supervisor/inputs/inputs.h"

#include <string.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/state/holders.h"
#include "lib/state/overrides.h"
#include "lib/wire/protocol.h"
#include "supervisor/budget/backend.h"
#include "supervisor/budget/meter.h"
#include "supervisor/logins/logins.h"
#include "supervisor/output/notice.h"
#include "supervisor/output/terminal.h"

union request {
	struct join join;
	struct status_request status;
	struct restrict_request restriction;
	struct stop_request stop;
	struct reload_request reload;
	struct extend_request extend;
	struct resume_request resume;
	struct announce_request announce;
};

static int reply(const struct client *client, enum wire_type type, const void *data,
		 struct error *err)
{
	return messages_send(client->source.fd, type, data, 0) < 0
		       ? fail_errno(err, "cannot answer")
		       : 0;
}

static void log_action(const struct sandbox *sandbox, uid_t by, const char *action,
		       const char *detail)
{
	notice_log(sandbox, LOG_NOTICE, action, "by_uid=%u%s%s", by, detail[0] ? " " : "", detail);
}

static bool has_authority(const struct client *client)
{
	return client->rank == RANK_MANAGER || client->rank == RANK_ROOT;
}

/* Only root may say that it acts for another. */
static uid_t actor(const struct client *client, uid_t claimed)
{
	return client->rank == RANK_ROOT ? claimed : client->uid;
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
	const struct restrict_request *restriction = &request->restriction;
	uid_t by = actor(client, restriction->by);
	struct budget before = sandbox->budget;
	struct log_value pairs;
	int result;

	if ((restriction->reset || restriction->seconds) && !has_authority(client))
		return fail(err, "only root and the account's managers can use %s",
			    restriction->reset ? "--reset" : "--for");
	/* One that cannot be stored fails, and binds this sandbox all the same. */
	result = sandbox_overrides_restrict(sandbox, restriction, has_authority(client), by, err);
	pairs = overrides_log_restriction(&sandbox->budget, restriction->seconds);
	if ((result == 0 && has_authority(client)) || !budget_equal(before, sandbox->budget))
		log_action(sandbox, by, restriction->reset ? "reset" : "restrict", pairs.text);
	return result < 0 ? -1 : reply(client, WIRE_OK, NULL, err);
}

HANDLER(do_extend)
{
	if (sandbox_overrides_extend(sandbox, &request->extend, actor(client, request->extend.by),
				     err) < 0)
		return -1;
	return reply(client, WIRE_OK, NULL, err);
}

HANDLER(do_pause)
{
	if (sandbox->ending.whole)
		return fail(err, "the sandbox is being stopped");
	members_sweep(sandbox);
	if (!sandbox->paused)
		notice_users(sandbox, NULL, "the administrator has paused your processes");
	cpu_set_paused(sandbox, true);
	log_action(sandbox, client->uid, "pause", "");
	if (sandbox_overrides_pause(sandbox, true, client->uid, err) < 0)
		return -1;
	return reply(client, WIRE_OK, NULL, err);
}

HANDLER(do_resume)
{
	if (sandbox->paused)
		notice_users(sandbox, NULL, "the administrator has resumed your processes");
	cpu_set_paused(sandbox, false);
	log_action(sandbox, actor(client, request->resume.by), "resume", "");
	if (sandbox_overrides_pause(sandbox, false, 0, err) < 0)
		return -1;
	return reply(client, WIRE_OK, NULL, err);
}

/* The sender's name is the one that root has noted for the uid, and never the message's. */
HANDLER(do_announce)
{
	char name[ACCOUNT_NAME_SIZE] = "root", from[64], text[ANNOUNCE_SIZE];
	char line[sizeof(from) + sizeof(text) + 32];
	struct terminal_count count;

	if (client->uid != 0 && !holder_read(client->uid, name))
		text_format(name, sizeof(name), "uid %u", client->uid);
	text_format(line, sizeof(line), "message from %s: %s",
		    text_escape(from, sizeof(from), name),
		    text_escape(text, sizeof(text), request->announce.text));
	members_sweep(sandbox);
	count = terminal_write_all(sandbox, NULL, line);
	notice_log(sandbox, LOG_NOTICE, "announce", "by_uid=%u terminals=%u blocked=%u text=%s",
		   client->uid, count.reached, count.blocked,
		   log_value(request->announce.text).text);
	return reply(client, WIRE_OUTCOME,
		     &(struct outcome){ .terminals = count.reached, .blocked = count.blocked },
		     err);
}

HANDLER(do_reload)
{
	const struct reload_request *reload = &request->reload;

	if (terms_check(&reload->terms, err) < 0 ||
	    timed_rules_reload(sandbox, &reload->terms, reload->timed_rules,
			       reload->timed_rules_size, err) < 0)
		return -1;
	limits_set_timeouts(sandbox);
	sandbox->room.memory_cap = sandbox->terms.of[SET_MAX_MEMORY];
	log_action(sandbox, client->uid, "reload", log_budget(&sandbox->budget).text);
	return reply(client, WIRE_OK, NULL, err);
}

/* For the limits that only root can set. */
HANDLER(do_shared)
{
	return reply(client, WIRE_WELCOME, &(struct welcome){ .shared = sandbox->shared }, err);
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
static int predict_stop(struct sandbox *sandbox, const struct client *client,
			const struct stop_request *stop, struct error *err)
{
	struct outcome outcome = { 0 };
	const struct login *login;

	members_sweep(sandbox);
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
	const char *why = has_authority(client) && client->uid != sandbox->address.uid
				  ? "the administrator asked for it"
				  : "you asked for it";
	struct login *login;

	if (stop->scope >= ARRAY_SIZE(scopes))
		return fail(err, "unknown request");
	if (sandbox->paused && !has_authority(client))
		return fail(err, "the administrator has paused this sandbox");
	if (stop->dry_run)
		return predict_stop(sandbox, client, stop, err);
	/* The stop goes ahead even if the pause stays stored, which `list` then shows. */
	if (stop->scope == STOP_ALL && has_authority(client) &&
	    sandbox_overrides_pause(sandbox, false, 0, err) < 0)
		log_system(LOG_ERR, "%s stays paused: %s", sandbox->user, strerror(errno));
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
	if (has_authority(client) || ending_in_progress(sandbox))
		log_action(sandbox, client->uid, "stop", scopes[stop->scope]);
	return await_outcome(sandbox, client);
}

HANDLER(do_sweep)
{
	deadlines_apply(sandbox);
	return await_outcome(sandbox, client);
}

#define BY(rank) (1U << RANK_##rank)
#define BY_ANYONE (BY(OWNER) | BY(MANAGER) | BY(HOST))

/* clang-format off */
static const struct {
	enum wire_type type;
	unsigned int ranks; /* besides root */
	int (*handle)(struct sandbox *, struct client *, const union request *, struct error *);
} requests[] = {
	{ WIRE_STATUS, BY_ANYONE, do_status },
	{ WIRE_RESTRICT, BY_ANYONE, do_restrict },
	{ WIRE_STOP, BY_ANYONE, do_stop },
	{ WIRE_SWEEP, BY_ANYONE, do_sweep },
	{ WIRE_PAUSE, BY(MANAGER), do_pause },
	{ WIRE_RESUME, BY(MANAGER), do_resume },
	{ WIRE_EXTEND, BY(MANAGER), do_extend },
	{ WIRE_ANNOUNCE, BY(MANAGER), do_announce },
	{ WIRE_JOIN, BY(HOST), do_join },
	{ WIRE_SHARED, 0, do_shared },
	{ WIRE_RELOAD, 0, do_reload },
};
/* clang-format on */

int requests_dispatch(struct sandbox *sandbox, struct client *client, struct message *message,
		      struct error *err)
{
	union request request;

	/* The connection may be older than the reload, or the rule, that ended the right. */
	if (client->rank == RANK_MANAGER && !phase_has_manager(sandbox->account.phase, client->uid))
		return fail(err, "you are no longer a manager of this account");
	if (client->nested && message->type != WIRE_STATUS)
		return fail(err, "a run cannot change or stop the sandbox around it; do that "
				 "outside the run");
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		if (requests[i].type != message->type)
			continue;
		if (client->rank != RANK_ROOT && !(requests[i].ranks & 1U << client->rank))
			return fail(err, "only root%s can do that",
				    requests[i].ranks & BY(MANAGER) ? " and the account's managers"
								    : "");
		if (messages_decode(message, &request, FIELDS_TO_OBEY, err) < 0)
			return err->errnum == EOPNOTSUPP ? fail(err, PROTOCOL_TOO_OLD, err->text)
							 : -1;
		return requests[i].handle(sandbox, client, &request, err);
	}
	return fail(err, PROTOCOL_TOO_OLD, "this request");
}

/* The PAM entry points. */
#include <inttypes.h>
#include <limits.h>
#include <security/pam_modutil.h>
#include <shadow.h>
#include <string.h>
#include <syslog.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/timeout.h"
#include "lib/enter/enter.h"
#include "module.h"

#define EXPORT __attribute__((visibility("default")))

/* How often a session starts over for an edit. Under edits without end, the last try stands. */
#define MAX_RESTARTS 2
/* No status of PAM's. */
#define RESTART (-1)
/* How long a refused ssh connection lasts if it is there to change an expired password. */
#define PASSWD_TIME (300 * SECOND)
#define SECONDS_PER_DAY 86400

static const char *item_of(pam_handle_t *pamh, int type)
{
	const void *item = NULL;

	return pam_get_item(pamh, type, &item) == PAM_SUCCESS && item ? item
	       : type == PAM_RHOST				      ? ""
								      : "?";
}

static void log_for_user(pam_handle_t *pamh, int priority, const char *what, const char *text)
{
	char user[256], line[2048];

	pam_syslog(pamh, priority, "%s user=%s: %s", what,
		   text_escape(user, sizeof(user), item_of(pamh, PAM_USER)),
		   text_escape(line, sizeof(line), text));
}

static bool is_user_manager(pam_handle_t *pamh)
{
	return strcmp(item_of(pamh, PAM_SERVICE), "systemd-user") == 0;
}

static void record_refusal(pam_handle_t *pamh, struct host host, const struct decision *decision,
			   const struct error *err)
{
	int64_t suppressed;
	char count[64];

	if (!crowd_records_refusal(host, decision->account.uid, &suppressed)) {
		if (suppressed == 0)
			log_for_user(pamh, LOG_WARNING, "flood",
				     "most further refusals are only counted");
		return;
	}
	text_format(count, sizeof(count), "%" PRId64 " refusals were only counted", suppressed);
	if (suppressed > 0)
		log_for_user(pamh, LOG_WARNING, "flood", count);
	log_for_user(pamh, LOG_ERR, "refused", err->text);
	/* That is no login, and the one that started it gets its own record. */
	if (!is_user_manager(pamh))
		spawn_for_refusal(decision, item_of(pamh, PAM_SERVICE), err->text, suppressed);
}

/* Not PAM_SESSION_ERR, after which sudo runs the command. And sudo always asks for silence. */
static int refuse(pam_handle_t *pamh, const struct decision *decision, const struct error *err)
{
	struct host host = host_identify(item_of(pamh, PAM_SERVICE));
	char line[sizeof(err->text)];

	record_refusal(pamh, host, decision, err);
	/* A job has nobody to tell, and libpam would log that each time. */
	if (!host.batch)
		pam_error(pamh, "sandlock: login refused: %s",
			  text_escape(line, sizeof(line), err->text));
	return PAM_PERM_DENIED;
}

static bool password_has_expired(pam_handle_t *pamh, const char *user)
{
	const struct spwd *entry = user ? pam_modutil_getspnam(pamh, user) : NULL;
	long today = time(NULL) / SECONDS_PER_DAY;

	return entry && (entry->sp_lstchg == 0 ||
			 (entry->sp_lstchg > 0 && entry->sp_max >= 0 &&
			  today - entry->sp_lstchg - PASSWORD_GRACE >= entry->sp_max));
}

static bool gave_password(pam_handle_t *pamh)
{
	/* sshd lists the methods that succeeded, a line each. */
	const char *methods = pam_getenv(pamh, "SSH_AUTH_INFO_0");

	return methods && (text_starts(methods, "password\n") || strstr(methods, "\npassword\n"));
}

static int check_entry(struct host host, struct error *err)
{
	struct tag tag;

	if (tag_get(0, &tag))
		return fail(err,
			    "a confined account cannot be entered from inside a sandbox; log in "
			    "to it directly");
	if (!host.forks && host_has_threads())
		return fail(err, "this program has threads, and is not known to fork for each "
				 "session, so its sessions cannot be confined");
	return 0;
}

static int get_ticket(pam_handle_t *pamh, int flags, struct session *session,
		      const struct decision *decision, struct error *err)
{
	struct helper_answer answer = { 0 };
	struct host host = session->host;
	AUTO_CLOSE int place = -1;
	int result;

	session->silent = host.batch || (flags & PAM_SILENT);
	if (check_entry(host, err) < 0 ||
	    (decision->match.enforce &&
	     crowd_queue(pamh, host, decision->account.uid, RATE_JOBS, &place, err) < 0))
		return -1;
	result = spawn_for_session(decision, session, &answer, handoff_ticket(), err);
	if (answer.would_refuse[0])
		log_for_user(pamh, LOG_WARNING, "would have refused", answer.would_refuse);
	return result;
}

static int confine(pam_handle_t *pamh, struct host host, uid_t uid, struct error *err)
{
	struct ticket *ticket = handoff_ticket();

	for (size_t i = 0; i < ticket->warning_count; i++)
		log_for_user(pamh, LOG_WARNING, "warning", ticket->warnings[i]);
	for (size_t i = 0; i < ticket->env_count; i++) {
		if (pam_putenv(pamh, ticket->env[i]) != PAM_SUCCESS) {
			ticket_close(ticket);
			return fail(err, "cannot set %s", ticket->env[i]);
		}
	}
	return handoff_confine(host, uid, err);
}

/* `systemd --user` needs a cgroup tree of its own, so it cannot run inside the sandbox. */
static int refuse_user_manager(pam_handle_t *pamh, const struct decision *decision)
{
	if (!decision->match.enforce)
		return PAM_SUCCESS;
	log_for_user(pamh, LOG_INFO, "refused", "a confined account has no systemd user manager");
	return PAM_PERM_DENIED;
}

static int open_session(pam_handle_t *pamh, int flags, int argc, const char **argv, int restarts)
{
	static const char *const verdicts[] = { "no rule matches", "exempt", "confined" };
	AUTO_DECISION struct decision decision;
	struct session session = { .service = item_of(pamh, PAM_SERVICE),
				   .remote = item_of(pamh, PAM_RHOST) };
	struct host host;
	struct error err;
	enum verdict verdict = decide(pamh, argc, argv, restarts > 0, &decision, &err);
	struct error arming;

	if (decision.debug && verdict != VERDICT_ERROR)
		log_for_user(pamh, LOG_DEBUG, "decided", verdicts[verdict]);
	if (verdict == VERDICT_UNMATCHED || verdict == VERDICT_EXEMPT)
		return PAM_SUCCESS;
	if (handoff_is_taken(pamh)) {
		error_format(&err, 0, "this program has another confined session open");
		return refuse(pamh, &decision, &err);
	}
	host = session.host = host_identify(session.service);
	/* PAM does not tell a session module what the account stack returned. */
	session.expired = host.carrier && password_has_expired(pamh, decision.account.name) &&
			  !spawn_for_expiry(session.service, gave_password(pamh));
	if (verdict == VERDICT_CONFINED && is_user_manager(pamh))
		return refuse_user_manager(pamh, &decision);
	/* Armed before anything can fail: some hosts fork whatever we return. */
	if (handoff_arm(pamh, &arming) < 0) {
		err = arming;
	} else if (verdict == VERDICT_CONFINED) {
		bool got = get_ticket(pamh, flags, &session, &decision, &err) == 0;

		/* From here on `reload` finds this login. One that came earlier has missed it. */
		if (restarts < MAX_RESTARTS &&
		    (got ? decision_is_outdated(&decision) : err.errnum == ERESTART)) {
			if (got)
				ticket_close(handoff_ticket());
			handoff_disarm();
			return RESTART;
		}
		if (got && confine(pamh, host, decision.account.uid, &err) == 0)
			return PAM_SUCCESS;
	}
	/*
	 * sshd needs a child to deliver the reason, and runs nothing in it. An unknown host may be
	 * a server that has other users to fork for.
	 */
	if (host.carrier)
		handoff_turn_away(session.expired ? PASSWD_TIME
						  : timeout_under_load(ENTER_REFUSAL_TIME));
	else if (!host.forks && host_has_threads())
		handoff_disarm();
	return refuse(pamh, &decision, &err);
}

EXPORT int pam_sm_open_session(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
	int result = RESTART;

	/* A stack may name the module twice, itself and through an include. */
	if (handoff_is_open(pamh))
		return PAM_SUCCESS;
	for (int restarts = 0; result == RESTART; restarts++)
		result = open_session(pamh, flags, argc, argv, restarts);
	return result;
}

EXPORT int pam_sm_close_session(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
	(void)flags;
	(void)argc;
	(void)argv;
	handoff_close(pamh);
	return PAM_SUCCESS;
}

static int check_account(pam_handle_t *pamh, int argc, const char **argv, int restarts)
{
	struct session session = { .service = item_of(pamh, PAM_SERVICE),
				   .remote = item_of(pamh, PAM_RHOST) };
	AUTO_DECISION struct decision decision;
	struct helper_answer answer;
	AUTO_CLOSE int place = -1;
	struct error err;
	enum verdict verdict = decide(pamh, argc, argv, restarts > 0, &decision, &err);

	if (verdict != VERDICT_CONFINED)
		return verdict == VERDICT_ERROR ? refuse(pamh, &decision, &err) : PAM_SUCCESS;
	session.host = host_identify(session.service);
	if (session.host.batch && decision.match.enforce &&
	    crowd_queue(pamh, session.host, decision.account.uid, RATE_CHECKED_JOBS, &place, &err) <
		    0)
		return refuse(pamh, &decision, &err);
	if (spawn_for_session(&decision, &session, &answer, NULL, &err) == 0)
		return PAM_SUCCESS;
	return restarts < MAX_RESTARTS && err.errnum == ERESTART ? RESTART
								 : refuse(pamh, &decision, &err);
}

EXPORT int pam_sm_acct_mgmt(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
	int result = RESTART;

	(void)flags;
	for (int restarts = 0; result == RESTART; restarts++)
		result = check_account(pamh, argc, argv, restarts);
	return result;
}

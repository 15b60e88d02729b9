/* The PAM entry points. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/timeout.h"
#include "lib/enter/enter.h"
#include "lib/protocol/overrides.h"
#include "lib/spec/admission.h"
#include "module.h"

#define EXPORT __attribute__((visibility("default")))

/* How often a session starts over for an edit. Under edits without end, the last try stands. */
#define MAX_RESTARTS 2
/* No status of PAM's. */
#define RESTART (-1)
/* How long a refused ssh connection lasts if it is there to change an expired password. */
#define PASSWD_TIME (300 * SECOND)

static const char *item_of(pam_handle_t *pamh, int type)
{
	const void *item = NULL;

	return pam_get_item(pamh, type, &item) == PAM_SUCCESS && item ? item : "?";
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

static void record_refusal(pam_handle_t *pamh, struct host host, const struct spec *spec,
			   const struct error *err)
{
	int64_t suppressed;
	char count[64];

	if (!crowd_records_refusal(host, spec->account.uid, &suppressed)) {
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
		spawn_for_refusal(spec, item_of(pamh, PAM_SERVICE), err->text, suppressed);
}

/* Not PAM_SESSION_ERR, after which sudo runs the command. And sudo always asks for silence. */
static int refuse(pam_handle_t *pamh, const struct spec *spec, const struct error *err)
{
	struct host host = host_identify(item_of(pamh, PAM_SERVICE));
	char line[sizeof(err->text)];

	record_refusal(pamh, host, spec, err);
	/* A job has nobody to tell, and libpam would log that each time. */
	if (!host.batch)
		pam_error(pamh, "sandlock: login refused: %s",
			  text_escape(line, sizeof(line), err->text));
	return PAM_PERM_DENIED;
}

static bool must_change_password(pam_handle_t *pamh, const struct spec *spec)
{
	return spec->account.name &&
	       expiry_forces_change(pamh, item_of(pamh, PAM_SERVICE), spec->account.name);
}

static int check_entry(pam_handle_t *pamh, struct host host, const struct spec *spec,
		       struct error *err)
{
	struct tag tag;

	if (tag_get(0, &tag))
		return fail(err,
			    "a confined account cannot be entered from inside a sandbox; log in "
			    "to it directly");
	if (!host.forks && host_has_threads())
		return fail(err, "this program has threads, and is not known to fork for each "
				 "session, so its sessions cannot be confined");
	if (host.batch && admission_check_job(spec, err) < 0) {
		if (spec_number(spec, SET_ENFORCE))
			return -1;
		log_for_user(pamh, LOG_WARNING, "would have refused", err->text);
	}
	/* passwd cannot work inside the walls. After a refusal sshd runs it, and nothing else. */
	if (host.carrier && spec_number(spec, SET_ENFORCE) && must_change_password(pamh, spec))
		return fail(err, "the password has expired; change it, then log in again");
	return 0;
}

static bool is_hushed(const struct account *account)
{
	char path[PATH_MAX];
	struct stat file;

	return text_format(path, sizeof(path), "%s/.hushlogin", account->home) &&
	       lstat(path, &file) == 0;
}

static int get_ticket(pam_handle_t *pamh, int flags, struct host host,
		      const struct decision *decision, struct error *err)
{
	struct wire_session session = { .batch = host.batch, .decided_at = decision->began };
	const struct spec *spec = &decision->spec;
	AUTO_CLOSE int place = -1;

	session.silent = host.batch || (flags & PAM_SILENT) || is_hushed(&spec->account);
	text_format(session.service, sizeof(session.service), "%s", item_of(pamh, PAM_SERVICE));
	if (check_entry(pamh, host, spec, err) < 0 ||
	    (spec_number(spec, SET_ENFORCE) &&
	     crowd_queue(pamh, host, spec->account.uid, &place, err) < 0))
		return -1;
	return spawn_for_ticket(spec, &session, handoff_ticket(), err);
}

static int confine(pam_handle_t *pamh, struct host host, const struct spec *spec, struct error *err)
{
	struct ticket *ticket = handoff_ticket();

	/* A host that we do not know may keep its own variables there, such as HOME and DISPLAY. */
	if (environment_keep(spec, err) < 0 || (host.forks && !host.early && !host.no_env &&
						environment_distrust(spec, ticket, err) < 0)) {
		ticket_close(ticket);
		return -1;
	}
	if (host.no_env && spec_value(spec, SET_ENV)->count)
		ticket_warn(ticket, "env: this program passes no variables on from PAM");
	for (size_t i = 0; i < ticket->warning_count; i++)
		log_for_user(pamh, LOG_WARNING, "warning", ticket->warnings[i]);
	for (size_t i = 0; i < ticket->env_count; i++) {
		if (pam_putenv(pamh, ticket->env[i]) != PAM_SUCCESS) {
			ticket_close(ticket);
			return fail(err, "cannot set %s", ticket->env[i]);
		}
	}
	return handoff_confine(host, spec->account.uid, err);
}

/* It needs a cgroup tree of its own, so it cannot run inside the sandbox, and must not run outside.
 */
static int refuse_user_manager(pam_handle_t *pamh, const struct spec *spec)
{
	if (!spec_number(spec, SET_ENFORCE))
		return PAM_SUCCESS;
	log_for_user(pamh, LOG_INFO, "refused", "a confined account has no systemd user manager");
	return PAM_PERM_DENIED;
}

static int open_session(pam_handle_t *pamh, int flags, int argc, const char **argv,
			bool may_restart)
{
	static const char *const verdicts[] = { "no rule matches", "exempt", "confined" };
	AUTO_DECISION struct decision decision;
	struct host host;
	struct error err;
	enum verdict verdict = decide(pamh, argc, argv, &decision, &err);
	struct error arming;

	if (decision.debug && verdict != VERDICT_ERROR)
		log_for_user(pamh, LOG_DEBUG, "decided", verdicts[verdict]);
	if (verdict == VERDICT_UNMATCHED || verdict == VERDICT_EXEMPT)
		return PAM_SUCCESS;
	if (handoff_is_taken(pamh)) {
		error_format(&err, 0, "this program has another confined session open");
		return refuse(pamh, &decision.spec, &err);
	}
	host = host_identify(item_of(pamh, PAM_SERVICE));
	if (verdict == VERDICT_CONFINED && is_user_manager(pamh))
		return refuse_user_manager(pamh, &decision.spec);
	/* Armed before anything can fail: some hosts fork whatever we return. */
	if (handoff_arm(pamh, &arming) < 0) {
		err = arming;
	} else if (verdict == VERDICT_CONFINED &&
		   get_ticket(pamh, flags, host, &decision, &err) == 0) {
		/* From here on `reload` finds this login. One that came earlier has missed it. */
		if (may_restart && decision_is_outdated(&decision)) {
			ticket_close(handoff_ticket());
			handoff_disarm();
			return RESTART;
		}
		if (confine(pamh, host, &decision.spec, &err) == 0)
			return PAM_SUCCESS;
	}
	/*
	 * sshd needs a child to deliver the reason, and runs nothing in it. An unknown host may be
	 * a server that has other users to fork for.
	 */
	if (host.carrier)
		handoff_turn_away(must_change_password(pamh, &decision.spec)
					  ? PASSWD_TIME
					  : timeout_under_load(ENTER_REFUSAL_TIME));
	else if (!host.forks && host_has_threads())
		handoff_disarm();
	return refuse(pamh, &decision.spec, &err);
}

EXPORT int pam_sm_open_session(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
	int result = RESTART;

	/* A stack may name the module twice, itself and through an include. */
	if (handoff_is_open(pamh))
		return PAM_SUCCESS;
	for (int restarts = 0; result == RESTART; restarts++)
		result = open_session(pamh, flags, argc, argv, restarts < MAX_RESTARTS);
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

EXPORT int pam_sm_acct_mgmt(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
	AUTO_DECISION struct decision decision;
	struct error err;
	enum verdict verdict = decide(pamh, argc, argv, &decision, &err);
	const struct spec *spec = &decision.spec;

	(void)flags;
	if (verdict == VERDICT_CONFINED &&
	    (spawn_check_helper(&err) < 0 ||
	     (spec_number(spec, SET_ENFORCE) && overrides_admit(spec, &err) < 0)))
		verdict = VERDICT_ERROR;
	return verdict == VERDICT_ERROR ? refuse(pamh, spec, &err) : PAM_SUCCESS;
}

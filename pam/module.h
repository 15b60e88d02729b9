/* The parts of the module. It runs inside sshd and su: it never prints, and exits only a child. */
#pragma once

#include <security/pam_ext.h>
#include <security/pam_modules.h>

#include "lib/enter/ticket.h"
#include "lib/policy/compiled.h"
#include "lib/policy/file.h"
#include "lib/state/turns.h"
#include "lib/wire/helper_messages.h"

/* verdict.c: the module's arguments and the policy. */

struct decision {
	struct account account;
	struct records policy; /* compiled */
	struct compiled_match match;
	int64_t began; /* before the policy was read */
	struct compiled_stamps stamps;
	struct stamp groups; /* of /etc/group, before the account was looked up */
	bool debug;
};

/* True if what it rests on has been edited since. */
bool decision_is_outdated(const struct decision *decision);

void decision_free(struct decision *decision);
#define AUTO_DECISION __attribute__((cleanup(decision_free)))

/*
 * Fills in the decision, even on an error. Root, exempt= and minimum_uid= need no policy. With
 * `recompile` the stored one is not used.
 */
MUST_CHECK enum verdict decide(pam_handle_t *pamh, int argc, const char **argv, bool recompile,
			       struct decision *decision, struct error *err);

/* host.c: the program that loaded us. */

struct host {
	bool forks;   /* it is known to start the user's process with fork() */
	bool carrier; /* its first child carries the connection, and forks the user's processes */
	bool batch;   /* it starts jobs that were arranged beforehand */
	bool early;   /* it reads PAM's environment before it forks */
	bool no_env;  /* it never reads it */
	bool sets_securebits; /* after the session has opened, and fails if they are locked */
};

struct host host_identify(const char *service);
bool host_has_threads(void);

/* crowd.c: too many logins at once. */

/*
 * Takes a place among the account's waiting logins, which lasts until *place is closed. A job is
 * also counted against `rate`.
 */
MUST_CHECK int crowd_queue(pam_handle_t *pamh, struct host host, uid_t uid, enum turn_rate rate,
			   int *place, struct error *err);

/* False for a refusal that is one of a flood. *suppressed is how many such came just before. */
bool crowd_records_refusal(struct host host, uid_t uid, int64_t *suppressed);

/* spawn.c: running the helper, the compiler and the command. */

/* Returns a descriptor of the compiled policy. compiler/main.c says what `again` does. */
MUST_CHECK int spawn_for_policy(const char *conf, const char *user, bool last_good, bool again,
				struct error *err);

/* Has the command take from the account's uid what an earlier holder had. */
void spawn_for_new_holder(const char *conf, const char *name);

/* Has the helper record a refused login. If it cannot, syslog still has the refusal. */
void spawn_for_refusal(const struct decision *decision, const char *service, const char *reason,
		       int64_t suppressed);

struct session {
	struct host host;
	const char *service, *remote;
	bool silent, expired; /* as in struct helper_request */
};

/*
 * Has the helper resolve the account's rules. It then makes the ticket and hands over the
 * variables; with no `ticket` it only checks that the account may log in.
 */
MUST_CHECK int spawn_for_session(const struct decision *decision, const struct session *session,
				 struct helper_answer *answer, struct ticket *ticket,
				 struct error *err);
MUST_CHECK int spawn_for_attach(uid_t uid, int session, struct error *err);

/* True if the service's account stack lets an expired password pass. False if that is not known. */
bool spawn_for_expiry(const char *service, bool by_password);

/* environment.c: the variables that the helper gives to the work. */

/* With `clear`, environment_apply() first takes out what the account may have put there. */
void environment_begin(bool clear);
MUST_CHECK int environment_add(const char *variable, struct error *err);
void environment_forget(void);

/* Puts what was kept into PAM's environment, unless it is there already. */
MUST_CHECK int environment_apply(pam_handle_t *pamh, struct error *err);

/* Puts back what that replaced, and forgets. */
MUST_CHECK int environment_withdraw(pam_handle_t *pamh, struct error *err);

/* handoff.c: what happens when the host forks. */

/* From here on the host's children exit, until one of the calls below says otherwise. */
MUST_CHECK int handoff_arm(pam_handle_t *pamh, struct error *err);
void handoff_disarm(void);

/* Lets sshd start a carrier that delivers a refusal, and kills that carrier after so long. */
void handoff_turn_away(int64_t lifetime);

/* Where the ticket is to be put. */
struct ticket *handoff_ticket(void);

/* Makes the host's children enter the ticket; an unknown host enters it itself, at once. */
MUST_CHECK int handoff_confine(struct host host, uid_t uid, struct error *err);

/* The session is over. */
void handoff_close(const pam_handle_t *pamh);

/* True if this handle has a confined session open. */
bool handoff_is_open(const pam_handle_t *pamh);

/* True if another PAM handle of this process has a confined session open. */
bool handoff_is_taken(const pam_handle_t *pamh);

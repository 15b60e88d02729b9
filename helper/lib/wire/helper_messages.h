/*
 * What the module and the helper say to each other. The module sends one request:
 *
 *   WIRE_SESSION  The helper resolves the account's rules and answers WIRE_OK with a struct
 *                 helper_answer. Unless `check_only`, the ticket follows, then a WIRE_VARIABLE for
 *                 each variable of the work's environment, and an empty one.
 *   WIRE_ATTACH   It fits the login in with logind, and answers WIRE_OK.
 *   WIRE_EXPIRY   It reads the service's account stack, and answers WIRE_OK with `expiry_ignored`.
 *   WIRE_REFUSAL  It records a refused login in the history, and does not answer.
 *
 * An error can come in place of any answer. If its errnum is ERESTART, the helper did not find in
 * the compiled policy what the module found, and the module should compile it again.
 */
#pragma once

#include <limits.h>

#include "lib/wire/fields.h"

/* Of an account's groups, and of its rules. */
#define HELPER_MAX_LIST 1024

struct helper_request {
	int fds[1]; /* the compiled policy; for WIRE_ATTACH, the connection to the supervisor */
	uid_t uid;
	char user[1024], service[32];

	/* WIRE_REFUSAL */
	char reason[512], state_dir[PATH_MAX];
	int64_t keep;	    /* the policy's `history`; -1 if that is not known */
	int64_t suppressed; /* the refusals since the last record, which have none of their own */

	/* WIRE_EXPIRY */
	bool by_password; /* the user gave the expired password */

	/* WIRE_SESSION. The account is as the host's name service sees it. */
	int64_t decided_at;  /* as in struct wire_session */
	bool batch, silent;  /* the same */
	bool check_only;     /* for the account stack: would it be let in? */
	bool no_env;	     /* the host passes no variables on from PAM */
	bool may_clear_env;  /* the host keeps none of its own there */
	bool expired;	     /* this is sshd, and it will have the account's password changed */
	bool lists_too_long; /* so they are empty, and the helper looks both up itself */
	gid_t gid;
	char home[PATH_MAX];
	char remote[256]; /* PAM_RHOST, or empty */
	uint32_t group_count, rule_count;
	gid_t groups[HELPER_MAX_LIST];
	uint32_t rules[HELPER_MAX_LIST]; /* from compiled_match() */
};

struct helper_answer {
	bool clear_env;		 /* PAM's variables are to go before the helper's are set */
	bool expiry_ignored;	 /* sshd will not have the expired password changed */
	char would_refuse[1024]; /* why it would have been refused, but for enforce = false */
};

struct helper_variable {
	char text[4 * PATH_MAX]; /* NAME=value */
};

extern const struct field helper_request_fields[], helper_answer_fields[], helper_variable_fields[];

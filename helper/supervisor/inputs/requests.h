/* What can be asked over the control socket, and by whom. */
#pragma once

#include "supervisor/state/sandbox.h"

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

/* Carries out a message that was read into a `union request`. It may take the client's socket. */
MUST_CHECK int requests_dispatch(struct sandbox *sandbox, struct client *client,
				 const struct message *message, struct error *err);

/* Answers those who wait for an ending to finish. */
void requests_report_outcome(struct sandbox *sandbox);

/* A limit event: what a limit did, and the words for it. */
#pragma once

#include "supervisor/state/sandbox.h"

enum limit_action {
	LIMIT_REFUSED,
	LIMIT_KILLED,
	LIMIT_THROTTLED,
	LIMIT_STOPPED,
};

/* Whose limit it was. */
enum limit_scope {
	SCOPE_SANDBOX,
	SCOPE_POOL,
	SCOPE_SLICE, /* one that the site has set on a cgroup further up */
	SCOPE_HOST,
};

/* The log, the history, the terminals, `status`, a run's totals and its callback all get this. */
struct limit_hit {
	enum setting_id setting;
	enum limit_action action;
	enum limit_scope scope;
	int64_t cap;	  /* notice.c fills it in for a setting of the whole sandbox */
	const char *pool; /* its name, for SCOPE_POOL */
	int64_t use;
	int64_t amount;	  /* the memory asked for, the size of the process killed, or its threads */
	int64_t in_files; /* the part of the use that lies in files in memory */
	bool as_writer;	  /* it was killed for adding to those */
	bool by_kernel;
	bool decides;	     /* though it killed nothing, it is the verdict on a run's command */
	pid_t pid;	     /* 0 if it is not known */
	const char *command; /* if the process may be gone */
	/* For a limit that the kernel holds by itself. Such an event brings its own cap. */
	const char *lacking; /* what has run out, such as "space" or "semaphores" */
	const char *where;   /* the folders, if it is about files */
	int64_t count;	     /* how many the limit allows, if it is not about space */

	/* Set by notice.c. */
	const char *name;   /* of the limit, in the log, unless it is given */
	bool not_enforced;  /* with enforce = false, it only would have happened */
	int64_t suppressed; /* how many like it were left out of the log before this one */
};

/* "refused", "would-kill" and so on. */
const char *limit_action_name(const struct limit_hit *hit);

/* The sentence for users. */
struct limit_sentence {
	char text[200];
};

struct limit_sentence limit_describe(const struct limit_hit *hit);

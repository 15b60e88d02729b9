/* What a limit did, and the words for it. */
#pragma once

#include "supervisor/state/sandbox.h"

enum limit_action {
	LIMIT_REFUSED,
	LIMIT_KILLED
};

/* Whose limit it was. */
enum limit_scope {
	SCOPE_SANDBOX,
	SCOPE_POOL,
	SCOPE_SLICE, /* one that the site has set on a cgroup further up */
	SCOPE_HOST,
};

struct limit_hit {
	enum setting_id setting; /* of the budget; or max_tasks, or max_cpu_time */
	enum limit_action action;
	enum limit_scope scope;
	int64_t cap; /* of what lies above the sandbox, or of max_cpu_time */
	int64_t use;
	int64_t amount;	  /* the memory asked for, the size of the process killed, or its threads */
	int64_t in_files; /* the part of the use that lies in files in memory */
	bool as_writer;	  /* it was killed for adding to those */
	bool by_kernel;
	pid_t pid;	     /* 0 if it is not known */
	const char *command; /* if the process may be gone */
};

/* The limit as the log names it, and its value. */
const char *limit_name(const struct limit_hit *hit);
int64_t limit_cap(const struct sandbox *sandbox, const struct limit_hit *hit);

/* Fills in the event's text. Its command must be set. */
void limit_describe(const struct sandbox *sandbox, const struct limit_hit *hit,
		    struct limit_event *event);

/* For a login that begins while the sandbox is full. */
void limit_describe_reserve(const struct sandbox *sandbox, char *out, size_t size);

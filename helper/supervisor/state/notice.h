/* Saying why: to the user's terminals, to `sandlock run`, and to syslog. */
#pragma once

#include "lib/protocol/log_value.h"
#include "supervisor/state/sandbox.h"

enum limit_action {
	LIMIT_REFUSED,
	LIMIT_KILLED
};

struct limit_hit {
	enum setting_id setting; /* one of the three of the budget */
	enum limit_action action;
	int64_t use;
	int64_t amount; /* the memory asked for, or the size of the process killed */
	pid_t pid;	/* 0 if the kernel chose it */
};

/* Rate-limited. With enforce = false it only logs what would have happened. */
void notice_limit(struct sandbox *sandbox, const struct limit_hit *hit);
void notice_throttle(struct sandbox *sandbox);

/* One line for the users of a login, or of all logins if that is NULL. */
void notice_users(struct sandbox *sandbox, const struct login *login, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* Tells an interactive shell its limits, if this thread is one. */
void notice_greet(struct sandbox *sandbox, struct login *login, pid_t tid);

/* "event=EVENT user=USER" and the further key=value pairs, to syslog. */
void notice_log(const struct sandbox *sandbox, int priority, const char *event, const char *format,
		...) PRINTF_LIKE(4, 5);

/* Saying why: to the user's terminals, to `sandlock run`, and to syslog. */
#pragma once

#include "lib/protocol/log_value.h"
#include "supervisor/state/limit_text.h"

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

/* Telling the user's terminals, `sandlock run` and syslog what the supervisor did. */
#pragma once

#include "lib/base/rate.h"
#include "lib/state/log_value.h"
#include "supervisor/output/limit_text.h"

/* A refusal or a kill. Rate-limited. With enforce = false it only logs what would have happened. */
void notice_limit(struct sandbox *sandbox, const struct limit_hit *hit);
void notice_throttle(struct sandbox *sandbox);

/* The meter is killing a process for a max_cpu_time that is not whole seconds. */
void notice_cpu_time_kill(struct sandbox *sandbox, const struct member *member, int64_t limit);

/* A deadline has passed with enforce = false. With a login, its run's report hears of it too. */
void notice_would_stop(const struct sandbox *sandbox, struct login *login, const char *limit);

/* Logs a login that a limit keeps out, with further key=value pairs, as far as `rate` allows. */
void notice_refused_login(const struct sandbox *sandbox, struct rate *rate, const char *limit,
			  const char *format, ...) PRINTF_LIKE(4, 5);

/* One line for the users of a login, or of all logins if that is NULL. */
void notice_users(struct sandbox *sandbox, const struct login *login, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* Tells an interactive shell its limits, if this thread is one. */
void notice_greet(struct sandbox *sandbox, struct login *login, pid_t tid);

/* Tells each interactive shell once if its walls are no longer the policy's. */
void notice_old_walls(struct sandbox *sandbox);

/* "event=EVENT user=USER" and the further key=value pairs, to syslog and the history. */
void notice_log(const struct sandbox *sandbox, int priority, const char *event, const char *format,
		...) PRINTF_LIKE(4, 5);

/* A nested run has met a limit of its own. Only the run is told, as the account has met none. */
void notice_run_limit(const struct sandbox *sandbox, struct nested_run *run,
		      const struct limit_hit *given);

/* Ending a login and all that it started: a warning, SIGHUP and SIGTERM, stop_grace, SIGKILL. */
#pragma once

#include "supervisor/state/sandbox.h"

/* `reason` is a word for the log. `why`, if not NULL, is for the user. Neither frees a login. */
void ending_begin(struct sandbox *sandbox, struct login *login, const char *reason,
		  const char *why);
void ending_begin_all(struct sandbox *sandbox, const char *reason, const char *why);

/* Cuts the grace of what is being ended short, to this time. */
void ending_hasten(struct sandbox *sandbox, int64_t kill_at);

bool ending_in_progress(const struct sandbox *sandbox);
void ending_advance(struct sandbox *sandbox);

/* Answers those who wait for an ending to finish. */
void ending_report_outcome(struct sandbox *sandbox);

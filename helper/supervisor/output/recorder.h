/* The history of an account's logins. A run has none. Trouble is logged, and stops nothing. */
#pragma once

#include "supervisor/output/limit_text.h"

/* While still root. */
void recorder_open(const char *state_dir, const char *name);

/* The one descriptor that recording a `failure` takes, for the keeper; or -1. */
int recorder_events_fd(void);

void recorder_event(const struct sandbox *sandbox, const char *event, const char *pairs);
void recorder_limit(const struct sandbox *sandbox, const struct limit_hit *hit, const char *pairs);

/* On each turn of the loop. It sets no timer: while anything runs, the meter turns the loop. */
void recorder_observe(const struct sandbox *sandbox);

/* Tells an interactive shell what was killed or ended since the last one. */
void recorder_tell(struct sandbox *sandbox, pid_t pid, dev_t terminal);

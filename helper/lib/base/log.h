/* Logging for the helper, the supervisor and the command. The module uses pam_syslog(). */
#pragma once

#include <syslog.h>

#include "lib/base/util.h"

/*
 * One escaped line to the authpriv facility. A format that starts with "event=" makes a record, and
 * takes its names through log_value(). If syslog is full it waits, once, for half a second; the
 * line then goes with a later one. Lines that find no room are counted, in `event=log-loss`.
 */
void log_system(int priority, const char *format, ...) PRINTF_LIKE(2, 3);

/* For an event loop: from now on nothing waits, and log_retry() says when to call it again. */
void log_defer(void);
int64_t log_retry(void);

/* Waits for as long as syslog takes lines. Returns how many it has not heard of. */
size_t log_finish(void);

/* "sandlock: " and one escaped line to standard error. */
void log_stderr(const char *format, ...) PRINTF_LIKE(1, 2);

/* The same, only after log_enable_debug(). */
void log_debug(const char *format, ...) PRINTF_LIKE(1, 2);
void log_enable_debug(void);

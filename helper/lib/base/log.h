/* Logging for the helper, the supervisor and the command. The module uses pam_syslog(). */
#pragma once

#include <syslog.h>

#include "lib/base/util.h"

/*
 * One escaped line to the authpriv facility. Never blocks: a stuck syslog loses the line. A format
 * that starts with "event=" makes a record, and takes its names through log_value().
 */
void log_system(int priority, const char *format, ...) PRINTF_LIKE(2, 3);

/* "sandlock: " and one escaped line to standard error. */
void log_stderr(const char *format, ...) PRINTF_LIKE(1, 2);

/* The same, only after log_enable_debug(). */
void log_debug(const char *format, ...) PRINTF_LIKE(1, 2);
void log_enable_debug(void);

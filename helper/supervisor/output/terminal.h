/* The members' controlling terminals. Nothing is ever written to a pipe, a socket or a file. */
#pragma once

#include <sys/stat.h>

#include "supervisor/state/sandbox.h"

/*
 * Writes "sandlock: LINE" to a terminal that the process has open. False if it has not. A
 * terminal that stays blocked for five seconds loses the line.
 */
bool terminal_print(struct sandbox *sandbox, pid_t pid, dev_t terminal, const char *format, ...)
	PRINTF_LIKE(4, 5);

struct terminal_count {
	unsigned int reached, blocked;
};

/* The same, on a new line, where the cursor may be anywhere. */
void terminal_interject(struct sandbox *sandbox, pid_t pid, dev_t terminal, const char *line);

/* Once to each terminal of the login, or of all logins if that is NULL. */
struct terminal_count terminal_write_all(struct sandbox *sandbox, const struct login *login,
					 const char *line);

/* Tries again the lines that found their terminal blocked. */
void terminal_retry(struct sandbox *sandbox);

/* Returns the process's descriptor for the terminal, or -1. */
int terminal_find(pid_t pid, dev_t terminal, struct stat *status);

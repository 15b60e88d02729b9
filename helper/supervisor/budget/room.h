/* Limits that the kernel holds by itself, and tells nobody of: space for files, and terminals. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Says which of the sandbox's file systems have become full. It is cheap. */
void room_look(struct sandbox *sandbox);

/* Says if all terminals have come into use. `pid` has just opened one, or is 0. */
void room_count_terminals(struct sandbox *sandbox, pid_t pid);

/* When room.due comes, and after the bell of a folder (SIGIO). */
void room_watch(struct sandbox *sandbox);
void room_bell(struct sandbox *sandbox);

/* Answers CALL_FALLOCATE. It is always let through, for the kernel to refuse. */
void room_request(struct sandbox *sandbox, struct login *login, const struct call *call);

void room_report(const struct sandbox *sandbox, struct report *report);

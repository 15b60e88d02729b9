/* The supervisor's side of `run --callback`. The program itself is a child of `sandlock run`. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Holds an execve() until the callback has answered. */
void callback_hold_exec(struct login *login, const struct call *call);
void callback_hold_execveat(struct sandbox *sandbox, struct login *login, const struct call *call);

/* A WIRE_ANSWER, which can only narrow. -1 if it is garbled, or nothing was asked. */
MUST_CHECK int callback_take_answer(struct sandbox *sandbox, struct login *login,
				    struct message *message);

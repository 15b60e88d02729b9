/* on_exec: narrowing the budget when a program starts. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Answers CALL_EXEC. */
void on_exec_request(struct sandbox *sandbox, struct login *login, const struct call *call);

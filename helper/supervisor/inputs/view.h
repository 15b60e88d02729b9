/* The supervisor's part in showing a smaller machine. */
#pragma once

#include "lib/protocol/shared.h"
#include "lib/protocol/traps.h"
#include "lib/view/view.h"
#include "supervisor/state/call.h"

/*
 * Answers CALL_SYSINFO and the CALL_OPEN kinds, and under VIEW_TRAP_GETAFFINITY both affinity
 * calls.
 */
void view_answer(const struct call *call, const struct view_plan *plan, const struct shared *shared,
		 const struct view_figures *figures);

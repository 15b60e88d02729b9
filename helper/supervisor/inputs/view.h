/* The supervisor's part in showing a smaller machine. */
#pragma once

#include "launch/builder/walls.h"
#include "lib/view/view.h"
#include "supervisor/state/call.h"

/*
 * Answers CALL_SYSINFO and the CALL_OPEN kinds, and under VIEW_TRAP_GETAFFINITY both affinity
 * calls.
 */
void view_answer(const struct call *call, const struct view_plan *plan, const struct shared *shared,
		 const struct view_figures *figures);

/* Brings the bind-mounted files up to date. Called when the figures or `shared` have changed. */
void view_refresh(const struct shared *shared, const struct view_figures *figures);

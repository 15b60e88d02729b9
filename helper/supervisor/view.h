/* The supervisor's part in showing a smaller machine. */
#pragma once

#include <sched.h>

#include "confine/walls.h"
#include "supervisor/call.h"

struct view_figures {
	int64_t max_memory; /* SETTING_OFF if there is no cap */
	int64_t memory_used;
};

/* Answers CALL_SYSINFO, CALL_GETAFFINITY and the CALL_OPEN kinds. cores is NULL if not pinned. */
void view_answer(const struct call *call, const struct view_plan *plan, const cpu_set_t *cores,
		 const struct shared *shared, const struct view_figures *figures);

/* Brings the bind-mounted files up to date. Called when the figures or `shared` have changed. */
void view_refresh(const struct shared *shared, const struct view_figures *figures);

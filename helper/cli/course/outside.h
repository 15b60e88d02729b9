/* What of a candidate's is outside the walls that the policy gives them, or could start there. */
#pragma once

#include "cli/check/check_parts.h"
#include "cli/course/candidate.h"

/* Each adds its problems to the report. */
void outside_judge_processes(struct check *check, const struct exam *exam);
void outside_judge_schedulers(struct check *check, const struct exam *exam);

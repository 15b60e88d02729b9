/* Judging whether an exam can be held. */
#pragma once

#include "cli/common/cli.h"
#include "cli/course/candidate.h"

/* Prints the findings, and returns the exit status. */
int exam_judge(const struct cli *cli, const struct exam *exam);

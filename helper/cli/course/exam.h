/* Judging whether an exam can be held. */
#pragma once

#include "cli/common/cli.h"

struct candidate {
	const struct account *account;
	bool running, answers; /* its sandbox */
	int64_t next_final;    /* the next start of a final rule that the sandbox knows of, or 0 */
};

struct exam {
	const struct candidate *candidates;
	size_t count;
	int64_t at; /* Unix time; 0 for when each one's next final rule starts */
	char **solutions;
	size_t solution_count;
};

/* Prints the findings, and returns the exit status. */
int exam_judge(const struct cli *cli, const struct exam *exam);

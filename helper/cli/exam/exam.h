/* Judging whether an exam can be held, for `ready`. */
#pragma once

#include "cli/check/process_list.h"
#include "cli/common/cli.h"

struct check;

struct candidate {
	const struct account *account;
	bool running, answers; /* its sandbox */
	int64_t next_final;    /* the next start of a final rule that the sandbox knows of, or 0 */
	uint32_t sandbox;      /* as in the tag */
	bool stale;	       /* some of it has other walls than the policy gives now */
};

struct exam {
	const struct candidate *candidates;
	size_t count;
	const struct process_list *processes; /* from just before the sandboxes were asked */
	int64_t at; /* Unix time; 0 for when each one's next final rule starts */
	const struct string_set *solutions;
};

/* Prints the findings, and returns the exit status. */
int exam_judge(const struct cli *cli, const struct exam *exam);

/* Each reports what of the candidates' is outside their walls, or could start there. */
void outside_judge_processes(struct check *check, const struct exam *exam);
void outside_judge_schedulers(struct check *check, const struct exam *exam);

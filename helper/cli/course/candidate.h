/* What `ready` is asked, and what it knows of the candidates. */
#pragma once

#include "cli/check/process_list.h"
#include "lib/spec/account.h"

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
	char **solutions;
	size_t solution_count;
};

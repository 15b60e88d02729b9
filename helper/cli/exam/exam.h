/* Judging whether an exam can be held, for `ready`. */
#pragma once

#include "cli/check/parts.h"
#include "cli/check/process_list.h"
#include "cli/inventory/inventory.h"

struct exam {
	const struct inventory *candidates;
	const struct process_list *processes; /* from just before the sandboxes were asked */
	int64_t at; /* Unix time; 0 for when each one's next final rule starts */
	const struct string_set *solutions;
	const char *incomplete; /* why there may be more candidates; or empty */
};

/* Prints the findings, and returns the exit status. */
int exam_judge(const struct cli *cli, const struct exam *exam);

/* Each reports what of the candidates' is outside their walls, or could start there. */
void outside_judge_processes(struct check *check, const struct exam *exam);
void outside_judge_schedulers(struct check *check, const struct exam *exam);

#define PROBE_MAX_PATHS 10000

/*
 * Adds the regular files at or beneath a path, and the folders that a file server has closed to
 * both root and the account. More than PROBE_MAX_PATHS in all are an error.
 */
MUST_CHECK int probe_list_add(struct string_set *list, const char *top, const struct rights *user,
			      struct error *err);

/* Files, as the account finds them inside its real file walls. */
struct probe {
	const struct spec *spec;
	const struct string_set *list;
	bool confined;		     /* otherwise only file modes count */
	bool opens[PROBE_MAX_PATHS]; /* for reading */
	bool workdir_is_open;	     /* it can be listed and written */
};

/* Fills in the last two. For root. The account's own sandbox and workspace are not touched. */
MUST_CHECK int probe_paths(struct probe *probe, struct error *err);

/* The verdict of `run --report`. */
#include <string.h>

#include "cli/common/cli.h"
#include "cli/run/run.h"

static bool was_signaled(const struct run_end *end)
{
	return end->command.code == CLD_KILLED || end->command.code == CLD_DUMPED;
}

/* The setting that ended the run, or NULL. */
static const char *deciding_limit(const struct run *run)
{
	const struct run_end *end = &run->end;
	int signal = was_signaled(end) ? end->command.status : 0;

	if (end->timed_out)
		return setting_name(SET_TIMEOUT);
	if (end->totals.ended_for[0])
		return setting_find(end->totals.ended_for) == SET_COUNT ? NULL
									: end->totals.ended_for;
	if (end->totals.passed[0])
		return end->totals.passed;
	if (signal == SIGKILL && end->totals.killed_by[0])
		return end->totals.killed_by;
	if (!spec_number(run->spec, SET_ENFORCE))
		return NULL;
	if (signal == SIGXFSZ && spec_limited(run->spec, SET_MAX_FILE_SIZE))
		return setting_name(SET_MAX_FILE_SIZE);
	return NULL;
}

static json_object *json_limits(const struct run_totals *totals, const char *deciding)
{
	json_object *list = json_object_new_array();

	for (size_t i = 0; i < totals->limit_count; i++) {
		json_object_array_add(list, cli_json_text(totals->limits[i]));
		if (deciding && strcmp(deciding, totals->limits[i]) == 0)
			deciding = NULL;
	}
	if (deciding)
		json_object_array_add(list, cli_json_text(deciding));
	return list;
}

char *run_verdict(const struct run *run)
{
	const struct run_end *end = &run->end;
	const struct run_totals *totals = &end->totals;
	bool failed = end->failed || (end->command.code == 0 && !end->timed_out);
	bool exited = !failed && end->command.code == CLD_EXITED, signaled = was_signaled(end);
	const char *limit = failed ? NULL : deciding_limit(run);
	const char *verdict = failed ? "error" : exited ? "exited" : "signaled";
	json_object *json = json_object_new_object();
	char *line;

	if (!json)
		return NULL;
	json_object_object_add(json, "verdict", cli_json_text(limit ? limit : verdict));
	json_object_object_add(json, "exit_code",
			       exited ? json_object_new_int(end->command.status) : NULL);
	json_object_object_add(json, "signal",
			       signaled ? json_object_new_int(end->command.status) : NULL);
	cli_add_seconds(json, "wall_seconds", totals->wall);
	cli_add_seconds(json, "cpu_seconds", totals->cpu);
	json_object_object_add(json, "peak_memory_bytes",
			       json_object_new_int64(totals->peak_memory));
	json_object_object_add(
		json, "peak_processes",
		totals->peak_processes ? json_object_new_int64(totals->peak_processes) : NULL);
	json_object_object_add(json, "limits_hit", json_limits(totals, limit));
	if (end->why.text[0] && (failed || strcmp(totals->ended_for, "callback") == 0))
		json_object_object_add(json, "message", cli_json_text(end->why.text));
	if (run->ticket && run->ticket->warning_count > 0) {
		json_object *list = json_object_new_array();

		for (size_t i = 0; i < run->ticket->warning_count; i++)
			json_object_array_add(list, cli_json_text(run->ticket->warnings[i]));
		json_object_object_add(json, "warnings", list);
	}
	if (asprintf(&line, "%s\n",
		     json_object_to_json_string_ext(json, JSON_C_TO_STRING_NOSLASHESCAPE)) < 0)
		line = NULL;
	json_object_put(json);
	return line;
}

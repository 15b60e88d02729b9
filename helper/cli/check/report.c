/* What `sandlock check` has found: keeping it, and printing it for people or as JSON. */
#include "cli/check/report.h"

#include <search.h>
#include <stdarg.h>

#include "cli/common/cli.h"
#include "lib/base/array.h"
#include "lib/base/text.h"

#define TEXT_SIZE 2048

static const struct {
	const char *name, *colour;
} levels[] = {
	[LEVEL_OK] = { "ok", "\033[32m" },
	[LEVEL_NOTE] = { "note", "\033[36m" },
	[LEVEL_WARNING] = { "warning", "\033[33m" },
	[LEVEL_PROBLEM] = { "problem", "\033[1;31m" },
};

static const struct {
	const char *name, *title;
} areas[] = {
	[AREA_POLICY] = { "policy", "Policy" },
	[AREA_KERNEL] = { "kernel", "Kernel" },
	[AREA_DISKS] = { "disks", "Disks" },
	[AREA_SITE] = { "site", "Site" },
	[AREA_INSTALL] = { "install", "Installation" },
	[AREA_PAM] = { "pam", "PAM" },
	[AREA_SSH] = { "ssh", "SSH" },
	[AREA_PROCESSES] = { "processes", "Processes" },
	[AREA_LOGIN] = { "login", "Login" },
};

static struct finding *find_or_add(struct check_report *report, enum level level, const char *text)
{
	struct finding **known = tfind(&text, &report->by_text, compare_named), *finding = NULL;

	if (known)
		return *known;
	report->totals[level]++;
	if (array_grow(&report->findings, report->count, sizeof(struct finding *)))
		finding = malloc(sizeof(*finding));
	if (!finding)
		return &report->spare;
	*finding = (struct finding){ .text = strdup(text), .level = level, .area = report->area };
	if (!finding->text || !tsearch(finding, &report->by_text, compare_named)) {
		free(finding->text);
		free(finding);
		return &report->spare;
	}
	return report->findings[report->count++] = finding;
}

struct finding *report_add(struct check_report *report, enum level level, const char *format, ...)
{
	struct finding *finding;
	char text[TEXT_SIZE];
	va_list args;

	va_start(args, format);
	(void)vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	finding = find_or_add(report, level, text);
	if (report->account && finding->name_count++ < FINDING_NAMES)
		text_format(finding->names[finding->name_count - 1], sizeof(finding->names[0]),
			    "%s", report->account);
	return finding;
}

static void print_finding(const struct finding *finding, bool colour, FILE *out)
{
	(void)fprintf(out, "  %s%-7s%s", colour ? levels[finding->level].colour : "",
		      levels[finding->level].name, colour ? "\033[0m" : "");
	text_print(out, "  ", finding->text);
	for (size_t i = 0; i < MIN(finding->name_count, FINDING_NAMES); i++)
		text_print(out, i ? ", " : "\n           for: ", finding->names[i]);
	if (finding->name_count > FINDING_NAMES)
		(void)fprintf(out, " and %zu more", finding->name_count - FINDING_NAMES);
	if (finding->fix[0])
		text_print(out, "\n           fix: ", finding->fix);
	(void)fputc('\n', out);
}

static bool wants_colour(FILE *out)
{
	const char *refused = getenv("NO_COLOR"), *terminal = getenv("TERM");

	return isatty(fileno(out)) && !(refused && *refused) &&
	       !(terminal && strcmp(terminal, "dumb") == 0);
}

void report_print(const struct check_report *report, enum level least, FILE *out)
{
	bool colour = wants_colour(out);

	for (enum area area = 0; area < AREA_COUNT; area++) {
		bool titled = false;

		for (size_t i = 0; i < report->count; i++) {
			const struct finding *finding = report->findings[i];

			if (finding->area != area || finding->level < least)
				continue;
			if (!titled)
				(void)fprintf(out, "%s\n", areas[area].title);
			titled = true;
			print_finding(finding, colour, out);
		}
	}
}

static json_object *json_finding(const struct finding *finding)
{
	json_object *entry = json_object_new_object(), *names = json_object_new_array();

	for (size_t i = 0; i < MIN(finding->name_count, FINDING_NAMES); i++)
		json_object_array_add(names, cli_json_text(finding->names[i]));
	cli_add_text(entry, "level", levels[finding->level].name);
	cli_add_text(entry, "area", areas[finding->area].name);
	cli_add_text(entry, "message", finding->text);
	json_object_object_add(entry, "fix", finding->fix[0] ? cli_json_text(finding->fix) : NULL);
	json_object_object_add(entry, "accounts", names);
	json_object_object_add(entry, "account_count", json_object_new_uint64(finding->name_count));
	return entry;
}

static void print_json(const struct check_report *report)
{
	json_object *all = json_object_new_object(), *findings = json_object_new_array();

	for (size_t i = 0; i < report->count; i++)
		json_object_array_add(findings, json_finding(report->findings[i]));
	cli_add_bool(all, "ok", !report->totals[LEVEL_PROBLEM]);
	json_object_object_add(all, "problems",
			       json_object_new_uint64(report->totals[LEVEL_PROBLEM]));
	json_object_object_add(all, "warnings",
			       json_object_new_uint64(report->totals[LEVEL_WARNING]));
	if (report->digest[0])
		cli_add_text(all, "digest", report->digest);
	json_object_object_add(all, "findings", findings);
	if (report->login)
		json_object_object_add(all, "login", json_object_get(report->login));
	cli_print_json(all);
}

int report_conclude(const struct check_report *report, bool json, const char *verdict)
{
	size_t problems = report->totals[LEVEL_PROBLEM], warnings = report->totals[LEVEL_WARNING];

	if (json) {
		print_json(report);
	} else {
		report_print(report, LEVEL_OK, stdout);
		printf("\n%s%zu problem%s, %zu warning%s\n", verdict, problems,
		       problems == 1 ? "" : "s", warnings, warnings == 1 ? "" : "s");
	}
	return problems ? EXIT_FAILURE : EXIT_SUCCESS;
}

void report_free(struct check_report *report)
{
	tdestroy(report->by_text, keep_item);
	for (size_t i = 0; i < report->count; i++) {
		free(report->findings[i]->text);
		free(report->findings[i]);
	}
	free(report->findings);
	json_object_put(report->login);
	*report = (struct check_report){ 0 };
}

/* Lines of limits.conf that get in the policy's way. */
#include <sys/prctl.h>

#include "cli/check/parts.h"
#include "lib/base/caps.h"
#include "lib/spec/value.h"

#define PER_PROCESS "counts what each process reserves, so Java and sanitizers fail"

/* A line gets a warning if it is below the setting `same`, or if `budget` replaces it.
 */
static const struct {
	const char *item;
	int64_t unit;
	enum setting_id same, budget;
	const char *harm;
} items[] = {
	{ "as", KIB, SET_MAX_ADDRESS_SPACE, SET_MAX_MEMORY, PER_PROCESS },
	{ "data", KIB, SET_COUNT, SET_MAX_MEMORY, PER_PROCESS },
	{ "nproc", 1, SET_MAX_TASKS, SET_MAX_PROCESSES,
	  "counts threads too, and leaves no reserve for a rescue" },
	{ "nofile", 1, SET_MAX_OPEN_FILES, SET_COUNT, NULL },
	{ "fsize", KIB, SET_MAX_FILE_SIZE, SET_COUNT, NULL },
	{ "cpu", 60, SET_MAX_CPU_TIME, SET_COUNT, NULL },
	{ "stack", KIB, SET_MAX_STACK, SET_COUNT, NULL },
	{ "core", KIB, SET_MAX_CORE_SIZE, SET_COUNT, NULL },
	{ "maxlogins", 1, SET_MAX_LOGINS, SET_COUNT, NULL },
};

static bool has_pam_limits(const struct stacks *stacks)
{
	for (size_t i = 0; i < stacks->count; i++)
		for (size_t j = 0; j < stacks->items[i].count; j++)
			if (stack_line_loads(&stacks->items[i].lines[j], "pam_limits.so"))
				return true;
	return false;
}

void check_limits_read(struct check *check, struct limits_conf *conf)
{
	struct error err;

	if (has_pam_limits(&check->stacks) && limits_conf_read(conf, &err) < 0)
		add_problem(check, "%s", err.text);
}

static bool is_limited(const struct spec *spec, enum setting_id id)
{
	return id != SET_COUNT && spec_limited(spec, id);
}

static void check_item(struct check *check, const struct spec *spec, size_t i,
		       const struct limits_line *line)
{
	enum setting_id same = items[i].same, budget = items[i].budget;
	struct finding *finding;

	if (is_limited(spec, same) &&
	    line->value >= value_external(same, spec_number(spec, same)) / items[i].unit)
		return;
	if (is_limited(spec, budget))
		finding = add_warning(check, "%s: `%s` is still in force beside %s; it %s",
				      line->place, items[i].item, setting_name(budget),
				      items[i].harm);
	else if (is_limited(spec, same))
		finding = add_warning(check, "%s: `%s` is lower than %s = %s at %s, and wins",
				      line->place, items[i].item, setting_name(same),
				      value_number_text(same, spec_number(spec, same)).text,
				      check_source(spec, same));
	else
		return;
	finding_fix(finding, "take that line out, and let the policy set the limit");
}

void check_limits(struct check *check, const struct limits_conf *conf, const struct spec *spec)
{
	const struct limits_line *line = limits_conf_find(conf, &spec->account, "locks");

	/* The bounding set says what root has here, whoever asks. */
	if (line && prctl(PR_CAPBSET_READ, CAP_SYS_RESOURCE) != 1)
		finding_fix(add_problem(check,
					"%s lowers `locks`, which this host cannot raise again, so "
					"logins are refused",
					line->place),
			    LIMITS_LOCKS_FIX);
	for (size_t i = 0; spec_number(spec, SET_ENFORCE) && i < ARRAY_SIZE(items); i++) {
		line = limits_conf_find(conf, &spec->account, items[i].item);
		if (line)
			check_item(check, spec, i, line);
	}
}

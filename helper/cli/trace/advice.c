/* The changes that would lift a refusal, in words. */
#include "cli/trace/why.h"
#include "launch/builder/containers.h"
#include "launch/builder/userns.h"
#include "lib/enter/enter.h"
#include "lib/spec/table.h"

void blame_name_setting(struct blame *blame, enum setting_id id, const char *source)
{
	BLAME_SAY(blame, "%s", setting_name(id));
	if (source)
		BLAME_SAY(blame, " (%s)", source);
}

static void begin_change(struct blame *blame, enum change_kind kind, enum setting_id id,
			 const char *item, int64_t number)
{
	struct change *change = &blame->changes[MIN(blame->change_count, MAX_CHANGES - 1)];

	BLAME_SAY(blame, "%s", blame->change_count ? " and " : blame->cause[0] ? "; " : "");
	*change = (struct change){ kind, id, number, "" };
	text_format(change->item, sizeof(change->item), "%s", item);
	blame->change_count = (size_t)(change - blame->changes) + 1;
}

void advise_add(struct blame *blame, enum setting_id list, const char *item)
{
	const char *quote = setting_info(list)->type == TYPE_NUMBERS ? "" : "\"";

	begin_change(blame, CHANGE_ADD, list, item, 0);
	BLAME_SAY(blame, "adding %s%s%s to %s", quote, item, quote, setting_name(list));
}

void advise_remove(struct blame *blame, enum setting_id list, const char *item)
{
	begin_change(blame, CHANGE_REMOVE, list, item, 0);
	BLAME_SAY(blame, "taking \"%s\" out of %s", item, setting_name(list));
}

void advise_set(struct blame *blame, enum setting_id id, int64_t number)
{
	begin_change(blame, CHANGE_SET, id, "", number);
	BLAME_SAY(blame, "%s = %s", setting_name(id), rule_spell_number(id, number).text);
}

bool advise_beyond_policy(struct blame *blame, enum setting_id id, const char *value)
{
	char flag[64];

	if (blame->around->older) {
		BLAME_SAY(blame, "the policy now allows it, but this shell has older walls");
		return true;
	}
	if (!blame->around->in_run && !tag_is_nested(blame->thread->tid))
		return false;
	text_format(flag, sizeof(flag), "%s", setting_name(id));
	for (char *mark = flag; (mark = strchr(mark, '_'));)
		*mark = '-';
	BLAME_SAY(blame, "the `sandlock run` that it is in refuses it");
	if (value)
		BLAME_SAY(blame, "; give that run --%s \"%s\"", flag, value);
	else
		BLAME_SAY(blame, ", probably by --%s", flag);
	return true;
}

void advise_allow(struct blame *blame, enum allow_id row)
{
	const struct surroundings *around = blame->around;
	const struct lack *lack = lacks_find(&around->lacks, setting_name(SET_ALLOW));
	const char *name = allow_table[row].name;
	bool listed = around->spec && spec_allows(around->spec, row);
	const char *obstacle =
		row == ALLOW_CONTAINERS && around->spec ? containers_obstacle(around->spec) : NULL;

	if (obstacle || (listed && lack && !around->older)) {
		BLAME_SAY(blame, "%sno setting helps by itself: %s",
			  blame->cause[0] ? "; but " : "", obstacle ?: lack->cause);
		blame->dead_end = true;
	} else if (!around->spec && around->in_run) {
		(void)advise_beyond_policy(blame, SET_ALLOW, name);
	} else if (!listed) {
		advise_add(blame, SET_ALLOW, name);
		if (row == ALLOW_CONTAINERS && userns_is_restricted())
			blame->outcome =
				"would allow it; but first load the AppArmor profile " ENTER_PROFILE
				", which " USERNS_SYSCTL " calls for";
	} else if (!advise_beyond_policy(blame, SET_FS_READABLE, NULL)) {
		BLAME_SAY(blame,
			  "allow has \"%s\", which opens what is there when a login begins; if "
			  "this came later, log in again",
			  name);
	}
}

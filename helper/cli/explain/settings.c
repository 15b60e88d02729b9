/* An account's settings with their sources, as JSON and as a table. */
#include <string.h>

#include "cli/common/show.h"
#include "cli/explain/explain.h"
#include "lib/spec/table.h"
#include "lib/spec/value.h"

#define VALUE_WIDTH 28

static json_object *json_item(const struct setting_value *value, size_t i)
{
	const struct on_exec_rule *rule;
	json_object *entry;

	if (value->numbers)
		return json_object_new_int64(value->numbers[i]);
	if (value->strings)
		return cli_json_text(value->strings[i]);
	rule = &value->rules[i];
	entry = json_object_new_object();
	cli_add_text(entry, "program", rule->program);
	cli_add_number(entry, "max_memory", rule->max_memory);
	cli_add_number(entry, "max_processes", rule->max_processes);
	cli_add_number(entry, "max_cpu", rule->max_cpu);
	return entry;
}

static json_object *json_variables(const struct setting_value *value)
{
	json_object *variables = json_object_new_object();

	for (size_t i = 0; i < value->count; i++) {
		size_t length = strcspn(value->strings[i], "=");
		AUTO_FREE char *name = strndup(value->strings[i], length);

		if (name)
			cli_add_text(variables, name, value->strings[i] + length + 1);
	}
	return variables;
}

static json_object *json_value(enum setting_id id, const struct setting_value *value)
{
	json_object *list;

	if (setting_is_limit(id))
		return cli_json_limit(value_external(id, value->number));
	if (setting_info(id)->type == TYPE_BOOLEAN && value->number <= 1)
		return json_object_new_boolean(value->number != 0);
	if (setting_info(id)->words)
		return cli_json_text(value_number_text(id, value->number).text);
	if (!value->given)
		return NULL;
	if (value->text)
		return cli_json_text(value->text);
	if (id == SET_GPU_DEVICES && !value->count)
		return cli_json_text(value->number == GPUS_ALL ? "all" : "none");
	if (setting_info(id)->type == TYPE_ENV)
		return json_variables(value);
	list = json_object_new_array();
	for (size_t i = 0; i < value->count; i++)
		json_object_array_add(list, json_item(value, i));
	return list;
}

json_object *explain_settings_json(const struct spec *spec)
{
	json_object *settings = json_object_new_object();

	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		AUTO_FREE char *sources = show_sources(spec_value(spec, id));
		json_object *entry = json_object_new_object();

		json_object_object_add(entry, "value", json_value(id, spec_value(spec, id)));
		cli_add_text(entry, "source", sources);
		json_object_object_add(settings, setting_name(id), entry);
	}
	return settings;
}

static int print_settings(const struct spec *spec, bool written)
{
	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		const struct setting_value *value = spec_value(spec, id);
		AUTO_FREE char *text = show_value(&spec->settings, id);
		AUTO_FREE char *sources = show_sources(value);

		if (!text || !sources)
			return -1;
		if (written == (value->source != NULL))
			printf("  %-21s %-*s %s\n", setting_name(id), VALUE_WIDTH, text, sources);
	}
	return 0;
}

int explain_settings_print(const struct spec *spec)
{
	return print_settings(spec, true) < 0 ? -1 : print_settings(spec, false);
}

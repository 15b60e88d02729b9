/* The specification: making it whole for one account, and checking it. */
#include "lib/spec/spec.h"

#include <limits.h>

#include "lib/base/array.h"
#include "lib/spec/allow.h"
#include "lib/spec/path.h"
#include "lib/spec/table.h"
#include "lib/spec/value.h"

#define IMPLIED_TMP_SIZE (256 * MIB)

void spec_init(struct spec *spec, enum spec_kind kind)
{
	/* Until it is filled in, the account must not pass for root. */
	*spec = (struct spec){ .kind = kind,
			       .account = { .uid = (uid_t)-1, .gid = (gid_t)-1 },
			       .history = DEFAULT_HISTORY };
	pool_init(&spec->pool);
	settings_init(&spec->settings);
}

void spec_free(struct spec *spec)
{
	account_free(&spec->account);
	free(take_ptr(spec->runtime_dir));
	free(take_ptr(spec->state_dir));
	free(spec->pool.name);
	pool_init(&spec->pool);
	free(take_ptr(spec->timing.final_rule));
	free(take_ptr(spec->timeline));
	settings_free(&spec->settings);
}

static int expand_string(char **path, __typeof__(path_expand) *expand,
			 const struct account *account, struct error *err)
{
	char expanded[PATH_MAX], *copy;

	if (expand(expanded, sizeof(expanded), *path, account, err) < 0)
		return -1;
	copy = strdup(expanded);
	if (!copy)
		return fail_memory(err);
	free(*path);
	*path = copy;
	return 0;
}

static int expand_value(enum setting_id id, struct setting_value *value,
			const struct account *account, struct error *err)
{
	enum setting_type type = setting_info(id)->type;
	bool in_parts = type == TYPE_ENV || setting_has(id, EXPANDED);

	if (type == TYPE_PATH && value->text)
		return expand_string(&value->text, path_expand, account, err);
	for (size_t i = 0; (type == TYPE_PATHS || in_parts) && i < value->count; i++)
		if (expand_string(&value->strings[i], in_parts ? path_expand_parts : path_expand,
				  account, err) < 0)
			return -1;
	for (size_t i = 0; type == TYPE_ON_EXEC && i < value->count; i++) {
		struct on_exec_rule written = value->rules[i];

		if (path_expand(value->rules[i].program, ON_EXEC_PATH_SIZE, written.program,
				account, err) < 0)
			return -1;
	}
	return 0;
}

static int check_folder(const struct spec *spec, const char *name, const char *folder,
			struct error *err)
{
	const struct setting_value *workdir = spec_value(spec, SET_WORKDIR);

	if (!folder || folder[0] != '/' || !folder[1] || path_check(folder, err) < 0)
		return fail(err, "%s is not an absolute path to a folder of its own", name);
	if (workdir->text &&
	    (path_within(workdir->text, folder) || path_within(folder, workdir->text))) {
		error_format(err, 0, "%s overlaps the %s, %s", workdir->text, name, folder);
		return value_blame(SET_WORKDIR, workdir, err);
	}
	return 0;
}

/* Software and Kerberos need a /tmp, and the host's holds other people's files. */
static bool lacks_tmp(const struct setting_value *values)
{
	const struct setting_value *writable = &values[SET_FS_WRITABLE];

	return !values[SET_PRIVATE_TMP].given &&
	       (writable->given || values[SET_FS_READABLE].given) &&
	       !paths_find_holder(writable, "/tmp");
}

int settings_add_implied_tmp(struct settings *settings, struct error *err)
{
	struct setting_value *values = settings->values, *best_effort = &values[SET_BEST_EFFORT];
	enum setting_id cause =
		values[SET_FS_BASE].number == FS_BASE_FULL ? SET_FS_BASE : SET_ALLOW;
	const struct setting_value size = { .given = true,
					    .number = IMPLIED_TMP_SIZE,
					    .source = values[cause].source };

	if ((cause == SET_ALLOW &&
	     !value_lists(&values[SET_ALLOW], allow_table[ALLOW_KERBEROS].name)) ||
	    !lacks_tmp(values))
		return 0;
	if (value_replace(SET_PRIVATE_TMP, &values[SET_PRIVATE_TMP], &size, err) < 0)
		return -1;
	/* It is dropped along with the setting that brought it. */
	if (value_lists(best_effort, setting_name(cause)))
		return value_parse_item(SET_BEST_EFFORT, setting_name(SET_PRIVATE_TMP), best_effort,
					err);
	return 0;
}

int spec_finish(struct spec *spec, struct error *err)
{
	if (!spec->runtime_dir)
		spec->runtime_dir = strdup(DEFAULT_RUNTIME_DIR);
	if (!spec->state_dir)
		spec->state_dir = strdup(DEFAULT_STATE_DIR);
	if (!spec->runtime_dir || !spec->state_dir)
		return fail_memory(err);
	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		struct setting_value *value = &spec->settings.values[id];

		if (expand_value(id, value, &spec->account, err) < 0 ||
		    value_settle(id, value, err) < 0)
			return value_blame(id, value, err);
	}
	if (settings_add_implied_tmp(&spec->settings, err) < 0 ||
	    settings_validate(&spec->settings, err) < 0 ||
	    pool_validate(&spec->pool, &spec->settings, err) < 0 ||
	    check_folder(spec, "runtime_dir", spec->runtime_dir, err) < 0)
		return -1;
	return check_folder(spec, "state_dir", spec->state_dir, err);
}

bool spec_best_effort(const struct spec *spec, enum setting_id id)
{
	return spec_lists(spec, SET_BEST_EFFORT, setting_name(id));
}

bool spec_allows(const struct spec *spec, enum allow_id id)
{
	return spec_lists(spec, SET_ALLOW, allow_table[id].name);
}

bool spec_allows_call(const struct spec *spec, const char *call)
{
	for (enum allow_id id = 0; id < ALLOW_COUNT; id++)
		if (spec_allows(spec, id) && allow_opens_call(id, call))
			return true;
	return false;
}

/* What the file walls of a specification allow. */
#include "launch/landlock/survey.h"

#include "launch/builder/lookup.h"
#include "launch/landlock/rules.h"
#include "lib/base/array.h"
#include "lib/base/path.h"
#include "lib/spec/table.h"
#include "lib/spec/value.h"

struct survey {
	struct builder builder;
	struct walls walls;
	struct ticket ticket;
	struct grants denied;
};

static int record_denied(struct survey *survey, struct error *err)
{
	const struct setting_value *list = spec_value(survey->builder.spec, SET_FS_DENIED);
	char real[PATH_MAX];

	for (size_t i = 0; i < list->count; i++) {
		/* What is missing at login is not covered. */
		if (!realpath(list->strings[i], real) && errno != EACCES)
			continue;
		lookup_anyhow(list->strings[i], real);
		if (!grants_add_path(&survey->denied, real, 0, (struct cause){ SET_FS_DENIED, i }))
			return fail_memory(err);
	}
	return 0;
}

static int record(struct survey *survey, struct error *err)
{
	struct builder *b = &survey->builder;
	int result;

	if (record_denied(survey, err) < 0 || ruleset_handle_files(b) < 0 || builder_as_user(b) < 0)
		return -1;
	result = files_allow(b) < 0 ? -1 : gpu_allow(b);
	return builder_as_self(b) < 0 ? -1 : result;
}

struct survey *survey_open(const struct spec *spec, const char *command, struct error *err)
{
	struct survey *survey = calloc(1, sizeof(*survey));

	if (!survey) {
		(void)fail_memory(err);
		return NULL;
	}
	ticket_init(&survey->ticket);
	survey->walls = (struct walls){ .command = command, .control_dir = spec->runtime_dir };
	survey->builder = (struct builder){
		.spec = spec,
		.walls = &survey->walls,
		.ticket = &survey->ticket,
		.err = err,
		.user = account_rights(&spec->account),
		.store = -1,
		.abi = landlock_abi(),
		.surveying = true,
		.has_workdir = spec_value(spec, SET_WORKDIR)->text,
		.has_private_tmp = spec_limited(spec, SET_PRIVATE_TMP),
	};
	if (!spec_number(spec, SET_ENFORCE) || record(survey, err) == 0)
		return survey;
	survey_free(survey);
	return NULL;
}

void survey_free(struct survey *survey)
{
	if (!survey)
		return;
	grants_free(&survey->builder.grants);
	grants_free(&survey->denied);
	free(survey);
}

static struct ruling rule(const struct builder *b, bool allowed, struct cause cause)
{
	struct ruling ruling = { .allowed = allowed, .setting = cause.setting };
	const struct setting_value *value;

	if (cause.setting == SET_COUNT)
		return ruling;
	value = spec_value(b->spec, cause.setting);
	ruling.source = value->source;
	if (value->strings && cause.item < value->count) {
		ruling.entry = value->strings[cause.item];
		ruling.source = value_item_source(value, cause.item);
	}
	return ruling;
}

/* The line that made the allow-list is the one that closed all the rest. */
static struct ruling refuse(const struct builder *b, const char *path, uint64_t rights)
{
	enum setting_id list =
		rights & (FS_WRITE | FS_RESOLVE_UNIX) ? SET_FS_WRITABLE : SET_FS_READABLE;
	enum setting_id other = list == SET_FS_WRITABLE ? SET_FS_READABLE : SET_FS_WRITABLE;
	struct ruling ruling;

	if (gpu_is_guarded(b, path))
		list = SET_GPU_DEVICES;
	ruling = rule(b, false, (struct cause){ list, SIZE_MAX });
	if (!ruling.source)
		ruling.source = spec_value(b->spec, other)->source;
	return ruling;
}

static uint64_t rights_of(const struct builder *b, const struct grant *grant, const char *path)
{
	uint64_t rights = grant->rights | ~b->handled.files;

	if (builder_has_tree(b))
		rights |= grant->rights ? FS_READ_DIR : 0;
	if (gpu_is_guarded(b, path) && path_within("/dev", grant->path))
		rights &= ~GPU_OPENING_RIGHTS;
	return rights;
}

/* The deepest grant that holds the path, of the sandbox's own folders or of the others. */
static const struct grant *deepest(const struct builder *b, const char *path, bool own,
				   uint64_t rights)
{
	const struct grant *best = NULL;

	for (size_t i = 0; i < b->grants.count; i++) {
		const struct grant *grant = &b->grants.items[i];

		if (grant->own == own && path_within(path, grant->path) &&
		    (rights_of(b, grant, path) & rights) == rights &&
		    (!best || strlen(grant->path) > strlen(best->path)))
			best = grant;
	}
	return best;
}

struct ruling survey_ask(const struct survey *survey, const char *path, uint64_t rights)
{
	const struct builder *b = &survey->builder;
	const struct grant *own, *grant;
	char real[PATH_MAX];

	lookup_anyhow(path, real);
	for (size_t i = 0; i < survey->denied.count; i++)
		if (path_within(real, survey->denied.items[i].path))
			return rule(b, false, survey->denied.items[i].cause);
	own = deepest(b, real, true, 0);
	grant = deepest(b, real, false, 0);
	/* Of the host's folder, only what the settings name inside it shows through. */
	if (own && (!grant || strlen(grant->path) <= strlen(own->path))) {
		struct ruling ruling =
			own->rights ? rule(b, true, own->cause) : refuse(b, real, rights);

		ruling.own = own->rights && strcmp(real, own->path) != 0;
		return ruling;
	}
	grant = deepest(b, real, false, rights);
	if (grant)
		return rule(b, true, grant->cause);
	if (builder_has_tree(b) && rights == FS_READ_DIR && strcmp(real, "/") == 0)
		return rule(b, true, (struct cause){ SET_FS_BASE, 0 });
	if (!builder_has_tree(b) && !(rights & b->handled.files))
		return rule(b, true, (struct cause){ SET_COUNT, 0 });
	return refuse(b, real, rights);
}

/*
 * The specification as bytes, from the module to the helper. The settings that are given go by
 * name, and so do the parts that not every release has, so a module from before an upgrade is
 * understood. Equal specifications give equal bytes.
 */
#include "lib/base/array.h"
#include "lib/spec/bytes.h"
#include "lib/spec/spec.h"
#include "lib/spec/value.h"

#define WIRE_FORMAT ((int64_t)0x534c0200)

/* Their names start with a dot, as no setting's does. */
static void put_parts(FILE *out, const struct spec *spec)
{
	put_string(out, ".history");
	put_number(out, spec->history);
	if (spec->timeline) {
		put_string(out, ".timeline");
		put_number(out, (int64_t)spec->timeline_size);
		(void)fwrite(spec->timeline, 1, spec->timeline_size, out);
	}
	if (spec->timing.final_timed)
		put_string(out, ".final_timed");
	if (!spec->pool.name)
		return;
	put_string(out, ".pool");
	put_string(out, spec->pool.name);
	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		if (spec->pool.of[id] != SETTING_OFF) {
			put_string(out, setting_name(id));
			put_number(out, spec->pool.of[id]);
		}
	}
	put_string(out, "");
}

static void put_spec(FILE *out, const struct spec *spec)
{
	put_number(out, WIRE_FORMAT);
	put_number(out, spec->kind);
	put_string(out, spec->account.name);
	put_string(out, spec->account.home);
	put_number(out, spec->account.uid);
	put_number(out, spec->account.gid);
	put_number(out, (int64_t)spec->account.group_count);
	for (size_t i = 0; i < spec->account.group_count; i++)
		put_number(out, spec->account.groups[i]);
	put_string(out, spec->runtime_dir);
	put_string(out, spec->state_dir);
	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		if (spec_value(spec, id)->given) {
			put_string(out, setting_name(id));
			put_value(out, id, spec_value(spec, id));
		}
	}
	put_parts(out, spec);
	put_string(out, "");
}

int spec_encode(const struct spec *spec, char **data, size_t *size, struct error *err)
{
	AUTO_FREE char *bytes = NULL;
	FILE *out = open_memstream(&bytes, size);
	bool failed;

	if (!out)
		return fail_memory(err);
	put_spec(out, spec);
	failed = ferror(out);
	if (fclose(out) != 0 || failed)
		return fail_memory(err);
	if (*size > SPEC_MAX_SIZE)
		return fail(err, "the settings take more than %s", text_size(SPEC_MAX_SIZE).text);
	*data = take_ptr(bytes);
	return 0;
}

/* (uid_t)-1 means "leave unchanged" to the calls that drop privilege. */
static uint32_t get_id(struct reader *in)
{
	return (uint32_t)get_number(in, 0, UINT32_MAX - 1);
}

static void get_account(struct reader *in, struct account *account)
{
	account->name = get_string(in);
	account->home = get_string(in);
	account->uid = get_id(in);
	account->gid = get_id(in);
	account->groups = get_array(in, &account->group_count, SIZE_MAX, sizeof(gid_t));
	for (size_t i = 0; i < account->group_count; i++)
		account->groups[i] = get_id(in);
	in->bad |= !account->name || !account->name[0];
}

static void get_timeline(struct reader *in, struct spec *spec)
{
	size_t size = (size_t)get_number(in, 1, SPEC_MAX_SIZE);

	in->bad |= spec->timeline || size > in->left;
	if (in->bad)
		return;
	spec->timeline = malloc(size + 1);
	in->bad |= !spec->timeline;
	if (spec->timeline)
		get_bytes(in, spec->timeline, spec->timeline_size = size);
}

static void get_pool(struct reader *in, struct pool *pool)
{
	const char *name;

	free(pool->name);
	pool->name = get_string(in);
	while (*(name = get_text(in))) {
		enum setting_id id = setting_find(name);

		in->bad |= id == SET_COUNT;
		if (id != SET_COUNT)
			pool->of[id] = get_any_number(in);
	}
}

/* Returns a name that this program does not know, or an empty one. */
static const char *get_named(struct reader *in, struct spec *spec)
{
	for (;;) {
		const char *name = get_text(in);
		enum setting_id id = setting_find(name);

		if (id != SET_COUNT)
			get_value(in, id, &spec->settings.values[id]);
		else if (strcmp(name, ".history") == 0)
			spec->history = get_number(in, 0, MAX_HISTORY);
		else if (strcmp(name, ".timeline") == 0)
			get_timeline(in, spec);
		else if (strcmp(name, ".final_timed") == 0)
			spec->timing.final_timed = true;
		else if (strcmp(name, ".pool") == 0)
			get_pool(in, &spec->pool);
		else
			return name;
	}
}

int spec_decode(struct spec *spec, const char *data, size_t size, struct error *err)
{
	struct reader in = { data, size, size > SPEC_MAX_SIZE };
	const char *unknown;

	spec_init(spec, SPEC_LOGIN);
	if (get_any_number(&in) != WIRE_FORMAT)
		return fail(err, "the specification is not from this version of sandlock");
	spec->kind = (enum spec_kind)get_number(&in, SPEC_LOGIN, SPEC_RUN);
	get_account(&in, &spec->account);
	spec->runtime_dir = get_string(&in);
	spec->state_dir = get_string(&in);
	unknown = get_named(&in, spec);
	if (unknown[0])
		error_format(err, 0,
			     "the helper is older than the module, and does not know %s; reinstall "
			     "sandlock",
			     unknown);
	else if (in.bad || in.left)
		error_format(err, 0, "the specification is garbled");
	else if (spec_validate(spec, err) == 0)
		return 0;
	spec_free(spec);
	return -1;
}

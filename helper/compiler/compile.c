/* Making the compiled policy and storing it. */
#include "compiler/compile.h"

#include <fcntl.h>
#include <search.h>
#include <sys/file.h>

#include "compiler/records_write.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/draft.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/parser/load.h"
#include "lib/policy/compiled.h"
#include "lib/policy/compiled_format.h"
#include "lib/policy/file.h"
#include "lib/policy/lapse.h"

/* It is written under the folder's lock, so one name will do, and a crash leaves no more. */
#define UNFINISHED "new"

static void index_uids(struct records_writer *writer, int64_t first, int64_t last, int64_t number)
{
	FILE *out = records_begin(writer, RECORD_UIDS, "");

	put_number(out, first);
	put_number(out, last);
	put_number(out, number);
}

static void index_rule(struct records_writer *writer, const struct policy *policy, int64_t number)
{
	const struct rule *rule = &policy->rules[number];

	put_rule(records_begin(writer, RECORD_RULE, compiled_key(number).text), rule);
	for (size_t i = 0; i < rule->user_count; i++)
		put_number(records_begin(writer, RECORD_USER, rule->users[i]), number);
	for (size_t i = 0; i < rule->group_count; i++)
		put_number(records_begin(writer, RECORD_GROUP, rule->groups[i]->name), number);
	for (size_t i = 0; i < rule->prefix_count; i++) {
		put_string(records_begin(writer, RECORD_PREFIXES, ""), rule->prefixes[i]);
		put_number(writer->out, number);
	}
	for (size_t i = 0; i < rule->uid_count; i++)
		index_uids(writer, rule->uids[i].first, rule->uids[i].last, number);
	if (rule->everyone)
		index_uids(writer, policy->uid_min, UINT32_MAX, number);
}

static void index_group(const void *node, VISIT visit, void *writer)
{
	const struct named_group *group = *(struct named_group *const *)node;

	if (visit != postorder && visit != leaf)
		return;
	if (!group->local) {
		put_string(records_begin(writer, RECORD_REMOTE, ""), group->name);
		return;
	}
	put_string(records_begin(writer, RECORD_GID, compiled_key(group->gid).text), group->name);
	for (const char *name = group->members; *name; name += strlen(name) + 1)
		put_string(records_begin(writer, RECORD_MEMBER, name), group->name);
}

struct manager_index {
	struct records_writer *writer;
	struct string_set listed;
};

static void index_managers(const struct assignment *item, void *context)
{
	struct manager_index *index = context;
	struct error ignored;

	for (size_t i = 0; item->id == SET_MANAGERS && i < item->value.count; i++) {
		const char *name = item->value.strings[i];
		size_t before = index->listed.count;

		/* Without memory, a name is listed twice at worst. */
		if (string_set_add(&index->listed, name, &ignored) < 0 ||
		    index->listed.count > before)
			put_string(records_begin(index->writer, RECORD_MANAGERS, ""), name);
	}
}

static void write_policy(struct records_writer *writer, const struct policy *policy)
{
	struct manager_index managers = { .writer = writer };

	policy_each_value(policy, index_managers, &managers);
	string_set_free(&managers.listed);
	put_top_level(records_begin(writer, RECORD_TOP, ""), policy);
	for (size_t i = 0; i < policy->profiles.count; i++)
		put_profile(records_begin(writer, RECORD_PROFILE, policy->profiles.items[i]->name),
			    policy->profiles.items[i]);
	for (size_t i = 0; i < policy->rule_count; i++)
		index_rule(writer, policy, (int64_t)i);
	twalk_r(policy->group_tree, index_group, writer);
}

static void write_sources(struct records_writer *writer, const char *conf,
			  const struct sources *sources, int64_t began, int64_t host)
{
	FILE *out = records_begin(writer, RECORD_STAMPS, conf);
	bool settled = true;

	for (size_t i = 0; i < sources->count; i++)
		settled &= stamp_is_settled(&sources->items[i].stamp, began);
	put_number(out, COMPILED_FORMAT);
	put_number(out, settled);
	put_number(out, host);
	for (size_t i = 0; i < sources->count; i++) {
		put_string(out, sources->items[i].path);
		put_number(out, sources->items[i].type);
		(void)fwrite(&sources->items[i].stamp, sizeof(struct stamp), 1, out);
	}
	put_number(records_begin(writer, RECORD_TEXTS, conf), began / SECOND);
	for (size_t i = 0; i < sources->count; i++) {
		if (sources->items[i].text) {
			put_string(out, sources->items[i].path);
			put_string(out, sources->items[i].text);
		}
	}
}

static void write_problems(struct records_writer *writer, const struct problems *problems)
{
	FILE *out = records_begin(writer, RECORD_PROBLEMS, "");

	for (size_t i = 0; i < problems->count; i++)
		put_string(out, problems->lines[i]);
	if (problems->count == 0)
		put_string(out, "out of memory");
}

/* The module gets the last good policy only if it may serve this account; otherwise the reason. */
static bool may_serve(struct records_writer *writer, const struct policy *last_good,
		      const char *name)
{
	AUTO_SPEC struct spec spec;
	struct error err;

	spec_init(&spec, SPEC_LOGIN);
	if (account_by_name(&spec.account, name, &err) == 0 &&
	    policy_decide(last_good, &spec, &err) != VERDICT_ERROR)
		return true;
	put_string(records_begin(writer, RECORD_UNSERVED, ""), err.text);
	return false;
}

static void drop_missing_groups(struct rule *rule, const struct account *account)
{
	size_t kept = 0;

	for (size_t i = 0; i < rule->group_count; i++) {
		struct named_group *group = rule->groups[i];
		struct error what;

		if (lapse_describe(rule, group, &what) &&
		    schedule_covers(&rule->schedule, clock_unix()))
			log_system(LOG_WARNING, "%s; run `sandlock check`", what.text);
		if (group_resolves(group) || lapse_refuses(rule, group, account))
			rule->groups[kept++] = group;
	}
	rule->group_count = kept;
}

int compile_policy(struct compilation *result, const char *conf,
		   const struct compile_request *request, struct error *err)
{
	int64_t began, host = stamp_host(), stored_at;
	AUTO_SOURCES struct sources sources = { 0 };
	AUTO_PROBLEMS struct problems problems = { 0 };
	struct records_writer writer;
	struct policy *policy;

	if (records_start(&writer, err) < 0)
		return -1;
	policy = saved_load(conf, &sources, &problems, &began);
	result->began = began;
	result->valid = policy && !sources.incomplete && !request->refused;
	if (policy)
		write_sources(&writer, conf, &sources, began, host);
	else
		write_problems(&writer, &problems);
	if (!policy && request->last_good)
		policy = policy_load_last_good(conf, &sources, &problems, &stored_at);
	for (size_t i = 0; policy && request->refused && i < policy->rule_count; i++)
		drop_missing_groups(&policy->rules[i], request->refused);
	if (policy && (!policy->pending || may_serve(&writer, policy, request->user)))
		write_policy(&writer, policy);
	result->policy = policy;
	return records_finish(&writer, &result->data, &result->size, err);
}

void compile_free(struct compilation *result)
{
	free(result->data);
	policy_free(result->policy);
}

static int open_folder(struct error *err)
{
	int folder;

	if (path_make_dirs(COMPILED_FOLDER, 0700) < 0)
		return fail_errno(err, "cannot make " COMPILED_FOLDER);
	folder = file_open(COMPILED_FOLDER, S_IFDIR, true, err);
	return folder < 0 ? fail(err, COMPILED_FOLDER ": %s", err->text) : folder;
}

/* After an edit a whole class may compile at once. The first stores it, and the rest need not. */
static bool stored_since(const char *conf, int64_t began)
{
	struct compiled_stamps stamps = { 0 };
	struct records stored;
	bool newer;

	compiled_open(&stored, conf);
	compiled_read_stamps(&stamps, &stored, conf);
	newer = !stored.damaged && (int64_t)stored.header.seed > began &&
		compiled_is_fresh(&stamps);
	free(stamps.record);
	fd_close(&stored.fd);
	return newer;
}

int compile_store(const struct compilation *result, const char *conf, struct error *err)
{
	AUTO_CLOSE int folder = open_folder(err);
	AUTO_DRAFT struct draft draft = { 0 };
	char path[PATH_MAX];

	if (folder < 0)
		return -1;
	if (TEMP_FAILURE_RETRY(flock(folder, LOCK_EX)) < 0)
		return fail_errno(err, "cannot lock " COMPILED_FOLDER);
	if (stored_since(conf, result->began))
		return 0;
	compiled_path(path, conf);
	if (draft_open(&draft, folder, UNFINISHED, 0600) < 0 ||
	    fd_write_all(draft.fd, result->data, result->size) < 0 ||
	    draft_commit(&draft, basename(path), DRAFT_SYNCED) < 0)
		return fail_errno(err, "cannot write %s", path);
	return 0;
}

/* Finding the compiled policy, and taking one account's rules from it. */
#include "lib/policy/compiled.h"

#include <inttypes.h>

#include "lib/base/array.h"
#include "lib/policy/file.h"
#include "lib/policy/rule_bytes.h"
#include "lib/policy/stamp.h"

void compiled_path(char out[PATH_MAX], const char *conf)
{
	text_format(out, PATH_MAX, COMPILED_FOLDER "/%016" PRIx64,
		    records_hash(0, conf, strlen(conf)));
}

struct short_text compiled_key(int64_t number)
{
	struct short_text key;

	text_format(key.text, sizeof(key.text), "%" PRId64, number);
	return key;
}

void compiled_open(struct records *stored, const char *conf)
{
	char path[PATH_MAX];
	struct error ignored;

	compiled_path(path, conf);
	*stored = (struct records){ .fd = file_open(path, S_IFREG, true, &ignored) };
	records_open(stored);
}

/* The policy's own files have a type; the host's, such as /etc/group, have none. */
static bool stamps_hold(struct reader in, bool of_host_too)
{
	while (in.left && !in.bad) {
		const char *path = get_text(&in);
		mode_t type = (mode_t)get_number(&in, 0, S_IFMT);
		struct stamp then = { 0 }, now;

		get_bytes(&in, &then, sizeof(then));
		if (!in.bad && (type || of_host_too) &&
		    (!stamp_take(&now, path, type) || memcmp(&then, &now, sizeof(now)) != 0))
			return false;
	}
	return !in.bad;
}

void compiled_read_stamps(struct compiled_stamps *stamps, struct records *records, const char *conf)
{
	struct reader *in = &stamps->files;

	free(stamps->record);
	stamps->record = records_find(records, RECORD_STAMPS, conf, in);
	stamps->format = get_any_number(in);
	stamps->settled = get_number(in, 0, 1);
	stamps->memory = get_any_number(in);
}

bool compiled_is_fresh(const struct compiled_stamps *stamps)
{
	return stamps->record && stamps->format == COMPILED_FORMAT && stamps->settled &&
	       stamps->memory == stamp_memory() && stamps_hold(stamps->files, true);
}

bool compiled_was_edited(const struct compiled_stamps *stamps)
{
	return stamps->record && !stamps_hold(stamps->files, false);
}

struct selection {
	struct records *records;
	const struct account *account;
	struct policy *policy;
	int64_t *numbers; /* of rules, with repeats */
	size_t count;
};

static void choose(struct selection *selection, int64_t number)
{
	if (ARRAY_GROW(selection->numbers, selection->count))
		selection->numbers[selection->count++] = number;
	else
		selection->records->damaged = true;
}

/* Calls visit() until it has read the whole record. */
static void each_entry(struct selection *selection, char kind, const char *name,
		       void (*visit)(struct selection *selection, struct reader *in))
{
	struct reader in;
	AUTO_FREE void *record = records_find(selection->records, kind, name, &in);

	while (record && in.left && !in.bad)
		visit(selection, &in);
	selection->records->damaged |= in.bad;
}

static void visit_number(struct selection *selection, struct reader *in)
{
	choose(selection, get_any_number(in));
}

static void visit_group(struct selection *selection, struct reader *in)
{
	each_entry(selection, RECORD_GROUP, get_text(in), visit_number);
}

/* One that does not resolve may concern anybody. */
static void visit_remote_group(struct selection *selection, struct reader *in)
{
	const char *name = get_text(in);
	struct named_group *group = policy_name_group(selection->policy, name);

	in->bad |= !group;
	if (group && (!group_resolves(group) || group_includes(group, selection->account)))
		each_entry(selection, RECORD_GROUP, name, visit_number);
}

static void visit_uids(struct selection *selection, struct reader *in)
{
	int64_t first = get_any_number(in), last = get_any_number(in), number = get_any_number(in);

	if (selection->account->uid >= first && selection->account->uid <= last)
		choose(selection, number);
}

static void visit_prefix(struct selection *selection, struct reader *in)
{
	const char *prefix = get_text(in);
	int64_t number = get_any_number(in);

	for (size_t i = 0; i < selection->account->group_count; i++) {
		const char *name = group_name(selection->policy, selection->account->groups[i]);

		if (selection->policy->nss->failure.text[0] ||
		    (name && strncmp(name, prefix, strlen(prefix)) == 0)) {
			choose(selection, number);
			return;
		}
	}
}

static void visit_top(struct selection *selection, struct reader *in)
{
	in->bad |= get_any_number(in) != COMPILED_FORMAT;
	get_top_level(in, selection->policy);
}

static void visit_profile(struct selection *selection, struct reader *in)
{
	get_profile(in, &selection->policy->profiles);
}

static void visit_rule(struct selection *selection, struct reader *in)
{
	struct catalog *profiles = &selection->policy->profiles;
	struct rule *rule = get_rule(in, selection->policy);

	if (in->bad || !rule || !rule->profile_name)
		return;
	if (!catalog_get(profiles, rule->profile_name))
		each_entry(selection, RECORD_PROFILE, rule->profile_name, visit_profile);
	rule->profile = catalog_get(profiles, rule->profile_name);
	in->bad |= !rule->profile;
}

static void choose_rules(struct selection *selection)
{
	const struct account *account = selection->account;

	each_entry(selection, RECORD_USER, account->name, visit_number);
	each_entry(selection, RECORD_UIDS, "", visit_uids);
	each_entry(selection, RECORD_PREFIXES, "", visit_prefix);
	each_entry(selection, RECORD_REMOTE, "", visit_remote_group);
	each_entry(selection, RECORD_MEMBER, account->name, visit_group);
	each_entry(selection, RECORD_GID, compiled_key(account->gid).text, visit_group);
	for (size_t i = 0; i < account->group_count; i++)
		if (account->groups[i] != account->gid)
			each_entry(selection, RECORD_GID, compiled_key(account->groups[i]).text,
				   visit_group);
	if (selection->count)
		qsort(selection->numbers, selection->count, sizeof(int64_t), compare_int64);
}

struct policy *compiled_select(struct records *records, const struct account *account)
{
	struct selection selection = { records, account, policy_new(), NULL, 0 };
	size_t distinct = 0;

	if (!selection.policy)
		return NULL;
	each_entry(&selection, RECORD_TOP, "", visit_top);
	choose_rules(&selection);
	for (size_t i = 0; i < selection.count; i++) {
		if (i > 0 && selection.numbers[i] == selection.numbers[i - 1])
			continue;
		each_entry(&selection, RECORD_RULE, compiled_key(selection.numbers[i]).text,
			   visit_rule);
		distinct++;
	}
	free(selection.numbers);
	if (records->damaged || !selection.policy->state_dir ||
	    selection.policy->rule_count != distinct) {
		policy_free(selection.policy);
		return NULL;
	}
	groups_preload(selection.policy);
	return selection.policy;
}

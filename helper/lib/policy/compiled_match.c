/*
 * Finding an account's rules in the compiled policy, and whether they confine it now. This is all
 * that the module does with the policy, so that an account that is not confined needs no helper.
 * resolve.c finds the same rules without an index; test_policy_compiled.c compares the two.
 */
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/policy/compiled.h"
#include "lib/policy/compiled_format.h"

struct search {
	struct records *records;
	const struct account *account;
	struct rule_match *hits;
	size_t count;
	struct error wildcard_failure;
};

/* The rule's number is the next thing in the record. */
static void read_hit(struct search *search, struct reader *in, bool applies, enum rank rank,
		     const char *missing_group)
{
	uint32_t rule = (uint32_t)get_number(in, 0, UINT32_MAX);

	in->bad |= applies && !ARRAY_GROW(search->hits, search->count);
	if (applies && !in->bad)
		search->hits[search->count++] = (struct rule_match){
			.rule = rule, .rank = rank, .missing_group = missing_group
		};
}

static void find_by_name(struct search *search, char kind, const char *name, enum rank rank)
{
	struct reader in;
	AUTO_FREE void *record = records_find(search->records, kind, name, &in);

	while (in.left && !in.bad)
		read_hit(search, &in, true, rank, rank == RANK_NONE ? name : NULL);
	search->records->damaged |= in.bad;
}

static void find_by_uid(struct search *search)
{
	struct reader in;
	AUTO_FREE void *record = records_find(search->records, RECORD_UIDS, "", &in);
	uid_t uid = search->account->uid;

	while (in.left && !in.bad) {
		int64_t first = get_any_number(&in), last = get_any_number(&in);

		read_hit(search, &in, uid >= first && uid <= last, RANK_EVERYONE, NULL);
	}
	search->records->damaged |= in.bad;
}

static void find_by_wildcard(struct search *search)
{
	struct reader prefixes;
	AUTO_FREE void *record = records_find(search->records, RECORD_PREFIXES, "", &prefixes);

	for (size_t i = 0; record && i < search->account->group_count; i++) {
		AUTO_FREE char *name = NULL;
		bool failed = group_name_of(&name, search->account->groups[i],
					    &search->wildcard_failure) < 0;
		struct reader in = prefixes;

		while (in.left && !in.bad) {
			const char *prefix = get_text(&in);

			read_hit(search, &in, failed || (name && text_starts(name, prefix)),
				 failed ? RANK_NONE : RANK_GROUP, NULL);
		}
		search->records->damaged |= in.bad;
	}
}

static void find_by_local_groups(struct search *search, char kind, const char *name)
{
	struct reader in;
	AUTO_FREE void *record = records_find(search->records, kind, name, &in);

	while (in.left && !in.bad)
		find_by_name(search, RECORD_GROUP, get_text(&in), RANK_GROUP);
	search->records->damaged |= in.bad;
}

static void find_by_remote_groups(struct search *search, struct reader names)
{
	while (names.left && !names.bad) {
		struct named_group group = { .name = (char *)get_text(&names) };
		bool member = group_includes(&group, search->account);

		if (member || !group.found)
			find_by_name(search, RECORD_GROUP, group.name,
				     member ? RANK_GROUP : RANK_NONE);
		free(group.members);
	}
	search->records->damaged |= names.bad;
}

static int compare_hits(const void *one, const void *other)
{
	const struct rule_match *a = one, *b = other;

	return (a->rule > b->rule) - (a->rule < b->rule);
}

static void find_hits(struct search *search, struct reader remote_groups)
{
	const struct account *account = search->account;

	find_by_name(search, RECORD_USER, account->name, RANK_USER);
	find_by_uid(search);
	find_by_wildcard(search);
	find_by_remote_groups(search, remote_groups);
	find_by_local_groups(search, RECORD_MEMBER, account->name);
	find_by_local_groups(search, RECORD_GID, compiled_key(account->gid).text);
	for (size_t i = 0; i < account->group_count; i++)
		if (account->groups[i] != account->gid)
			find_by_local_groups(search, RECORD_GID,
					     compiled_key(account->groups[i]).text);
	if (search->count)
		qsort(search->hits, search->count, sizeof(*search->hits), compare_hits);
}

/* The caller frees the result, in which head->source lies. */
static void *read_head(struct search *search, uint32_t rule, struct rule_head *head)
{
	struct reader in;
	void *record = records_find(search->records, RECORD_RULE, compiled_key(rule).text, &in);

	get_rule_head(&in, head);
	search->records->damaged |= in.bad;
	return record;
}

/* Lists every rule in `match`. Keeps the hits of those that hold now, and completes them. */
static void read_rules(struct search *search, struct compiled_match *match)
{
	int64_t now = clock_unix(), last_read = -1, last_listed = -1;
	struct rule_head head = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < search->count; i++) {
		struct rule_match hit = search->hits[i];

		if (hit.rule != last_read)
			free(read_head(search, hit.rule, &head));
		last_read = hit.rule;
		if (search->records->damaged || (hit.rank == RANK_NONE && head.missing_ok))
			continue;
		if (hit.rule != last_listed)
			match->rules[match->rule_count++] = hit.rule;
		last_listed = hit.rule;
		hit.final = head.final;
		hit.exempt = head.exempt;
		hit.enforce = head.enforce;
		if (schedule_covers(&head.schedule, now))
			search->hits[kept++] = hit;
	}
	search->count = kept;
}

static enum verdict judge(struct search *search, const struct top_head *top,
			  struct compiled_match *match, struct error *err)
{
	struct judgement judgement = { .exempt.value = top->exempt, .enforce.value = top->enforce };
	AUTO_FREE void *record = NULL;
	struct rule_head head;
	enum verdict verdict;

	read_rules(search, match);
	verdict = rules_judge(&judgement, search->hits, search->count,
			      search->account->uid < top->uid_min);
	match->enforce = judgement.enforce.value;
	if (judgement.unresolved) {
		record = read_head(search, judgement.unresolved->rule, &head);
		rule_blame(head.source, judgement.unresolved->missing_group,
			   &search->wildcard_failure, err);
	}
	return verdict;
}

enum verdict compiled_match(struct compiled_match *match, struct records *records,
			    const struct account *account, struct error *err)
{
	struct search search = { .records = records, .account = account };
	enum verdict verdict = VERDICT_ERROR;
	struct reader in, groups;
	AUTO_FREE void *top_record = records_find(records, RECORD_TOP, "", &in);
	AUTO_FREE void *groups_record = records_find(records, RECORD_REMOTE, "", &groups);
	struct top_head top;

	get_top_head(&in, &top);
	find_hits(&search, groups);
	match->state_dir = strdup(top.state_dir);
	match->history = top.history;
	match->rules = calloc(search.count + 1, sizeof(*match->rules));
	records->damaged |= in.bad || !match->state_dir || !match->rules;
	if (!records->damaged)
		verdict = judge(&search, &top, match, err);
	free(search.hits);
	if (!records->damaged)
		return verdict;
	compiled_match_free(match);
	return VERDICT_ERROR;
}

void compiled_match_free(struct compiled_match *match)
{
	free(match->state_dir);
	free(match->rules);
	*match = (struct compiled_match){ 0 };
}

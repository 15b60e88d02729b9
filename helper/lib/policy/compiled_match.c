/*
 * Finding an account's rules in the compiled policy, and whether they confine it now. This is all
 * that the module does with the policy, so that an account that is not confined needs no helper.
 * The verdict must agree with resolve.c; test_policy_compiled.c compares the two.
 */
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/policy/compiled.h"
#include "lib/policy/compiled_format.h"

/* One way in which a rule names the account. */
struct hit {
	uint32_t rule;
	enum rank rank;		   /* RANK_NONE: by a group that could not be looked up */
	const char *missing_group; /* that group, or NULL for a wildcard */
};

struct search {
	struct records *records;
	const struct account *account;
	struct hit *hits;
	size_t count;
	struct error wildcard_failure;
};

/* The rule's number is the next thing in the record. */
static void read_hit(struct search *search, struct reader *in, bool applies, struct hit hit)
{
	hit.rule = (uint32_t)get_number(in, 0, UINT32_MAX);
	in->bad |= applies && !ARRAY_GROW(search->hits, search->count);
	if (applies && !in->bad)
		search->hits[search->count++] = hit;
}

static void find_by_name(struct search *search, char kind, const char *name, struct hit hit)
{
	struct reader in;
	AUTO_FREE void *record = records_find(search->records, kind, name, &in);

	while (in.left && !in.bad)
		read_hit(search, &in, true, hit);
	search->records->damaged |= in.bad;
}

static void find_by_uid(struct search *search)
{
	struct reader in;
	AUTO_FREE void *record = records_find(search->records, RECORD_UIDS, "", &in);
	uid_t uid = search->account->uid;

	while (in.left && !in.bad) {
		int64_t first = get_any_number(&in), last = get_any_number(&in);

		read_hit(search, &in, uid >= first && uid <= last,
			 (struct hit){ .rank = RANK_EVERYONE });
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
				 (struct hit){ .rank = failed ? RANK_NONE : RANK_GROUP });
		}
		search->records->damaged |= in.bad;
	}
}

static void find_by_local_groups(struct search *search, char kind, const char *name)
{
	struct reader in;
	AUTO_FREE void *record = records_find(search->records, kind, name, &in);

	while (in.left && !in.bad)
		find_by_name(search, RECORD_GROUP, get_text(&in),
			     (struct hit){ .rank = RANK_GROUP });
	search->records->damaged |= in.bad;
}

static void find_by_remote_groups(struct search *search, struct reader names)
{
	while (names.left && !names.bad) {
		struct named_group group = { .name = (char *)get_text(&names) };
		bool member = group_includes(&group, search->account);

		if (member || !group.found)
			find_by_name(search, RECORD_GROUP, group.name,
				     (struct hit){ .rank = member ? RANK_GROUP : RANK_NONE,
						   .missing_group = group.name });
		free(group.members);
	}
	search->records->damaged |= names.bad;
}

static int compare_hits(const void *one, const void *other)
{
	const struct hit *a = one, *b = other;

	return a->rule != b->rule ? (a->rule < b->rule ? -1 : 1) : (int)a->rank - (int)b->rank;
}

static void find_hits(struct search *search, struct reader remote_groups)
{
	const struct account *account = search->account;

	find_by_name(search, RECORD_USER, account->name, (struct hit){ .rank = RANK_USER });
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

/* The value of `exempt` or `enforce` so far, and the rank of the rule that gave it. */
struct winner {
	enum rank rank;
	bool value;
};

static void compete(struct winner *winner, enum rank rank, int value)
{
	if (value != NOT_GIVEN && rank >= winner->rank)
		*winner = (struct winner){ rank, value };
}

/* What the ordinary rules that hold come to, or the final ones. */
struct standing {
	bool matched;
	struct winner exempt, enforce;
};

static void apply_hits(struct search *search, int64_t now, struct standing by_final[2],
		       struct compiled_match *match)
{
	for (size_t i = 0; i < search->count && !search->records->damaged; i++) {
		const struct hit *hit = &search->hits[i];
		AUTO_FREE void *record = NULL;
		struct rule_head head;

		/* A rule's last hit is its closest. */
		if (i + 1 < search->count && hit[1].rule == hit->rule)
			continue;
		record = read_head(search, hit->rule, &head);
		if (hit->rank == RANK_NONE && head.missing_ok)
			continue;
		match->rules[match->rule_count++] = hit->rule;
		if (hit->rank == RANK_NONE || !schedule_covers(&head.schedule, now))
			continue;
		by_final[head.final].matched = true;
		compete(&by_final[head.final].exempt, hit->rank, head.exempt);
		compete(&by_final[head.final].enforce, hit->rank, head.enforce);
	}
}

/* As check_groups() in resolve.c. */
static int check_missing_groups(struct search *search, int64_t now, bool exempt, bool final,
				struct error *err)
{
	for (size_t i = 0; i < search->count && !search->records->damaged; i++) {
		const struct hit *hit = &search->hits[i];
		AUTO_FREE void *record = NULL;
		struct rule_head head;

		if (hit->rank != RANK_NONE || (i > 0 && hit[-1].rule == hit->rule))
			continue;
		record = read_head(search, hit->rule, &head);
		if (head.missing_ok || !schedule_covers(&head.schedule, now) ||
		    (exempt && !(head.final != final ? head.final : head.exempt == 0)))
			continue;
		if (hit->missing_group)
			return fail(err, MISSING_GROUP, head.source, hit->missing_group);
		return fail(err, "%s: %s", head.source, search->wildcard_failure.text);
	}
	return 0;
}

static enum verdict judge(struct search *search, const struct top_head *top,
			  struct compiled_match *match, struct error *err)
{
	struct standing defaults = { false, { .value = top->exempt }, { .value = top->enforce } };
	struct standing by_final[2] = { defaults, defaults }, won;
	int64_t now = clock_unix();
	bool final, exempt;

	apply_hits(search, now, by_final, match);
	final = by_final[true].matched;
	won = by_final[final];
	exempt = won.matched && won.exempt.value;
	match->enforce = won.enforce.value;
	if ((won.matched || search->account->uid >= top->uid_min) &&
	    check_missing_groups(search, now, exempt, final, err) < 0)
		return VERDICT_ERROR;
	return exempt ? VERDICT_EXEMPT : won.matched ? VERDICT_CONFINED : VERDICT_UNMATCHED;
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

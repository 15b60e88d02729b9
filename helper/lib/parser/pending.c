/*
 * Compares the broken files with the last good ones, block by block. The parser cannot say what a
 * broken block means, so each of its words is taken for a name unless it is plainly something else.
 */
#include <pwd.h>

#include "lib/base/array.h"
#include "lib/base/fd.h"
#include "lib/parser/load.h"
#include "lib/parser/parse.h"
#include "lib/parser/words.h"
#include "lib/policy/compiled.h"
#include "lib/spec/suggest.h"
#include "lib/spec/table.h"

/* What a word is, by the key before it. */
enum {
	MAY_BE_USER = 1 << 0,
	MAY_BE_GROUP = 1 << 1,
	MAY_BE_UIDS = 1 << 2,
	MAY_BE_NAME = MAY_BE_USER | MAY_BE_GROUP,
	MAY_BE_ANY = MAY_BE_NAME | MAY_BE_UIDS,
	SHUTS_OUT = 1 << 3, /* the key marks an exam, or a closure */
};

static const struct {
	const char *name;
	unsigned int meaning;
} keys[] = {
	{ "users", MAY_BE_USER },
	{ "groups", MAY_BE_GROUP },
	{ "uids", MAY_BE_UIDS },
	{ "final", SHUTS_OUT },
	{ "from", SHUTS_OUT },
	{ "not_after", SHUTS_OUT },
	{ "deny_login", SHUTS_OUT },
	{ "login_from", SHUTS_OUT },
	{ "profile", 0 },
	{ "until", 0 },
	{ "hours", 0 },
	{ "hosts", 0 },
	{ "at_least", 0 },
	{ "missing_ok", 0 },
	{ "history", 0 },
	{ "state_dir", 0 },
	{ "runtime_dir", 0 },
};

/* What a block asks, by its own keys and by those of the profiles that it mentions. */
struct mark {
	const struct block *block;
	unsigned int asks, refuses; /* refuses: that part of it which has changed */
	bool changed, touched;	    /* touched: it, or a profile that it mentions, has changed */
};

/* The files of one policy, in the order of its sources. */
struct version {
	const struct sources *sources;
	struct blocks *files;
	struct mark *marks; /* of all blocks, in order */
	int64_t *digests;   /* of all blocks, sorted */
	size_t count;
};

/* Gathers the names of one block. */
struct gatherer {
	struct policy *pending;
	struct rule *rule;
	bool is_rule, missing_ok;
	bool found; /* one of the names stands for somebody */
	struct error *err;
};

static bool key_is_known(const char *word, unsigned int *meaning)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (strcmp(word, keys[i].name) == 0) {
			*meaning = keys[i].meaning;
			return true;
		}
	}
	*meaning = 0;
	return setting_find(word) != SET_COUNT;
}

/* Only a key that looks like `uids` is followed by uids, and a misspelt `final` is still one. */
static unsigned int guess_meaning(const char *word)
{
	struct suggestion suggestion = { .typed = word };
	unsigned int meaning = MAY_BE_NAME;
	size_t nearest = SIZE_MAX;

	for (size_t i = 0; i < ARRAY_SIZE(keys) + SET_COUNT; i++) {
		bool listed = i < ARRAY_SIZE(keys);
		unsigned int its = listed ? keys[i].meaning : 0;

		suggest_offer(&suggestion,
			      listed ? keys[i].name
				     : setting_name((enum setting_id)(i - ARRAY_SIZE(keys))));
		if (!suggestion.hint[0] || suggestion.distance >= nearest)
			continue;
		nearest = suggestion.distance;
		meaning = its & MAY_BE_ANY ? MAY_BE_ANY : its | MAY_BE_NAME;
	}
	return meaning;
}

static bool block_sets(const struct block *block, const char *key, const char *value)
{
	for (size_t i = 1; i < block->count; i++)
		if (strcmp(block->words[i - 1].text, key) == 0 &&
		    strcasecmp(block->words[i].text, value) == 0)
			return true;
	return false;
}

/* Returns 1 if there is such a group. */
static int add_group(struct gatherer *g, const char *name)
{
	struct named_group *group;

	if (g->pending->group_count >= MAX_REMOTE_GROUPS) {
		g->rule->everyone = true;
		return 1;
	}
	group = policy_name_group(g->pending, name);
	if (!group)
		return fail_memory(g->err);
	if (!group_resolves(group))
		return 0;
	for (size_t i = 0; i < g->rule->group_count; i++)
		if (g->rule->groups[i] == group)
			return 1;
	return rule_add_group(g->pending, g->rule, name, g->err) < 0 ? -1 : 1;
}

/* Returns 1 if it stands for somebody. */
static int add_name(struct gatherer *g, const char *name, unsigned int meaning)
{
	struct rule *rule = g->rule;
	const char *star = strchr(name, '*');
	struct error ignored;
	int found;

	if (star && star > name && !star[1] && (meaning == MAY_BE_GROUP || meaning == MAY_BE_NAME))
		return rule_add_prefix(rule, name, g->err) < 0 ? -1 : meaning == MAY_BE_GROUP;
	/* Settings have wildcards too. */
	if (star && meaning == MAY_BE_NAME && (name[1] || !g->is_rule))
		return 0;
	rule->everyone |= star || strcmp(name, "@include") == 0;
	if (star || ((meaning & MAY_BE_UIDS) && rule_add_uids(rule, name, &ignored) == 0))
		return 1;
	found = add_group(g, name);
	if (found < 0 || !getpwnam(name))
		return found;
	return strings_add(&rule->users, &rule->user_count, name, g->err) < 0 ? -1 : 1;
}

static int add_word(struct gatherer *g, const char *word, unsigned int meaning)
{
	AUTO_FREE char *copy = strdup(word);
	int whole = copy ? add_name(g, word, meaning) : fail_memory(g->err);
	bool found = whole > 0;

	/* As in "alice, bob" and "@students". */
	for (char *rest = copy, *part; whole == 0 && (part = strsep(&rest, ", \t@%"));) {
		int result = *part && strcmp(part, word) != 0 ? add_name(g, part, meaning) : 0;

		if (result < 0)
			return -1;
		found |= result > 0;
	}
	/* As in a valid policy: it is misspelt, or its directory is down and hides its members. */
	g->rule->everyone |=
		!found && !g->missing_ok && (meaning == MAY_BE_GROUP || meaning == MAY_BE_UIDS);
	g->found |= found || meaning == MAY_BE_USER;
	return whole < 0 ? -1 : 0;
}

/* Updates what the words after it mean. True if the word is a known key. */
static bool take_key(const struct word *word, unsigned int *meaning)
{
	bool bare = !word->quoted && !word->is_value;
	unsigned int its;
	bool known = (word->is_key || bare) && key_is_known(word->text, &its);

	if (known || word->is_key)
		*meaning = known ? its : guess_meaning(word->text);
	else if (bare && !(*meaning & MAY_BE_ANY) && !strchr(DIGITS, word->text[0]))
		*meaning = MAY_BE_ANY;
	return known;
}

static unsigned int block_asks(const struct block *block)
{
	unsigned int meaning = MAY_BE_ANY;

	for (size_t i = 0; i < block->count; i++) {
		(void)take_key(&block->words[i], &meaning);
		if (meaning & SHUTS_OUT)
			return REFUSES_SPARED | REFUSES_CONFINED;
	}
	return block_sets(block, "exempt", "false") || block_sets(block, "enforce", "true")
		       ? REFUSES_SPARED
		       : 0;
}

/* Adds whom the block may name to the rule. */
static int gather(struct policy *pending, struct rule *rule, const struct block *block,
		  struct error *err)
{
	struct gatherer g = { pending, rule, block->is_rule,
			      block_sets(block, "missing_ok", "true"), .err = err };
	unsigned int meaning = MAY_BE_ANY;

	for (size_t i = 0; i < block->count; i++)
		if (!take_key(&block->words[i], &meaning) && (meaning & MAY_BE_ANY) &&
		    add_word(&g, block->words[i].text, meaning & MAY_BE_ANY) < 0)
			return -1;
	rule->everyone |= block->is_rule && block->closed && !g.found && !g.missing_ok;
	return 0;
}

static int add_rule(struct policy *pending, const char *path, struct rule rule, struct error *err)
{
	rule.source = ARRAY_GROW(pending->rules, pending->rule_count) ? strdup(path) : NULL;
	if (!rule.source)
		return fail_memory(err);
	pending->rules[pending->rule_count++] = rule;
	return 0;
}

/* Returns the count of files if it has no such text. */
static size_t version_find(const struct version *version, const char *path)
{
	const struct source *items = version->sources->items;
	size_t i = 0;

	while (i < version->sources->count && !(items[i].text && strcmp(items[i].path, path) == 0))
		i++;
	return i;
}

/* Returns true if the mark has gained something. */
static bool inherit(struct mark *mark, const struct mark *profile)
{
	struct mark before = *mark;
	unsigned int meaning = MAY_BE_ANY;

	for (size_t i = 0; i < mark->block->count; i++) {
		const struct word *word = &mark->block->words[i];

		(void)take_key(word, &meaning);
		if (word->is_key || meaning == MAY_BE_USER || meaning == MAY_BE_GROUP ||
		    strcmp(word->text, profile->block->name) != 0)
			continue;
		mark->asks |= profile->asks;
		mark->refuses |= mark->changed ? profile->asks : profile->refuses;
		mark->touched |= profile->touched;
	}
	return mark->asks != before.asks || mark->refuses != before.refuses ||
	       mark->touched != before.touched;
}

static void mark_changes(struct version *version, const struct version *other)
{
	struct mark *end = version->marks + version->count;

	for (struct mark *mark = version->marks; mark < end; mark++) {
		const struct block *block = mark->block;

		mark->touched = mark->changed =
			block->count && !bsearch(&block->digest, other->digests, other->count,
						 sizeof(int64_t), compare_int64);
		mark->asks = mark->changed || block->name ? block_asks(block) : 0;
		mark->refuses = mark->changed ? mark->asks : 0;
	}
	for (bool again = true; again;) {
		again = false;
		for (const struct mark *profile = version->marks; profile < end; profile++)
			for (struct mark *mark = version->marks;
			     profile->block->name && (profile->asks || profile->touched) &&
			     mark < end;
			     mark++)
				again |= inherit(mark, profile);
	}
}

/* What is missing from a file may have been for anybody, unless its earlier version shows it. */
static bool may_lack_anybody(const struct version *stored, const struct source *source)
{
	size_t i = version_find(stored, source->path);
	const char *then = i < stored->sources->count ? stored->sources->items[i].text : NULL;

	if (!source->text[0])
		return !then || !policy_text_is_blank(then, strlen(then));
	for (size_t j = 0; then && j < stored->files[i].count; j++)
		if (stored->files[i].items[j].is_rule)
			return false;
	return true;
}

/*
 * One rule serves all that has changed in a file, since a misplaced brace can part a key from its
 * names. A second is for those who get a changed profile, or the defaults: some rule matches them.
 */
static int judge_file(struct policy *pending, const char *path, const struct mark *marks,
		      size_t count, unsigned int may_bar, struct error *err)
{
	struct rule *own;

	if (add_rule(pending, path, (struct rule){ .refuses = may_bar & REFUSES_UNMATCHED }, err) <
		    0 ||
	    add_rule(pending, path, (struct rule){ 0 }, err) < 0)
		return -1;
	own = &pending->rules[pending->rule_count - 2];
	for (const struct mark *mark = marks; mark < marks + count; mark++) {
		struct rule *rule = mark->changed ? own : own + 1;

		rule->refuses |= mark->refuses & may_bar;
		if (mark->touched && gather(pending, rule, mark->block, err) < 0)
			return -1;
		if (mark->touched && mark->block->for_all) {
			own[1].everyone = true;
			own[1].refuses |= mark->refuses & may_bar;
		}
	}
	return 0;
}

/* What has gone from the stored files may have spared somebody, but asks nothing new. */
static int judge(struct policy *pending, struct version *version, const struct version *other,
		 bool is_stored, struct error *err)
{
	const struct rule anybody = { .everyone = true, .refuses = REFUSES_UNMATCHED };
	const struct mark *marks = version->marks;

	mark_changes(version, other);
	for (size_t i = 0; i < version->sources->count; marks += version->files[i++].count) {
		const struct source *source = &version->sources->items[i];

		if (is_stored && other->files[version_find(other, source->path)].cut_short)
			continue;
		if (!is_stored && version->files[i].cut_short && may_lack_anybody(other, source) &&
		    add_rule(pending, source->path, anybody, err) < 0)
			return -1;
		if (judge_file(pending, source->path, marks, version->files[i].count,
			       is_stored ? REFUSES_SPARED : ~0U, err) < 0)
			return -1;
	}
	return 0;
}

/* Each list has a spare, empty item at its end. */
static int version_read(struct version *version, struct error *err)
{
	size_t count = version->sources->count, blocks = 1;

	if (!(version->files = calloc(count + 1, sizeof(*version->files))))
		return fail_memory(err);
	for (size_t i = 0; i < count; blocks += version->files[i++].count) {
		const char *text = version->sources->items[i].text;

		if (text && blocks_read(&version->files[i], text, err) < 0)
			return -1;
	}
	version->marks = calloc(blocks, sizeof(*version->marks));
	version->digests = calloc(blocks, sizeof(*version->digests));
	if (!version->marks || !version->digests)
		return fail_memory(err);
	for (const struct blocks *file = version->files; file < version->files + count; file++) {
		for (size_t j = 0; j < file->count; j++) {
			version->marks[version->count].block = &file->items[j];
			version->digests[version->count++] = (int64_t)file->items[j].digest;
		}
	}
	qsort(version->digests, version->count, sizeof(int64_t), compare_int64);
	return 0;
}

static void version_free(struct version *version)
{
	for (size_t i = 0; version->files && i < version->sources->count; i++)
		blocks_free(&version->files[i]);
	free(version->files);
	free(version->marks);
	free(version->digests);
}

/* Sets last_good->pending: whom it must not serve, as the broken files may ask more of them. */
static int pending_find(struct policy *last_good, const struct sources *stored,
			const struct sources *present, struct error *err)
{
	__attribute__((cleanup(version_free))) struct version then = { .sources = stored };
	__attribute__((cleanup(version_free))) struct version now = { .sources = present };
	struct policy *pending = last_good->pending = policy_new();

	if (!pending)
		return fail_memory(err);
	pending->uid_min = last_good->uid_min;
	if (version_read(&then, err) < 0 || version_read(&now, err) < 0 ||
	    judge(pending, &now, &then, false, err) < 0)
		return -1;
	return judge(pending, &then, &now, true, err);
}

/* From the stored texts, not the rules: groups, the zone and the parser may have changed. */
struct policy *policy_load_last_good(const char *conf, const struct sources *present,
				     const struct problems *faults, int64_t *stored_at)
{
	AUTO_SOURCES struct sources sources = { 0 };
	AUTO_PROBLEMS struct problems problems = { 0 };
	AUTO_FREE void *record = NULL;
	struct policy *policy = NULL;
	struct records stored;
	struct error ignored;
	struct reader in;

	if (faults->untrusted || present->incomplete)
		return NULL;
	compiled_open(&stored, conf);
	record = records_find(&stored, RECORD_TEXTS, conf, &in);
	fd_close(&stored.fd);
	*stored_at = get_any_number(&in);
	while (in.left && !in.bad) {
		const char *path = get_text(&in);

		sources_add(&sources, path, S_IFREG, (struct stamp){ 0 }, get_text(&in));
	}
	if (record && !in.bad && !sources.incomplete)
		policy = policy_load_texts(conf, &sources, &problems);
	if (policy && pending_find(policy, &sources, present, &ignored) < 0)
		policy_free(take_ptr(policy));
	return policy;
}

/*
 * Compares the broken files with the last good ones, block by block. The parser cannot say what a
 * broken block means, so each of its words is taken for a name unless it is plainly something else.
 */
#include "lib/parser/pending.h"

#include <pwd.h>

#include "lib/base/array.h"
#include "lib/parser/parse.h"
#include "lib/parser/words.h"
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
	{ "profile", 0 },
	{ "until", 0 },
	{ "hours", 0 },
	{ "missing_ok", 0 },
	{ "history", 0 },
	{ "state_dir", 0 },
	{ "runtime_dir", 0 },
};

/* The files of one policy, in the order of its sources. */
struct version {
	const struct sources *sources;
	struct blocks *files;
	int64_t *digests; /* of all blocks, sorted */
	size_t digest_count;
};

/* Gathers the names of one block. */
struct gatherer {
	struct policy *pending;
	struct rule *rule;
	bool missing_ok;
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

	if (star && star > name && !star[1] && meaning == MAY_BE_GROUP)
		return rule_add_prefix(rule, name, g->err) < 0 ? -1 : 1;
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
		int result = *part ? add_name(g, part, meaning) : 0;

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

/* Adds whom the block may name to the rule. Returns 1 if it has a key that shuts out. */
static int gather(struct policy *pending, struct rule *rule, const struct block *block,
		  struct error *err)
{
	struct gatherer g = { pending, rule, block_sets(block, "missing_ok", "true"), .err = err };
	unsigned int meaning = MAY_BE_ANY, its;
	bool shuts_out = false;

	for (size_t i = 0; i < block->count; i++) {
		const struct word *word = &block->words[i];
		bool known = (word->is_key || (!word->quoted && !word->is_value)) &&
			     key_is_known(word->text, &its);

		if (known || word->is_key)
			meaning = known ? its : guess_meaning(word->text);
		else if (!word->quoted && !word->is_value && !(meaning & MAY_BE_ANY) &&
			 !strchr(DIGITS, word->text[0]))
			meaning = MAY_BE_ANY;
		shuts_out |= meaning & SHUTS_OUT;
		if (!known && (meaning & MAY_BE_ANY) &&
		    add_word(&g, word->text, meaning & MAY_BE_ANY) < 0)
			return -1;
	}
	rule->everyone |= block->is_rule && block->closed && !g.found && !g.missing_ok;
	return shuts_out;
}

static struct rule *add_rule(struct policy *pending, const char *path, unsigned int bars)
{
	char *source = ARRAY_GROW(pending->rules, pending->rule_count) ? strdup(path) : NULL;

	if (!source)
		return NULL;
	pending->rules[pending->rule_count] = (struct rule){ .source = source, .bars = bars };
	return &pending->rules[pending->rule_count++];
}

static bool version_has(const struct version *version, const struct block *block)
{
	return block->count == 0 ||
	       (version->digests && bsearch(&block->digest, version->digests, version->digest_count,
					    sizeof(int64_t), compare_int64));
}

static const struct blocks *version_file(const struct version *version, const char *path)
{
	for (size_t i = 0; i < version->sources->count; i++)
		if (version->sources->items[i].text &&
		    strcmp(version->sources->items[i].path, path) == 0)
			return &version->files[i];
	return NULL;
}

static bool has_rules(const struct blocks *file)
{
	for (size_t i = 0; file && i < file->count; i++)
		if (file->items[i].is_rule)
			return true;
	return false;
}

/* One rule serves the whole file, since a misplaced brace can part a key from its names. */
static int judge_present(struct policy *pending, const struct version *stored,
			 const struct source *source, const struct blocks *file, struct error *err)
{
	struct rule *rule;

	/* What is missing may have been for anybody, unless an earlier version shows it. */
	if (file->cut_short &&
	    (!source->text[0] || !has_rules(version_file(stored, source->path)))) {
		if (!(rule = add_rule(pending, source->path, BARS_UNMATCHED)))
			return fail_memory(err);
		rule->everyone = true;
	}
	if (!(rule = add_rule(pending, source->path, BARS_UNMATCHED)))
		return fail_memory(err);
	for (const struct block *block = file->items; block < file->items + file->count; block++) {
		int shuts_out;

		if (version_has(stored, block))
			continue;
		shuts_out = gather(pending, rule, block, err);
		if (shuts_out < 0)
			return -1;
		if (shuts_out)
			rule->bars |= BARS_SPARED | BARS_CONFINED;
		if (block_sets(block, "exempt", "false") || block_sets(block, "enforce", "true"))
			rule->bars |= BARS_SPARED;
	}
	return 0;
}

/* An exemption that has been taken out, or changed, no longer counts. */
static int judge_stored(struct policy *pending, const struct version *present,
			const struct source *source, const struct blocks *file, struct error *err)
{
	const struct blocks *now = version_file(present, source->path);

	if (now && now->cut_short)
		return 0;
	for (const struct block *block = file->items; block < file->items + file->count; block++) {
		struct rule *rule;

		if (version_has(present, block) ||
		    !(block_sets(block, "exempt", "true") || block_sets(block, "enforce", "false")))
			continue;
		if (!(rule = add_rule(pending, source->path, BARS_SPARED)))
			return fail_memory(err);
		rule->everyone = !block->is_rule;
		if (gather(pending, rule, block, err) < 0)
			return -1;
	}
	return 0;
}

static int version_read(struct version *version, struct error *err)
{
	version->files = calloc(version->sources->count + 1, sizeof(*version->files));
	if (!version->files)
		return fail_memory(err);
	for (size_t i = 0; i < version->sources->count; i++) {
		const char *text = version->sources->items[i].text;
		struct blocks *file = &version->files[i];

		if (text && blocks_read(file, text, err) < 0)
			return -1;
		for (size_t j = 0; j < file->count; j++) {
			if (!ARRAY_GROW(version->digests, version->digest_count))
				return fail_memory(err);
			version->digests[version->digest_count++] = (int64_t)file->items[j].digest;
		}
	}
	if (version->digests)
		qsort(version->digests, version->digest_count, sizeof(int64_t), compare_int64);
	return 0;
}

static void version_free(struct version *version)
{
	for (size_t i = 0; version->files && i < version->sources->count; i++)
		blocks_free(&version->files[i]);
	free(version->files);
	free(version->digests);
}

int pending_find(struct policy *last_good, const struct sources *stored,
		 const struct sources *present, struct error *err)
{
	__attribute__((cleanup(version_free))) struct version then = { .sources = stored };
	__attribute__((cleanup(version_free))) struct version now = { .sources = present };
	struct policy *pending = last_good->pending = policy_new();

	if (!pending)
		return fail_memory(err);
	pending->uid_min = last_good->uid_min;
	if (version_read(&then, err) < 0 || version_read(&now, err) < 0)
		return -1;
	for (size_t i = 0; i < present->count; i++)
		if (present->items[i].text &&
		    judge_present(pending, &then, &present->items[i], &now.files[i], err) < 0)
			return -1;
	for (size_t i = 0; i < stored->count; i++)
		if (judge_stored(pending, &now, &stored->items[i], &then.files[i], err) < 0)
			return -1;
	return 0;
}

/* The words of a policy file that may be broken in any way. */
#include "lib/parser/words.h"

#include "lib/base/array.h"
#include "lib/base/text.h"
#include "lib/policy/records.h"

#define WORD_CHARACTERS LETTERS DIGITS "_-.*$@\\"
#define LINE_ENDS "\r\n"

struct splitter {
	struct blocks *blocks;
	size_t braces;
	size_t section;	  /* the block of the outermost { that is open */
	bool in_catalog;  /* that is a list of profiles or pools, which are a block each */
	long lists;	  /* ( and [ that are open */
	char last;	  /* the last mark other than ; or a letter after a word */
	bool quotes_pair; /* on this line; otherwise nobody can tell what they enclose */
};

/* Returns the closing quote, or the end of the line. */
static const char *string_end(const char *c)
{
	for (; *c && !strchr("\"" LINE_ENDS, *c); c++)
		c += c[0] == '\\' && (c[1] == '"' || c[1] == '\\');
	return c;
}

static bool starts_line_comment(const char *c)
{
	return *c == '#' || text_starts(c, "//");
}

static bool quotes_pair(const char *c)
{
	for (; *c && !strchr(LINE_ENDS, *c) && !starts_line_comment(c); c++)
		if (*c == '"' && *(c = string_end(c + 1)) != '"')
			return false;
	return true;
}

static struct block *current(const struct splitter *s)
{
	size_t index = s->braces > 1 ? s->blocks->count - 1 : s->section;

	return &s->blocks->items[s->braces ? index : 0];
}

static bool after_equals(const struct splitter *s)
{
	return s->last == '=' || s->last == ':';
}

static bool add_block(struct blocks *blocks, struct block block)
{
	if (!ARRAY_GROW(blocks->items, blocks->count))
		return false;
	blocks->items[blocks->count++] = block;
	return true;
}

static bool open_brace(struct splitter *s)
{
	const struct block *outer = current(s);
	struct block block = { .is_rule = !after_equals(s) };

	if (s->braces++ > (s->in_catalog ? 1 : 0))
		return true;
	if (!block.is_rule && outer->count) {
		block.name = outer->words[outer->count - 1].text;
		block.digest = records_hash(0, block.name, strlen(block.name) + 1);
	}
	if (s->braces == 1) {
		s->section = s->blocks->count;
		s->in_catalog = block.name && (strcmp(block.name, "profiles") == 0 ||
					       strcmp(block.name, "pools") == 0);
		block.for_all = !block.is_rule && !s->in_catalog;
	}
	return add_block(s->blocks, block);
}

static bool add_word(struct splitter *s, const char *start, const char *end, bool quoted)
{
	struct block *block = current(s);
	size_t length = (size_t)(end - start);
	char *text = ARRAY_GROW(block->words, block->count) ? strndup(start, length) : NULL;

	if (!text)
		return false;
	block->words[block->count++] = (struct word){ text, quoted, .is_value = after_equals(s) };
	block->digest = records_hash(block->digest, text, length + 1);
	s->last = 'w';
	return true;
}

static bool take_mark(struct splitter *s, char mark)
{
	struct block *block = current(s);

	if (strchr("=:", mark) && s->last == 'w')
		block->words[block->count - 1].is_key = true;
	if (mark == '{' && !open_brace(s))
		return false;
	if (mark == '}' && s->braces > 0)
		block->closed = --s->braces <= (s->in_catalog ? 1 : 0);
	s->lists += (mark == '(' || mark == '[') - (mark == ')' || mark == ']');
	s->last = mark;
	return true;
}

/* Returns what follows the word, mark or comment at `c`; NULL if there is no memory. */
static const char *take_next(struct splitter *s, const char *c)
{
	const char *end = c + strspn(c, WORD_CHARACTERS);

	if (starts_line_comment(c))
		return c + strcspn(c, LINE_ENDS);
	if (text_starts(c, "/*"))
		return (end = strstr(c + 2, "*/")) ? end + 2 : c + 2;
	if (end > c)
		return add_word(s, c, end, false) ? end : NULL;
	if (*c == '"' && s->quotes_pair && *(end = string_end(c + 1)) == '"')
		return add_word(s, c + 1, end, true) ? end + 1 : NULL;
	if (strchr(LINE_ENDS, *c))
		s->quotes_pair = quotes_pair(c + 1);
	return !strchr("=:,()[]{}", *c) || take_mark(s, *c) ? c + 1 : NULL;
}

int blocks_read(struct blocks *blocks, const char *text, struct error *err)
{
	struct splitter s = { blocks, .quotes_pair = quotes_pair(text) };
	const char *rest = text;

	if (!add_block(blocks, (struct block){ 0 }))
		return fail_memory(err);
	while (rest && *rest)
		rest = take_next(&s, rest);
	blocks->cut_short =
		(!*text || s.braces > 0 || s.lists > 0 || s.last == 'w' || after_equals(&s)) &&
		s.last != ')';
	return rest ? 0 : fail_memory(err);
}

void blocks_free(struct blocks *blocks)
{
	for (size_t i = 0; i < blocks->count; i++) {
		for (size_t j = 0; j < blocks->items[i].count; j++)
			free(blocks->items[i].words[j].text);
		free(blocks->items[i].words);
	}
	free(blocks->items);
}

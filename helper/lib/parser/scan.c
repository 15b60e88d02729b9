/*
 * Rewrites a policy file into text that every version of libconfig reads alike, and rightly.
 *
 * Left to itself, libconfig wraps large numbers, reads 010 as 8 or 10, joins two list items that
 * lack a comma, drops the rest of a file after a stray quote, and says only "syntax error". The
 * grammar is still its job.
 */
#include "lib/parser/scan.h"

#include <string.h>
#include <strings.h>

#include "lib/base/text.h"

#define MAX_DEPTH 16
/* libconfig compares each name with all before it in the group, so groups are kept short. */
#define MAX_NAMES 256

struct bracket {
	char open;
	unsigned int line;
	unsigned int names;
	bool holds_profiles, holds_variables;
};

struct scanner {
	const char *file;
	struct problems *problems;
	FILE *out; /* a failed write shows in ferror(), which is asked once at the end */
	unsigned int out_line;
	struct token token, previous, name;
	struct bracket stack[MAX_DEPTH]; /* the file itself is a group */
	size_t depth;
	bool after_value, comma_waits;
};

#define complain(s, ...) problems_add((s)->problems, (s)->file, (s)->token.line, __VA_ARGS__)
#define give_up(s, ...) (complain(s, __VA_ARGS__), -1)
#define SHOWN(token) MIN((token).length, 64), (token).text

static bool is_mark(const struct token *token, const char *marks)
{
	return token->kind == TOKEN_MARK && strchr(marks, token->text[0]);
}

static bool is_word(const struct token *token, const char *word)
{
	return (size_t)token->length == strlen(word) &&
	       strncasecmp(token->text, word, strlen(word)) == 0;
}

static bool in_list(const struct scanner *s)
{
	return s->stack[s->depth].open != '{';
}

static bool wants_value(const struct scanner *s)
{
	return in_list(s) || is_mark(&s->previous, "=:");
}

/*
 * Starts a token's output on its own line. Commas and closing brackets skip this: libconfig gives
 * a string the line of the token after it.
 */
static void begin_output(struct scanner *s)
{
	if (s->comma_waits)
		(void)fputc(',', s->out);
	s->comma_waits = false;
	for (; s->out_line < s->token.line; s->out_line++)
		(void)fputc('\n', s->out);
	(void)fputc(' ', s->out);
}

static void copy_token(struct scanner *s)
{
	begin_output(s);
	(void)fwrite(s->token.text, 1, (size_t)s->token.length, s->out);
}

static int begin_value(struct scanner *s)
{
	if (!wants_value(s))
		return s->previous.text == s->name.text && s->name.text
			       ? give_up(s, "syntax error: = is missing after %.*s", SHOWN(s->name))
			       : give_up(s,
					 "syntax error: %.*s stands where a name should; a list "
					 "needs [ ] around it",
					 SHOWN(s->token));
	if (in_list(s) && s->after_value) {
		complain(s, "a comma is missing before %.*s", SHOWN(s->token));
		s->comma_waits = true;
	}
	s->after_value = true;
	return 0;
}

static int scan_string(struct scanner *s)
{
	/* Outside a list, strings side by side are one long string. */
	if ((in_list(s) || s->previous.kind != TOKEN_STRING) && begin_value(s) < 0)
		return -1;
	copy_token(s);
	return 0;
}

/* Writes the word as a marked string if it is one of libconfig's numbers. */
static bool write_number(struct scanner *s)
{
	const char *text = s->token.text, *digits = text + (*text == '-' || *text == '+');
	bool hex = strncasecmp(text, "0x", 2) == 0;
	const char *end = hex ? text + 2 + strspn(text + 2, DIGITS "abcdefABCDEF")
			      : digits + strspn(digits, DIGITS ".");

	if (end == (hex ? text + 2 : digits) || end + strspn(end, "L") != text + s->token.length)
		return false;
	/* strtoull() gives its maximum for what is too large, and that is out of every range. */
	if (hex)
		(void)fprintf(s->out, "\"%c%llu\"", SCAN_NUMBER, strtoull(text, NULL, 16));
	else
		(void)fprintf(s->out, "\"%c%.*s\"", SCAN_NUMBER, (int)(end - text), text);
	return true;
}

static int scan_bare_value(struct scanner *s)
{
	static const char *const booleans[] = { "yes", "no", "on" };
	bool boolean = false;

	if (begin_value(s) < 0)
		return -1;
	if (is_word(&s->token, "true") || is_word(&s->token, "false")) {
		copy_token(s);
		return 0;
	}
	begin_output(s);
	if (write_number(s))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(booleans); i++)
		boolean |= is_word(&s->token, booleans[i]);
	if (boolean)
		complain(s, "%.*s: write true or false, not %.*s", SHOWN(s->name), SHOWN(s->token));
	else
		complain(s, "%.*s: %.*s needs quotes: \"%.*s\"", SHOWN(s->name), SHOWN(s->token),
			 SHOWN(s->token));
	(void)fprintf(s->out, "\"%c\"", SCAN_REPORTED);
	return 0;
}

static int scan_name(struct scanner *s)
{
	struct bracket *group = &s->stack[s->depth];
	bool odd = group->holds_variables && s->token.text[0] == '_';

	if ((!odd && !strchr(LETTERS, s->token.text[0])) ||
	    strspn(s->token.text, LETTERS DIGITS "_-") != (size_t)s->token.length)
		return give_up(s,
			       "syntax error: %.*s cannot be a name, which is a letter and then "
			       "letters, digits, _ or -; accounts go in users = [ \"...\" ]",
			       SHOWN(s->token));
	if (++group->names % MAX_NAMES == 0) {
		if (!group->holds_profiles)
			return give_up(s, "more than %d keys in one group", MAX_NAMES - 1);
		(void)fprintf(s->out, "} %c%u = {", SCAN_MORE_PROFILES, group->names);
	}
	s->name = s->token;
	s->after_value = false;
	begin_output(s);
	if (odd)
		(void)fputc(SCAN_ODD_NAME, s->out);
	(void)fwrite(s->token.text, 1, (size_t)s->token.length, s->out);
	return 0;
}

static int scan_open(struct scanner *s)
{
	char open = s->token.text[0];

	if (begin_value(s) < 0)
		return -1;
	if (s->depth + 1 == MAX_DEPTH)
		return give_up(s, "brackets are nested too deeply");
	s->depth++;
	s->stack[s->depth] = (struct bracket){
		.open = open,
		.line = s->token.line,
		.holds_profiles = s->depth == 1 && is_word(&s->name, "profiles"),
		.holds_variables = is_word(&s->name, "env"),
	};
	s->after_value = false;
	begin_output(s);
	/* An array may hold only scalars of one type. The parser judges each item by itself. */
	(void)fputc(open == '{' ? '{' : '(', s->out);
	return 0;
}

static int scan_close(struct scanner *s)
{
	const struct bracket *bracket = &s->stack[s->depth];
	char close = s->token.text[0];

	if (s->depth == 0)
		return give_up(s, "syntax error: this %c closes nothing", close);
	if (close != (bracket->open == '{' ? '}' : bracket->open == '[' ? ']' : ')'))
		return give_up(s, "syntax error: this %c does not match the %c of line %u", close,
			       bracket->open, bracket->line);
	s->depth--;
	s->after_value = true;
	s->comma_waits = false;
	(void)fputc(close == '}' ? '}' : ')', s->out);
	return 0;
}

static int scan_mark(struct scanner *s)
{
	const struct bracket *bracket = &s->stack[s->depth];
	char mark = s->token.text[0];

	if (strchr("([{", mark))
		return scan_open(s);
	if (!in_list(s) && is_mark(&s->previous, "=:"))
		return give_up(s, "syntax error: %.*s has no value", SHOWN(s->name));
	if (strchr(")]}", mark))
		return scan_close(s);
	if (in_list(s) && mark != ',')
		return give_up(s,
			       "syntax error: %c inside the %c of line %u; items are separated by "
			       "commas, and keys need { } around them",
			       mark, bracket->open, bracket->line);
	if (strchr(",;", mark) && !s->after_value)
		return give_up(s, "syntax error: a stray %c", mark);
	s->after_value = false;
	if (in_list(s))
		s->comma_waits = true;
	else
		copy_token(s);
	return 0;
}

static int scan_end(struct scanner *s)
{
	const struct bracket *bracket = &s->stack[s->depth];

	if (s->depth == 0)
		return 0;
	s->token.line = bracket->line;
	return give_up(s, "syntax error: this %c is never closed", bracket->open);
}

static int scan_tokens(struct scanner *s)
{
	struct error err;
	int result = 0;

	while (result == 0) {
		s->previous = s->token;
		if (token_next(&s->token, &err) < 0)
			return give_up(s, "%s", err.text);
		if (s->token.kind == TOKEN_END)
			return scan_end(s);
		if (s->token.kind == TOKEN_MARK)
			result = scan_mark(s);
		else if (s->token.kind == TOKEN_STRING)
			result = scan_string(s);
		else
			result = wants_value(s) ? scan_bare_value(s) : scan_name(s);
	}
	return result;
}

static int check_encoding(struct scanner *s, const char *text, size_t size)
{
	size_t length = strlen(text);
	bool marked = strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0;

	if (marked || (length < 2 && size > 3 && !text[length + 2] && text[length + 1]))
		return give_up(s, "the file is in UTF-16; save it as UTF-8");
	if (length == size)
		return 0;
	for (size_t i = 0; i < length; i++)
		s->token.line += text[i] == '\n';
	return give_up(s, "a NUL byte; the policy has to be a text file");
}

char *scan_policy(const char *file, const char *text, size_t size, struct problems *problems)
{
	struct scanner s = { .file = file,
			     .problems = problems,
			     .out_line = 1,
			     .token = { .text = text, .line = 1 },
			     .stack = { { .open = '{' } } };
	AUTO_FREE char *rewritten = NULL;
	size_t length;
	bool failed;
	int result;

	if (check_encoding(&s, text, size) < 0)
		return NULL;
	s.out = open_memstream(&rewritten, &length);
	result = s.out ? scan_tokens(&s) : -1;
	failed = !s.out || ferror(s.out);
	if ((s.out && fclose(s.out) != 0) || failed) {
		problems_add(problems, file, 0, "out of memory");
		return NULL;
	}
	return result < 0 ? NULL : take_ptr(rewritten);
}

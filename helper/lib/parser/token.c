/* Splits libconfig syntax into tokens, and names the stray characters that editors put in. */
#include <string.h>

#include "lib/base/text.h"
#include "lib/parser/scan.h"

#define MARKS "=:;,()[]{}"
#define BLANKS " \t\r\n\f"

static void advance(struct token *token, size_t count)
{
	/* A line ends with LF, CR LF or CR. */
	for (; count > 0; count--, token->text++)
		if (token->text[0] == '\n' || (token->text[0] == '\r' && token->text[1] != '\n'))
			token->line++;
}

static int skip_comments(struct token *token, struct error *err)
{
	for (;;) {
		const char *end;

		advance(token, strspn(token->text, BLANKS));
		if (text_starts(token->text, BYTE_ORDER_MARK))
			end = token->text + strlen(BYTE_ORDER_MARK);
		else if (token->text[0] == '#' || text_starts(token->text, "//"))
			end = token->text + strcspn(token->text, "\r\n");
		else if (!text_starts(token->text, "/*"))
			return 0;
		else if (strstr(token->text + 2, "*/"))
			end = strstr(token->text + 2, "*/") + 2;
		else
			return fail(err, "the comment that starts here with /* is never closed");
		advance(token, (size_t)(end - token->text));
	}
}

/* What is wrong with the character at `text`, outside a string or a comment; NULL if nothing. */
static const char *stray_character(const char *text)
{
	static const struct {
		const char *bytes, *cause;
	} known[] = {
		{ "\u201c", "a curly quote (\u201c); write a straight one (\")" },
		{ "\u201d", "a curly quote (\u201d); write a straight one (\")" },
		{ "\u201e", "a curly quote (\u201e); write a straight one (\")" },
		{ "\u2018", "a curly quote (\u2018); write a straight double one (\")" },
		{ "\u2019", "a curly quote (\u2019); write a straight double one (\")" },
		{ "'", "a single quote; strings take double quotes (\")" },
		{ "\u00a0", "a no-break space (U+00A0); write a plain space" },
		{ "\u200b", "an invisible zero-width space (U+200B); type the line again" },
	};
	unsigned char byte = (unsigned char)*text;

	if (byte > '\'' && byte < 0x7f)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (text_starts(text, known[i].bytes))
			return known[i].cause;
	if (byte >= 0x80)
		return "a character that is not ASCII, outside quotes";
	return byte < ' ' || byte == 0x7f ? "a control character" : NULL;
}

static int unclosed_string(const char *start, const char *end, struct error *err)
{
	for (; start < end; start++)
		if (text_starts(start, "\u201d") || text_starts(start, "\u201c"))
			return fail(err, "%s", stray_character(start));
	return fail(err, "a string is not closed on this line: a quote (\") is missing or stray");
}

/* libconfig would cut the string at a NUL, and the lowest codes are the scanner's own marks. */
static bool is_control(const char *c)
{
	if (c[0] == '\\')
		return (c[1] == 'x' || c[1] == 'X') && (c[2] == '0' || c[2] == '1') && c[3] &&
		       strchr("0123456789abcdefABCDEF", c[3]);
	return (unsigned char)c[0] < ' ' && c[0] != '\t';
}

static int read_string(struct token *token, struct error *err)
{
	const char *c = token->text + 1;

	for (; *c != '"'; c++) {
		if (!*c || *c == '\n' || *c == '\r')
			return unclosed_string(token->text, c, err);
		if (is_control(c))
			return fail(err, "a string has a control character in it");
		if (*c == '\\' && (c[1] == '"' || c[1] == '\\'))
			c++;
	}
	token->kind = TOKEN_STRING;
	token->length = (int)(c + 1 - token->text);
	return 0;
}

static int read_word(struct token *token, struct error *err)
{
	const char *c = token->text;

	for (; *c && !strchr(MARKS BLANKS "\"#", *c); c++) {
		if (text_starts(c, "//") || text_starts(c, "/*"))
			break;
		if (stray_character(c))
			return fail(err, "%s", stray_character(c));
	}
	if (text_starts(token->text, "@include"))
		return fail(err,
			    "@include is not supported; put the file in /etc/sandlock.d, whose "
			    "*.conf files are all read");
	token->kind = TOKEN_WORD;
	token->length = (int)(c - token->text);
	return 0;
}

int token_next(struct token *token, struct error *err)
{
	token->text += token->length;
	token->length = 0;
	token->kind = TOKEN_END;
	if (skip_comments(token, err) < 0)
		return -1;
	if (!token->text[0])
		return 0;
	if (token->text[0] == '"')
		return read_string(token, err);
	if (!strchr(MARKS, token->text[0]))
		return read_word(token, err);
	token->kind = TOKEN_MARK;
	token->length = 1;
	return 0;
}

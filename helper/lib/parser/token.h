/* Splits libconfig syntax into tokens, and names what editors and other systems put in by mistake.
 */
#pragma once

#include "lib/base/error.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum token_kind {
	TOKEN_END,
	TOKEN_MARK,   /* one of = : ; , ( ) [ ] { } */
	TOKEN_STRING, /* with its quotes */
	TOKEN_WORD,   /* any other run of characters: a name, a number, true, or a mistake */
};

struct token {
	enum token_kind kind;
	const char *text;
	int length;
	unsigned int line;
};

/* Start with the text in `text` and line 1. On failure, `line` is where the error is. */
MUST_CHECK int token_next(struct token *token, struct error *err);

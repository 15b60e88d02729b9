/* Rewrites a policy file into text that every version of libconfig reads alike, and rightly. */
#pragma once

#include "lib/base/error.h"
#include "lib/policy/policy.h"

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

/* A number reaches the parser as a string that starts with this, since libconfig 1.5 wraps. */
#define SCAN_NUMBER '\1'
/* A value whose error has been reported already is a string that starts with this. */
#define SCAN_REPORTED '\2'
/* A long `profiles` goes on under top-level names that start with this. */
#define SCAN_MORE_PROFILES '*'
/* A variable of `env` whose name starts with _, as libconfig's cannot, has this put before it. */
#define SCAN_ODD_NAME '*'

/*
 * Returns the new text, with every name and value on its old line; the caller frees it. It may
 * add problems and still return text, if the rest is worth parsing. A NUL follows the input.
 */
char *scan_policy(const char *file, const char *text, size_t size, struct problems *problems);

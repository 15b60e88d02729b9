/* The words of a policy file that may be broken in any way. Reading them never fails on syntax. */
#pragma once

#include "lib/base/error.h"

struct word {
	char *text;
	bool quoted;
	bool is_key;   /* = or : follows it */
	bool is_value; /* = or : comes just before it */
};

/* The words between a { and its }: a rule, a profile, a pool, or a section such as `defaults`. */
struct block {
	struct word *words;
	size_t count;
	uint64_t digest;  /* of the words alone, so punctuation and comments do not change it */
	const char *name; /* the key before it, or NULL */
	bool is_rule, closed;
	bool for_all; /* a section that is no list of profiles or pools */
};

/* Zero it before use. The first block holds the words that stand outside all braces. */
struct blocks {
	struct block *items;
	size_t count;
	bool cut_short; /* the text is empty, or ends in the middle of something */
};

MUST_CHECK int blocks_read(struct blocks *blocks, const char *text, struct error *err);
void blocks_free(struct blocks *blocks);

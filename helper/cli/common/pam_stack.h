/* The host's PAM session stacks, read as libpam reads them. For `check` and `explain`. */
#pragma once

#include "lib/policy/arguments.h"

#define MODULE_NAME "pam_sandlock.so"

struct stack_line {
	char *place;   /* FILE:LINE */
	char *control; /* in its long form, without the brackets; NULL if it opens a substack */
	char *module;  /* as written */
	char **words;  /* its arguments */
	size_t word_count;
	unsigned int level; /* of substacks */
};

/* The session lines of one service, with includes in their place. */
struct stack {
	char *service;
	char *file;
	struct stack_line *lines;
	size_t count;
};

struct stacks {
	struct stack *items;
	size_t count;
};

/* Reads every service that can be read. */
MUST_CHECK int stacks_read(struct stacks *stacks, struct error *err);
void stacks_free(struct stacks *stacks);
#define AUTO_STACKS __attribute__((cleanup(stacks_free)))

/* NULL if the service has no file. */
const struct stack *stacks_find(const struct stacks *stacks, const char *service);

bool stack_line_loads(const struct stack_line *line, const char *module);

/* The first line that loads our module, or NULL. */
const struct stack_line *stack_our_line(const struct stack *stack);

/* Copies the value of the last NAME=VALUE in a list of them. False if there is none. */
bool stack_lookup(const char *list, const char *name, char *value, size_t size);

/* What our module makes of the line. */
struct arguments stack_line_arguments(const struct stack_line *line);

/* True if the line of our module reads that policy. */
bool stack_line_reads(const struct stack_line *line, const char *conf);

/*
 * If every line of our module that reads that policy lets the account pass through exempt= or
 * minimum_uid=, one of them. Otherwise NULL.
 */
const struct stack_line *stacks_spare(const struct stacks *stacks, const char *conf,
				      const struct account *account);

/* The host's PAM session stacks, read as libpam reads them. For `check` and `explain`. */
#pragma once

#include "policy/spec.h"

#define MODULE_NAME "pam_sandlock.so"

struct stack_line {
	char *place;	 /* FILE:LINE */
	char *control;	 /* in its long form, without the brackets; NULL if it opens a substack */
	char *module;	 /* as written */
	char *arguments; /* separated by spaces */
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

/* The names of all its exempt= arguments, separated by commas. */
void stack_line_exempts(const struct stack_line *line, char *names, size_t size);

/* Copies the first argument that our module would refuse. False if there is none. */
bool stack_line_bad_argument(const struct stack_line *line, char *bad, size_t size);

/* True if the line of our module reads that policy. */
bool stack_line_reads(const struct stack_line *line, const char *conf);

/*
 * If every line of our module that reads that policy lets the account pass through exempt= or
 * minimum_uid=, one of them. Otherwise NULL.
 */
const struct stack_line *stacks_spare(const struct stacks *stacks, const char *conf,
				      const struct account *account);

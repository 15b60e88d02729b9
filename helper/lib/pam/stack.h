/* The host's PAM session stacks, read as libpam reads them. */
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
	char *unread; /* the first of its files that could not be read, or NULL */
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

/* The service's stack, or that of `other` if it has no session line. NULL if there is neither. */
const struct stack *stacks_in_force(const struct stacks *stacks, const char *service);

/* True if the service's account stack has an expired password changed, or cannot be read. */
bool stack_enforces_expiry(const char *service, bool by_password);

bool stack_line_loads(const struct stack_line *line, const char *module);

/* The first line that loads our module, or NULL. */
const struct stack_line *stack_our_line(const struct stack *stack);

/* False if the line is optional or sufficient, so that a session that it refuses goes on. */
bool stack_line_refusal_counts(const struct stack_line *line);

/* How many of the following lines it can skip while the session still opens; SIZE_MAX for all. */
size_t stack_line_reach(const struct stack_line *line);

/* True if `line` can keep `ours`, a later line of the same stack, from running. */
bool stack_line_can_skip(const struct stack_line *line, const struct stack_line *ours);

/* What our module makes of the line. */
struct arguments stack_line_arguments(const struct stack_line *line);

/* True if the line of our module reads that policy. */
bool stack_line_reads(const struct stack_line *line, const char *conf);

/* What holds for at least one line of our module that reads that policy. */
struct stacks_use {
	bool enabled, last_good, bad_argument;
};

struct stacks_use stacks_use_of(const struct stacks *stacks, const char *conf);

struct line_text {
	char text[320];
};

/*
 * The line for advice to name: with the arguments of `line`, if it is given and has some, and
 * otherwise with those of sshd's stack, of another that reads that policy, or of the package.
 */
struct line_text stacks_advised_line(const struct stacks *stacks, const char *conf,
				     const struct stack_line *line);

/*
 * If every line of our module that reads that policy lets the account pass through exempt= or
 * minimum_uid=, one of them. Otherwise NULL.
 */
const struct stack_line *stacks_spare(const struct stacks *stacks, const char *conf,
				      const struct account *account);

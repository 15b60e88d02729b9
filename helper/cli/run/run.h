/* `sandlock run`: starting the command, and standing in for it until it ends. */
#pragma once

#include <signal.h>

#include "lib/enter/ticket.h"

#define EXIT_TIMEOUT 124
#define EXIT_RUN_FAILED 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

struct run {
	const struct spec *spec;
	const char *name; /* or NULL */
	char **argv;

	/* As we found them, for the command to inherit. */
	sigset_t signal_mask;
	struct sigaction on_child;

	int signals; /* a signalfd of what is passed on */
	int session; /* to the supervisor; -1 when nested */
	pid_t pid;
	int pidfd;
	bool own_child; /* otherwise it is the supervisor's */
};

/* run_start.c */
MUST_CHECK int run_start(struct run *run, struct error *err);

/* run_wait.c. Returns the exit status. */
int run_wait(struct run *run);

/* run_tree.c: for a nested run, which has to end its own descendants. */
void run_end_tree(int64_t grace_seconds);

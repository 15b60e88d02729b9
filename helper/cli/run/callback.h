/* `run --callback`: a program outside the walls that hears of each exec and limit event. */
#pragma once

#include "lib/protocol/tally.h"

struct callback {
	int socket; /* its standard input and output */
	int pidfd;
};

#define CALLBACK_NONE                                                                              \
	{                                                                                          \
		-1, -1                                                                             \
	}

MUST_CHECK int callback_start(struct callback *callback, const char *program, struct error *err);

/* Sends one line and reads one. If the answer is to stop, err->text says so, with the reason. */
MUST_CHECK int callback_ask(struct callback *callback, const struct run_event *event,
			    struct run_answer *answer, struct error *err);

/* Fails if it has ended, or has said something unasked. */
MUST_CHECK int callback_check(const struct callback *callback, struct error *err);

/* Ends its input. */
void callback_close(struct callback *callback);

/* The same, then gives it a moment to finish, and kills it. */
void callback_end(struct callback *callback);

/* The events in which an account lost work, in words for its user. */
#pragma once

#include "lib/history/events.h"

#define LOSSES_SHOWN 5

struct losses {
	size_t total;
	size_t count; /* the latest, oldest first */
	struct loss {
		int64_t time;
		char text[200];
	} latest[LOSSES_SHOWN];
};

/* Reads to the end. With `unseen`, leaves out the kills that a terminal showed at the time. */
void losses_find(struct losses *losses, struct history_reader *reader, uid_t uid, int64_t since,
		 bool unseen);

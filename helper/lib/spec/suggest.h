/* Finds the name that a mistyped one was meant to be. */
#pragma once

#include "lib/base/util.h"

/* Set `typed`, zero the rest, offer every valid name, then print `hint`. */
struct suggestion {
	const char *typed;
	size_t distance;
	char hint[96]; /* "; did you mean NAME?", or empty if nothing is near */
};

void suggest_offer(struct suggestion *suggestion, const char *name);
void suggest_offer_settings(struct suggestion *suggestion);

/*
 * What the store knows of the whole host: how long records are kept, and the counters behind the
 * metrics, which must not fall when records expire. It is closed to users, who could hold its lock.
 */
#pragma once

#include "lib/base/util.h"

#define LEDGER_COUNTERS 63

struct ledger {
	char version[8];
	int64_t keep;	    /* seconds */
	int64_t expired_at; /* Unix time of the last pass over all accounts */
	char spare[40];
	struct ledger_counter {
		char limit[32], action[24]; /* a refused login has no limit */
		int64_t count;
	} counters[LEDGER_COUNTERS];
};

/* On failure each returns -1 with errno set. `flags` may have O_CREAT. */
int ledger_open(int store, int flags);

/* One that is new or damaged reads as all zeros, and gives false. */
bool ledger_read(int fd, struct ledger *ledger);
MUST_CHECK int ledger_set_times(int fd, int64_t keep, int64_t expired_at);
MUST_CHECK int ledger_count(int fd, const char *limit, const char *action, int64_t count);

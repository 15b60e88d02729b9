/*
 * What the store knows of the whole host: how long records are kept, and the counters behind the
 * metrics, which must not fall when records expire. It is closed to users, who could hold its lock.
 */
#pragma once

#include "lib/state/history/store.h"

#define HOST_RECORD_COUNTERS 63

struct host_record {
	char version[8];
	int64_t keep;	    /* seconds */
	int64_t expired_at; /* Unix time of the last pass over all accounts */
	/* As of that pass, in seconds. All are 0 in a host record of an earlier release. */
	int64_t steady_time; /* the Unix time, had the clock never leapt */
	int64_t uptime;
	int64_t leap;	   /* how far the clock has stayed ahead of `steady_time`, or behind it, */
	int64_t leapt_for; /* and for how long */
	char spare[8];
	struct host_record_counter {
		char limit[32], action[24]; /* a refused login has no limit */
		int64_t count;
	} counters[HOST_RECORD_COUNTERS];
};

/* On failure each returns -1 with errno set. `flags` may have O_CREAT. */
int host_record_open(int store, int flags);

/* One that is new or damaged reads as all zeros, and gives false. */
bool host_record_read(int fd, struct host_record *host_record);
MUST_CHECK int host_record_count(int fd, const char *limit, const char *action, int64_t count);

/* Notes that a pass over all accounts begins, and fills *host_record even if writing fails. */
MUST_CHECK int host_record_begin_pass(int fd, int64_t keep, struct host_record *host_record);

/* The same in memory, at that Unix time and uptime. */
void host_record_advance(struct host_record *host_record, int64_t now, int64_t uptime);

/* What may be deleted now. A leap of the clock that has not lasted adds nothing to it. */
struct history_expiry host_record_expiry(const struct host_record *host_record);

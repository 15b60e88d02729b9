/* What is kept for one login by itself, beside the budget that all of them share. */
#pragma once

#include "lib/base/clock.h"
#include "lib/protocol/protocol.h"
#include "supervisor/state/call.h"

/* An event that the callback has yet to answer. */
struct pending_event {
	pid_t pid;
	enum setting_id limit; /* SET_COUNT for an exec */
	const char *action;
	struct call call; /* of an exec */
};

struct watch {
	/* Nanoseconds, or 0. The second is only for a fraction, which RLIMIT_CPU cannot hold. */
	int64_t total_cpu_limit, process_cpu_limit;
	int64_t cpu;	/* as the meter has charged it */
	int64_t looked; /* at the meter's poll of this time */
	int64_t next_look;

	bool tallied;  /* a run with --report or --callback */
	bool finished; /* its command has ended */
	pid_t command;
	struct tally tally;

	struct pending_event *events; /* the first has been sent */
	size_t event_count;
};

/* True if the meter has to tell this login's processes from the others. */
static inline bool watch_is_on(const struct watch *watch)
{
	return watch->tallied || watch->total_cpu_limit || watch->process_cpu_limit;
}

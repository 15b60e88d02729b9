/*
 * How a run inside a sandbox gets limits of its own. It asks by a system call that no kernel has,
 * which the sandbox's filter sends to the supervisor. So it needs no path to a socket, and the
 * kernel says who asks. The supervisor may be of another release: append only.
 */
#pragma once

#include "lib/spec/settings.h"

#define NESTED_CALL 1002

/* The call's first argument. */
enum nested_request {
	/*
	 * The caller's new descendants are a run from now on; the second argument is 1 if it is to
	 * have a report. Returns a socket, on which WIRE_NOTICE and WIRE_TOTALS come.
	 */
	NESTED_OPEN,
	/* Before the command: an index of nested_settings, and a limit's low and high 32 bits. */
	NESTED_LIMIT,
	/* The caller is the run's command. */
	NESTED_ENTER,
	/* Sends the totals, and kills the rest. In place of a limit: the CPU time waited for. */
	NESTED_CLOSE,
};

static const enum setting_id nested_settings[] = { SET_MAX_MEMORY,   SET_MAX_PROCESSES,
						   SET_MAX_CPU,	     SET_MAX_TOTAL_CPU_TIME,
						   SET_MAX_CPU_TIME, SET_MAX_FILE_SIZE,
						   SET_MAX_STACK };

/* In one sandbox at a time. There can be as many again inside those. */
#define NESTED_MAX_RUNS 128
/* Every poll walks up from each process of each run. Landlock stacks no more layers either. */
#define NESTED_MAX_DEPTH 16

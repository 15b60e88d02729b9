/* What a supervisor and `sandlock run` say to each other for --report and --callback. */
#pragma once

#include <limits.h>

#include "lib/protocol/protocol.h"

#define TALLY_MAX_LIMITS 16
#define TALLY_NAME_SIZE 32
#define EVENT_ARGUMENTS_SIZE 4096

/* What one run used, and what became of it. Settings go by name. */
struct tally {
	int64_t wall, cpu; /* nanoseconds */
	int64_t peak_memory, peak_processes;
	char ended_for[TALLY_NAME_SIZE]; /* why the supervisor ended it, as in the log */
	char killed_by[TALLY_NAME_SIZE]; /* the limit that killed the command's own process */
	uint32_t limit_count;
	char limits[TALLY_MAX_LIMITS][TALLY_NAME_SIZE];
};

/* Only one is under way at a time. */
struct run_event {
	pid_t pid;
	char limit[TALLY_NAME_SIZE], action[16]; /* both empty for an exec */
	char path[PATH_MAX];
	uint32_t argument_count;
	char arguments[EVENT_ARGUMENTS_SIZE]; /* each ends with NUL */
};

struct run_answer {
	struct budget budget; /* SETTING_OFF: left as it is */
	uint8_t stop;
};

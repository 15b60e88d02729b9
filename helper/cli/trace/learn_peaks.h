/* The most processes and memory that a traced command needed at one time. */
#pragma once

#include "cli/trace/trace.h"

struct peaks {
	int64_t processes, memory;
	/* As max_memory would have judged its large requests: with what was not touched yet. */
	int64_t memory_asked;

	pid_t *living;
	size_t living_count;
	int64_t resident, sampled, untouched, asked_at;
	bool out_of_memory;
};

void learn_peaks_process(struct peaks *peaks, pid_t pid, bool begun);

/* As a call begins. Memory is given back only by calls, so this misses no peak. */
void learn_peaks_call(struct peaks *peaks, const struct traced_thread *thread);

/* What the whole host uses, confined or not. */
#pragma once

#include "lib/base/util.h"

struct host_use {
	int64_t memory, memory_size;
	int cpu, cores;		    /* percent of one core, since the last sample */
	uint64_t ticks, idle_ticks; /* as of the last sample */
};

/* What cannot be read stays as it was. */
void host_use_sample(struct host_use *host);

/* This process's cores, also on a host that has more than a cpu_set_t holds. */
#pragma once

#include <sched.h>
#include <sys/types.h>

/* The kernel refuses a smaller mask than its own, and can be built for up to 8192 CPUs. */
struct wide_affinity {
	cpu_set_t sets[8192 / CPU_SETSIZE]; /* cpu_cores can name only those in the first */
};

static inline int affinity_read(struct wide_affinity *cores)
{
	return sched_getaffinity(0, sizeof(*cores), cores->sets);
}

/* Freeing a process of ours from the limits that are meant for the user. */
#include <sys/resource.h>

#include "lib/base/child.h"
#include "lib/base/util.h"

void own_limits_lift(void)
{
	static const int shed[] = { RLIMIT_AS,	  RLIMIT_CPU,	     RLIMIT_DATA,  RLIMIT_FSIZE,
				    RLIMIT_NPROC, RLIMIT_SIGPENDING, RLIMIT_NOFILE };

	for (size_t i = 0; i < ARRAY_SIZE(shed); i++) {
		rlim_t most = shed[i] == RLIMIT_NOFILE ? 1 << 20 : RLIM_INFINITY;
		struct rlimit limit = { most, most };

		if (setrlimit(shed[i], &limit) < 0 && getrlimit(shed[i], &limit) == 0) {
			limit.rlim_cur = limit.rlim_max;
			(void)setrlimit(shed[i], &limit);
		}
	}
}

/* How long to wait for another process. */
#include "lib/base/timeout.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/fd.h"

#define RUNNABLE_PER_CORE 8
#define MAX_FACTOR 10

int64_t timeout_under_load(int64_t usual)
{
	char text[128], *slash;
	long runnable, cores;

	/* "0.20 0.18 0.12 RUNNABLE/80 11206" */
	if (fd_read_file(AT_FDCWD, "/proc/loadavg", text, sizeof(text)) <= 0 ||
	    !(slash = strchr(text, '/')) || !(slash = memrchr(text, ' ', (size_t)(slash - text))))
		return usual;
	runnable = strtol(slash, NULL, 10);
	if (runnable < 2 * RUNNABLE_PER_CORE)
		return usual;
	cores = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	return usual * MIN(MAX(runnable / cores / RUNNABLE_PER_CORE, 1), MAX_FACTOR);
}

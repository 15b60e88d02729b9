/* The host's figures, from /proc. */
#include "lib/base/host_use.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/proc.h"

/* Of the first line of /proc/stat. The guests' time, which follows, is part of the user time. */
#define CPU_FIELDS 8
#define IDLE_FIELD 3
#define IOWAIT_FIELD 4

void host_use_sample(struct host_use *host)
{
	char text[512], *rest = text + strlen("cpu");
	uint64_t ticks = 0, idle = 0;

	host->cores = (int)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	if (fd_read_file(AT_FDCWD, "/proc/meminfo", text, sizeof(text)) > 0) {
		host->memory_size = proc_meminfo_bytes(text, "MemTotal:");
		host->memory =
			MAX(host->memory_size - proc_meminfo_bytes(text, "MemAvailable:"), 0);
	}
	if (fd_read_file(AT_FDCWD, "/proc/stat", text, sizeof(text)) < rest - text)
		return;
	for (int i = 0; i < CPU_FIELDS; i++) {
		uint64_t field = strtoull(rest, &rest, 10);

		ticks += field;
		idle += i == IDLE_FIELD || i == IOWAIT_FIELD ? field : 0;
	}
	if (ticks > host->ticks && idle >= host->idle_ticks) {
		double rested = (double)(idle - host->idle_ticks) / (double)(ticks - host->ticks);

		host->cpu = (int)(MAX(1 - rested, 0) * 100 * host->cores + 0.5);
	}
	host->ticks = ticks;
	host->idle_ticks = idle;
}

/* The contents of the files that show a smaller machine, made from the real ones. */
#pragma once

#include <sched.h>
#include <string.h>

#include "lib/spec/settings.h"

#define VIEW_CPU_DIR "/sys/devices/system/cpu"
#define VIEW_NODE_DIR "/sys/devices/system/node"
#define VIEW_MEMORY_DIR "/sys/devices/system/memory"
#define VIEW_CGROUP_DIR "/sys/fs/cgroup"
/* The limit in a cgroup of version 1. */
#define VIEW_OLD_CGROUP_DIR VIEW_CGROUP_DIR "/memory"
#define VIEW_OLD_LIMIT "memory.limit_in_bytes"

enum view_file {
	VIEW_MEMINFO,
	VIEW_STAT,
	VIEW_CPUINFO,
	VIEW_ONLINE,
	VIEW_FILE_COUNT,
	/* For these the supervisor has one descriptor, that of their folder. */
	VIEW_LIMIT = VIEW_FILE_COUNT,
	VIEW_USAGE,
	VIEW_BLOCK_SIZE,
	VIEW_NODE_MEMINFO,
	VIEW_VMSTAT,
	VIEW_ZONEINFO,
	VIEW_SWAPS, /* from here on they never change */
	VIEW_CGROUPS,
	VIEW_NONE
};

struct view_figures {
	int64_t max_memory; /* SETTING_OFF if there is no cap */
	int64_t memory_used;
};

/*
 * `count` CPUs. If there are just as many cores, they are those, and keep their numbers. Otherwise
 * they are numbered from 0, and stand for no core in particular.
 */
struct view_cpus {
	uint32_t count;
	cpu_set_t cores;
};

bool view_cpus_are_cores(const struct view_cpus *cpus);
bool view_shows_cpu(const struct view_cpus *cpus, unsigned long number);

/* The file that a virtual one stands in for. */
const char *view_path(enum view_file file);

/* Replaces the contents of fd, which others may be reading. -1 with errno set on failure. */
MUST_CHECK int view_write(int fd, enum view_file file, const struct view_cpus *cpus,
			  const struct view_figures *figures);

/* NULL on failure. */
char *view_read(const char *path);

/* The total and free bytes to show on a host that has host_total. */
int64_t view_memory_total(const struct view_figures *figures, int64_t host_total);
int64_t view_memory_free(const struct view_figures *figures, int64_t host_total);

/* Each turns the text of a real file into that of the virtual one. */
void view_meminfo(FILE *out, const char *real, const struct view_figures *figures);
void view_node_meminfo(FILE *out, const char *real, const struct view_figures *figures);
void view_vmstat(FILE *out, const char *real, int64_t total, int64_t spare);
void view_zoneinfo(FILE *out, int64_t total, int64_t spare);
void view_stat(FILE *out, const char *real, const struct view_cpus *cpus);
void view_cpuinfo(FILE *out, const char *real, const struct view_cpus *cpus);
void view_online(FILE *out, const struct view_cpus *cpus);
void view_mask(FILE *out, const struct view_cpus *cpus);

/* Walking the lines of a real file. */

static inline const char *line_after(const char *line)
{
	const char *end = strchrnul(line, '\n');

	return *end ? end + 1 : end;
}

static inline void line_copy(FILE *out, const char *line)
{
	fwrite(line, 1, (size_t)(line_after(line) - line), out);
}

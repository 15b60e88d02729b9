/* The contents of the files that show a smaller machine, made from the real ones. */
#pragma once

#include <sched.h>

#include "lib/spec/settings.h"

#define VIEW_CPU_DIR "/sys/devices/system/cpu"

enum view_file {
	VIEW_MEMINFO,
	VIEW_STAT,
	VIEW_CPUINFO,
	VIEW_ONLINE,
	VIEW_FILE_COUNT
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

/* The total and free bytes to show on a host that has host_total. */
int64_t view_memory_total(const struct view_figures *figures, int64_t host_total);
int64_t view_memory_free(const struct view_figures *figures, int64_t host_total);

/* Each turns the text of a real file into that of the virtual one. */
void view_meminfo(FILE *out, const char *real, const struct view_figures *figures);
void view_stat(FILE *out, const char *real, const struct view_cpus *cpus);
void view_cpuinfo(FILE *out, const char *real, const struct view_cpus *cpus);
void view_online(FILE *out, const struct view_cpus *cpus);

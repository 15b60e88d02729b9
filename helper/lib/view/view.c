/* Reads a real file and writes the virtual one. */
#include "lib/view/view.h"

#include <inttypes.h>
#include <sys/sysinfo.h>

/* Java looks for a limit only if this file has these controllers, in the one tree of version 2. */
#define CONTROLLERS                                                                                \
	"#subsys_name\thierarchy\tnum_cgroups\tenabled\ncpuset\t0\t1\t1\ncpu\t0\t1\t1\n"           \
	"cpuacct\t0\t1\t1\nblkio\t0\t1\t1\nmemory\t0\t1\t1\npids\t0\t1\t1\n"

static const struct {
	const char *path;
	const char *source; /* the real file that it is made from, if any */
} files[] = {
	[VIEW_MEMINFO] = { "/proc/meminfo", "/proc/meminfo" },
	[VIEW_STAT] = { "/proc/stat", "/proc/stat" },
	[VIEW_CPUINFO] = { "/proc/cpuinfo", "/proc/cpuinfo" },
	[VIEW_ONLINE] = { VIEW_CPU_DIR "/online", NULL },
	[VIEW_LIMIT] = { VIEW_CGROUP_DIR "/memory.max", NULL },
	[VIEW_USAGE] = { VIEW_CGROUP_DIR "/memory.current", NULL },
	[VIEW_BLOCK_SIZE] = { VIEW_MEMORY_DIR "/block_size_bytes", NULL },
	[VIEW_NODE_MEMINFO] = { VIEW_NODE_DIR "/node0/meminfo", "/proc/meminfo" },
	[VIEW_VMSTAT] = { "/proc/vmstat", "/proc/vmstat" },
	[VIEW_ZONEINFO] = { "/proc/zoneinfo", NULL },
	[VIEW_SWAPS] = { "/proc/swaps", NULL },
	[VIEW_CGROUPS] = { "/proc/cgroups", NULL },
};

const char *view_path(enum view_file file)
{
	return files[file].path;
}

char *view_read(const char *path)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE char *text = NULL;
	size_t room = 0;

	return file && getdelim(&text, &room, '\0', file) >= 0 ? take_ptr(text) : NULL;
}

static void print_memory(FILE *out, enum view_file file, const char *real,
			 struct view_figures figures)
{
	/* What is shown of a cap that has been lifted is the host's memory. */
	int64_t host = (int64_t)get_phys_pages() * getpagesize(), total, spare;

	if (figures.max_memory == SETTING_OFF)
		figures.max_memory = host;
	total = view_memory_total(&figures, host);
	spare = view_memory_free(&figures, host);
	if (file == VIEW_LIMIT)
		fprintf(out, "%" PRId64 "\n", total);
	else if (file == VIEW_USAGE)
		fprintf(out, "%" PRId64 "\n", total - spare);
	else if (file == VIEW_BLOCK_SIZE)
		fprintf(out, "%" PRIx64 "\n", (uint64_t)total);
	else if (file == VIEW_VMSTAT)
		view_vmstat(out, real, total, spare);
	else if (file == VIEW_ZONEINFO)
		view_zoneinfo(out, total, spare);
	else if (file == VIEW_SWAPS)
		fputs("Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n", out);
	else
		fputs(CONTROLLERS, out);
}

int view_write(int fd, enum view_file file, const struct view_cpus *cpus,
	       const struct view_figures *figures)
{
	AUTO_FREE char *real = NULL, *text = NULL;
	size_t size = 0;
	FILE *out;

	if (files[file].source && !(real = view_read(files[file].source)))
		return -1;
	out = open_memstream(&text, &size);
	if (!out)
		return -1;
	if (file == VIEW_MEMINFO)
		view_meminfo(out, real, figures);
	else if (file == VIEW_NODE_MEMINFO)
		view_node_meminfo(out, real, figures);
	else if (file == VIEW_STAT)
		view_stat(out, real, cpus);
	else if (file == VIEW_CPUINFO)
		view_cpuinfo(out, real, cpus);
	else if (file == VIEW_ONLINE)
		view_online(out, cpus);
	else
		print_memory(out, file, real, *figures);
	/* Overwritten, then cut: a reader never finds the file empty. */
	if (fclose(out) != 0 || pwrite(fd, text, size, 0) != (ssize_t)size)
		return -1;
	return ftruncate(fd, (off_t)size);
}

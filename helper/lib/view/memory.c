/* /proc/meminfo and its like, for a machine whose memory is the sandbox's cap. */
#include <inttypes.h>

#include "lib/base/proc.h"
#include "lib/base/text.h"
#include "lib/view/view.h"

int64_t view_memory_total(const struct view_figures *figures, int64_t host_total)
{
	return MIN(figures->max_memory, host_total);
}

int64_t view_memory_free(const struct view_figures *figures, int64_t host_total)
{
	return MAX(view_memory_total(figures, host_total) - figures->memory_used, 0);
}

/* Caches and swap are the host's business, and would make the sums in free(1) go negative. */
static int64_t bytes_for(const char *line, int64_t total, int64_t spare)
{
	if (text_starts(line, "MemTotal:") || text_starts(line, "CommitLimit:"))
		return total;
	if (text_starts(line, "MemFree:") || text_starts(line, "MemAvailable:"))
		return spare;
	if (text_starts(line, "Active:") || text_starts(line, "Active(anon):") ||
	    text_starts(line, "AnonPages:") || text_starts(line, "Committed_AS:"))
		return total - spare;
	return 0;
}

static bool is_about_use(const char *line)
{
	return !text_starts(line, "Huge") && !text_starts(line, "VmallocTotal:") &&
	       line[strcspn(line, ":\n")] == ':';
}

void view_meminfo(FILE *out, const char *real, const struct view_figures *figures)
{
	int64_t host_total = proc_meminfo_bytes(real, "MemTotal:"), total, spare;

	if (figures->max_memory == SETTING_OFF || !host_total) {
		fputs(real, out);
		return;
	}
	total = view_memory_total(figures, host_total);
	spare = view_memory_free(figures, host_total);
	for (const char *line = real; *line; line = line_after(line)) {
		int key = (int)strcspn(line, ":") + 1;

		if (is_about_use(line))
			fprintf(out, "%-15.*s %8" PRId64 " kB\n", key, line,
				bytes_for(line, total, spare) / KIB);
		else
			line_copy(out, line);
	}
}

void view_node_meminfo(FILE *out, const char *real, const struct view_figures *figures)
{
	int64_t total = proc_meminfo_bytes(real, "MemTotal:"),
		spare = proc_meminfo_bytes(real, "MemFree:");

	if (figures->max_memory != SETTING_OFF) {
		spare = view_memory_free(figures, total);
		total = view_memory_total(figures, total);
	}
	fprintf(out,
		"Node 0 MemTotal:       %8" PRId64 " kB\nNode 0 MemFree:        %8" PRId64
		" kB\nNode 0 MemUsed:        %8" PRId64 " kB\n",
		total / KIB, spare / KIB, (total - spare) / KIB);
}

/* The lines that begin with nr_ are amounts. The others count the host's events. */
void view_vmstat(FILE *out, const char *real, int64_t total, int64_t spare)
{
	for (const char *line = real; *line; line = line_after(line)) {
		int64_t bytes = text_starts(line, "nr_free_pages ") ? spare : 0;

		if (text_starts(line, "nr_anon_pages ") || text_starts(line, "nr_active_anon ") ||
		    text_starts(line, "nr_zone_active_anon "))
			bytes = total - spare;
		if (text_starts(line, "nr_"))
			fprintf(out, "%.*s %" PRId64 "\n", (int)strcspn(line, " \n"), line,
				bytes / getpagesize());
		else
			line_copy(out, line);
	}
}

void view_zoneinfo(FILE *out, int64_t total, int64_t spare)
{
	static const char *const keys[] = { "min", "low", "high", "spanned", "present", "managed" };

	fprintf(out, "Node 0, zone   Normal\n  pages free     %" PRId64 "\n",
		spare / getpagesize());
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		fprintf(out, "        %-8s %" PRId64 "\n", keys[i],
			i < 3 ? 0 : total / getpagesize());
}

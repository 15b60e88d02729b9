/* /proc/meminfo for a machine whose memory is the sandbox's cap. */
#include <inttypes.h>

#include "lib/base/text.h"
#include "lib/view/lines.h"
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
	const char *host = strstr(real, "MemTotal:");
	int64_t host_total, total, spare;

	if (figures->max_memory == SETTING_OFF || !host) {
		fputs(real, out);
		return;
	}
	host_total = strtoll(host + strlen("MemTotal:"), NULL, 10) * KIB;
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

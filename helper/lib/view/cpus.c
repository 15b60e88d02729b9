/* /proc/cpuinfo, /proc/stat and the list of CPUs, for a machine with fewer of them. */
#include <ctype.h>
#include <inttypes.h>

#include "lib/base/text.h"
#include "lib/view/view.h"

#define STAT_COLUMNS 10

static bool is_ours(const struct view_cpus *cpus, const char *number)
{
	unsigned long core = strtoul(number, NULL, 10);

	return core < CPU_SETSIZE && CPU_ISSET(core, &cpus->cores);
}

bool view_cpus_are_cores(const struct view_cpus *cpus)
{
	return (uint32_t)CPU_COUNT(&cpus->cores) == cpus->count;
}

bool view_shows_cpu(const struct view_cpus *cpus, unsigned long number)
{
	if (!view_cpus_are_cores(cpus))
		return number < cpus->count;
	return number < CPU_SETSIZE && CPU_ISSET(number, &cpus->cores);
}

void view_online(FILE *out, const struct view_cpus *cpus)
{
	const char *comma = "";

	for (unsigned long cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		unsigned long first = cpu;

		if (!view_shows_cpu(cpus, cpu))
			continue;
		while (view_shows_cpu(cpus, cpu + 1))
			cpu++;
		fprintf(out, "%s%lu", comma, first);
		if (cpu > first)
			fprintf(out, "-%lu", cpu);
		comma = ",";
	}
	fputc('\n', out);
}

void view_mask(FILE *out, const struct view_cpus *cpus)
{
	bool begun = false;

	for (unsigned long word = CPU_SETSIZE / 32; word-- > 0;) {
		uint32_t bits = 0;

		for (unsigned long bit = 0; bit < 32; bit++)
			bits |= (uint32_t)view_shows_cpu(cpus, 32 * word + bit) << bit;
		if (begun || bits)
			fprintf(out, begun ? ",%08" PRIx32 : "%" PRIx32, bits);
		begun = begun || bits;
	}
	fputc('\n', out);
}

/* One socket, one thread for each core: then every way of counting gives the same answer. */
static void cpuinfo_line(FILE *out, const char *line, uint32_t number, uint32_t index,
			 uint32_t count)
{
	const struct {
		const char *key;
		uint32_t value;
	} numbers[] = { { "processor\t", number },    { "physical id\t", 0 },
			{ "siblings\t", count },      { "core id\t", index },
			{ "cpu cores\t", count },     { "apicid\t", index },
			{ "initial apicid\t", index } };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (text_starts(line, numbers[i].key)) {
			fprintf(out, "%.*s: %" PRIu32 "\n", (int)strcspn(line, ":\n"), line,
				numbers[i].value);
			return;
		}
	}
	line_copy(out, line);
}

void view_cpuinfo(FILE *out, const char *real, const struct view_cpus *cpus)
{
	enum {
		BETWEEN,
		SHOWN,
		HIDDEN
	} block = BETWEEN;
	uint32_t shown = 0, number = 0;

	for (const char *line = real; *line; line = line_after(line)) {
		const char *colon = line + strcspn(line, ":\n");

		if (text_starts(line, "processor\t") && *colon == ':') {
			block = shown < cpus->count && is_ours(cpus, colon + 1) ? SHOWN : HIDDEN;
			number = view_cpus_are_cores(cpus) ? (uint32_t)strtoul(colon + 1, NULL, 10)
							   : shown;
			shown += block == SHOWN;
		}
		if (block == SHOWN)
			cpuinfo_line(out, line, number, shown - 1, cpus->count);
		else if (block == BETWEEN)
			line_copy(out, line);
		if (*line == '\n')
			block = BETWEEN;
	}
}

/* If the line is that of one of our cores, adds its columns to ticks. */
static bool add_ticks(const char *line, const struct view_cpus *cpus, uint64_t ticks[STAT_COLUMNS])
{
	const char *end = strchrnul(line, '\n');
	char *next;

	if (!text_starts(line, "cpu") || !isdigit((unsigned char)line[3]) ||
	    !is_ours(cpus, line + 3))
		return false;
	line += strcspn(line, " \n");
	for (size_t i = 0; i < STAT_COLUMNS && line < end; i++, line = next)
		ticks[i] += strtoull(line, &next, 10);
	return true;
}

static void print_ticks(FILE *out, const uint64_t ticks[STAT_COLUMNS], uint32_t times,
			uint32_t among)
{
	for (size_t i = 0; i < STAT_COLUMNS; i++)
		fprintf(out, " %" PRIu64, ticks[i] / among * times);
	fputc('\n', out);
}

void view_stat(FILE *out, const char *real, const struct view_cpus *cpus)
{
	uint64_t sum[STAT_COLUMNS] = { 0 };
	uint32_t cores = 0, shown = 0;
	bool average;

	for (const char *line = real; *line; line = line_after(line))
		cores += add_ticks(line, cpus, sum);
	/* A CPU that is no core in particular is as busy as the average one. */
	average = cores != cpus->count || !view_cpus_are_cores(cpus);
	cores = MAX(cores, 1);
	fputs("cpu ", out);
	print_ticks(out, sum, average ? cpus->count : 1, average ? cores : 1);
	for (; average && shown < cpus->count; shown++) {
		fprintf(out, "cpu%" PRIu32, shown);
		print_ticks(out, sum, 1, cores);
	}
	for (const char *line = real; *line; line = line_after(line)) {
		uint64_t ticks[STAT_COLUMNS] = { 0 };

		if (!text_starts(line, "cpu")) {
			line_copy(out, line);
		} else if (!average && add_ticks(line, cpus, ticks)) {
			fprintf(out, "%.*s", (int)strcspn(line, " \n"), line);
			print_ticks(out, ticks, 1, 1);
		}
	}
}

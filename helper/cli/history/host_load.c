/* The host's use step by step, and its worst hours. */
#include "cli/history/host_load.h"

#include "lib/spec/units.h"

bool host_load_start(struct host_load *load, int64_t from, int64_t to, int64_t step)
{
	*load = (struct host_load){ .from = from - from % MINUTE, .to = to, .step = step };
	load->steps = calloc(host_load_steps(load), sizeof(*load->steps));
	for (size_t i = 0; load->steps && i < host_load_steps(load); i++)
		load->steps[i].host = HOST_UNKNOWN;
	return load->steps;
}

void host_load_add(struct host_load *load, const struct history_sample *sample, bool idle)
{
	int64_t first = MAX(sample->time - sample->seconds + 1, load->from) - load->from;
	int64_t last = MIN(sample->time, load->to) - load->from, memory = sample->of[FIGURE_MEMORY];
	int64_t slot = load->step / MINUTE;

	/* The steps at the ends of an idle time have the samples around it. */
	if (idle && first <= last) {
		size_t from = (size_t)((first + load->step - 1) / load->step),
		       to = (size_t)(last / load->step) + (sample->time >= load->to);

		if (from < to)
			load->steps[from].idle_change += (double)memory;
		if (from < to && to < host_load_steps(load))
			load->steps[to].idle_change -= (double)memory;
	}
	for (int64_t at = first / load->step; !idle && first <= last; first = ++at * load->step) {
		int64_t begin = first - at * load->step,
			end = MIN(last - at * load->step + 1, load->step);
		int64_t counted = at == load->last_step ? load->last_memory : 0;
		struct host_step *step = &load->steps[at];

		host_state_add(&step->host, sample, end - begin);
		step->covered |= (2ULL << (end - 1) / slot) - (1ULL << begin / slot);
		step->own[LEAD_CPU] +=
			(float)(sample->of[FIGURE_CPU] * (end - begin)) / (float)sample->seconds;
		step->own[LEAD_MEMORY] += (float)MAX(memory - counted, 0);
		load->last_step = at;
		load->last_memory = MAX(memory, counted);
	}
}

/* Each term is about 1 for a host that is full in that respect. */
static float strain(const struct host_state *host)
{
	const float *of = host->of, *pressure = of + HOST_PRESSURE;

	return (of[HOST_LOAD] + of[HOST_CPU]) / 100 / MAX(of[HOST_CORES], 1) +
	       MAX(of[HOST_MEMORY], 0) / MAX(of[HOST_MEMORY_SIZE], 1) +
	       (pressure[0] + pressure[1] + pressure[2]) / 100;
}

/* Of the hours that are not taken yet. They begin when the local clock's do. */
static bool find_worst(const struct host_load *load, struct worst_hour *hour)
{
	struct tm local = { 0 };

	for (size_t i = 0; i < host_load_steps(load); i++) {
		const struct host_step *step = &load->steps[i];
		int64_t time = load->from + (int64_t)i * load->step;
		const struct worst_hour *taken = load->hours;

		while (taken < hour && (time < taken->time || time >= taken->time + HOUR))
			taken++;
		if (taken == hour && step->host.of[HOST_LOAD] >= 0 &&
		    (!hour->worst.covered || strain(&step->host) > strain(&hour->worst.host)))
			*hour = (struct worst_hour){ .minute = time, .worst = *step };
	}
	(void)units_local_time(hour->minute, &local);
	hour->time = hour->minute - (int64_t)local.tm_min * MINUTE;
	return hour->worst.covered;
}

static void find_leaders(const struct host_load *load, struct worst_hour *hour,
			 const struct host_store *store)
{
	for (size_t i = 0; i < store->accounts.count; i++) {
		struct past_use use = { MAX(hour->time, load->from),
					MIN(hour->time + HOUR - 1, load->to),
					.host = &HOST_UNKNOWN };

		past_use_read(&use, NULL, store, store->accounts.items[i]);
		for (enum lead lead = 0; lead < LEAD_COUNT; lead++) {
			struct leader *leader = &hour->leaders[lead];
			double amount = (double[]){ use.cpu, (double)use.memory,
						    use.read + use.written }[lead];

			if (amount <= leader->amount)
				continue;
			*leader = (struct leader){ store->accounts.items[i], .amount = amount };
			memcpy(leader->command, use.command, sizeof(leader->command));
		}
	}
}

void host_load_finish(struct host_load *load, const struct host_store *store)
{
	double idle = 0;

	for (struct host_step *step = load->steps; step < load->steps + host_load_steps(load);
	     step++) {
		int64_t seconds = __builtin_popcountll(step->covered) * (load->step / MINUTE);

		idle += step->idle_change;
		step->own[LEAD_CPU] /= (float)MAX(seconds, 1);
		step->own[LEAD_MEMORY] += (float)idle;
		load->other_cpu += MAX(host_step_other(step, LEAD_CPU), 0) * (double)seconds / 100;
		load->other_memory = MAX(load->other_memory, host_step_other(step, LEAD_MEMORY));
	}
	while (load->hour_count < WORST_HOURS && find_worst(load, &load->hours[load->hour_count]))
		find_leaders(load, &load->hours[load->hour_count++], store);
}

static void write_leader(char *out, size_t size, const struct worst_hour *hour, enum lead lead)
{
	const struct leader *leader = &hour->leaders[lead];
	bool others =
		lead != LEAD_IO && host_step_other(&hour->worst, lead) > hour->worst.own[lead];

	if (leader->user)
		text_format(out, size, "%s%s", others ? "everything else, then " : "",
			    leader->user);
	else
		text_format(out, size, "%s", others ? "everything else" : "-");
	if (leader->command[0])
		text_append(out, size, " (%s)", leader->command);
}

struct worst_row worst_row(const struct worst_hour *hour)
{
	const struct host_step *step = &hour->worst;
	float other = host_step_other(step, LEAD_CPU);
	struct worst_row row;
	const size_t size = sizeof(row.cells[0]);

	text_format(row.cells[0], size, "%s", units_time_text(hour->minute).text);
	text_format(row.cells[1], size, "%.1f", step->host.of[HOST_LOAD] / 100);
	text_format(row.cells[2], size, "%s", host_pressure_text(&step->host).text);
	text_format(row.cells[3], size, "%.0f%% + ", step->own[LEAD_CPU]);
	text_append(row.cells[3], size, other < 0 ? "?" : "%.0f%%", other);
	other = host_step_other(step, LEAD_MEMORY);
	text_format(row.cells[4], size, "%s + %s", text_size((int64_t)step->own[LEAD_MEMORY]).text,
		    other < 0 ? "?" : text_size((int64_t)other).text);
	for (enum lead lead = 0; lead < LEAD_COUNT; lead++)
		write_leader(row.cells[5 + lead], size, hour, lead);
	return row;
}

static void add_figure(json_object *json, const char *key, double figure)
{
	cli_add_number(json, key, figure < 0 ? SETTING_OFF : (int64_t)(figure + 0.5));
}

json_object *worst_describe(const struct worst_hour *hour)
{
	static const char *const leads[] = { "most_cpu", "most_memory", "most_io" };
	const struct host_step *step = &hour->worst;
	const float *host = step->host.of;
	json_object *json = json_object_new_object();

	cli_add_number(json, "time", hour->time);
	cli_add_number(json, "worst_minute", hour->minute);
	add_figure(json, "cpu_percent", step->own[LEAD_CPU]);
	add_figure(json, "other_cpu_percent", host_step_other(step, LEAD_CPU));
	add_figure(json, "memory_bytes", step->own[LEAD_MEMORY]);
	add_figure(json, "other_memory_bytes", host_step_other(step, LEAD_MEMORY));
	add_figure(json, "cpu_pressure", host[HOST_PRESSURE]);
	add_figure(json, "memory_pressure", host[HOST_PRESSURE + 1]);
	add_figure(json, "io_pressure", host[HOST_PRESSURE + 2]);
	add_figure(json, "cores", host[HOST_CORES]);
	add_figure(json, "host_memory_bytes", host[HOST_MEMORY_SIZE]);
	cli_add_seconds(json, "load", (int64_t)host[HOST_LOAD] * (SECOND / 100));
	for (enum lead lead = 0; lead < LEAD_COUNT; lead++) {
		const struct leader *leader = &hour->leaders[lead];
		json_object *entry = leader->user ? json_object_new_object() : NULL;

		json_object_object_add(json, leads[lead], entry);
		if (!entry)
			continue;
		cli_add_text(entry, "user", leader->user);
		cli_add_text(entry, "command", leader->command[0] ? leader->command : NULL);
	}
	return json;
}

/* The supervisor's account of its sandbox. */
#include "supervisor/logins/logins.h"

#include <string.h>

#include "supervisor/budget/backend.h"
#include "supervisor/budget/memory.h"
#include "supervisor/budget/meter.h"
#include "supervisor/budget/room.h"

static int by_memory(const void *a, const void *b)
{
	const struct report_process *x = a, *y = b;

	return x->memory == y->memory ? x->pid - y->pid : x->memory < y->memory ? 1 : -1;
}

/* With more members than there is room for, the smallest are left out. */
static void list_member(struct report *report, const struct member *member, bool stale)
{
	struct report_process entry = { .pid = member->pid,
					.login = member->login->id,
					.stale = stale,
					.memory = member->memory + member->shared_memory,
					.cpu = member->cpu };
	struct report_process *slot = report->listed;

	memcpy(entry.command, member->stat.command, sizeof(entry.command));
	if (report->listed_count < REPORT_MAX_PROCESSES) {
		report->listed[report->listed_count++] = entry;
		return;
	}
	for (size_t i = 1; i < REPORT_MAX_PROCESSES; i++)
		if (report->listed[i].memory < slot->memory)
			slot = &report->listed[i];
	if (entry.memory > slot->memory)
		*slot = entry;
}

static void add_members(struct sandbox *sandbox, struct report *report, bool with_processes)
{
	struct member *member;

	LIST_FOREACH(member, &sandbox->members.all, link) {
		bool stale = member_is_stale(sandbox, member);

		report->stale_processes += stale;
		sample_io(sandbox, member);
		report->bytes_read += member->bytes_read;
		report->bytes_written += member->bytes_written;
		if (with_processes)
			list_member(report, member, stale);
	}
	qsort(report->listed, report->listed_count, sizeof(report->listed[0]), by_memory);
}

void report_fill(struct sandbox *sandbox, struct report *report, bool with_processes)
{
	const struct login *login;

	meter_poll(sandbox);
	memory_refresh(sandbox);
	memcpy(report->name, sandbox->address.name, sizeof(report->name));
	memcpy(report->user, sandbox->user, sizeof(report->user));
	report->uid = sandbox->address.uid;
	report->sandbox = sandbox->id;
	report->state = sandbox->ending.whole ? STATE_STOPPING
			: sandbox->paused     ? STATE_PAUSED
					      : STATE_RUNNING;
	report->supervisor_pid = getpid();
	report->started = sandbox->began_unix;
	report->idle = sandbox->terms.of[SET_IDLE_TIMEOUT] == SETTING_OFF
			       ? SETTING_OFF
			       : (clock_now() - sandbox->deadlines.active_at) / SECOND;
	report->in_flight = idle_command_in_flight(sandbox);
	report->has_cgroup = sandbox->backend->own_cgroup;
	report->logins = (uint32_t)logins_count_open(sandbox);
	report->processes = (uint32_t)sandbox->members.count;
	report->peak_processes = (uint32_t)sandbox->members.peak;
	report->memory = sandbox->memory.used;
	report->peak_memory = MAX(sandbox->memory.peak, sandbox->memory.used);
	report->cpu = sandbox->cpu.total;
	report->budget = sandbox->budget;
	report->narrowed = budget_lower(sandbox->narrowed, sandbox->account.restricted);
	report->overrides = sandbox->account.overrides;
	report->next_final = timeline_next_final(sandbox->account.timeline, clock_unix());
	report->terms = sandbox->terms;
	report->counts_forks = sandbox->untracked_logins == 0;
	/* The list runs from the newest to the oldest. */
	LIST_FOREACH(login, &sandbox->logins, link)
		report->digests = login->digests;
	room_report(sandbox, report);
	report->event_count = (uint32_t)sandbox->notices.count;
	memcpy(report->events, sandbox->notices.events, sizeof(report->events));
	if (sandbox->cgroup_failure.setting[0])
		report->lacks = (struct lacks){ 1, { sandbox->cgroup_failure } };
	LIST_FOREACH(login, &sandbox->logins, link)
		lacks_merge(&report->lacks, &login->lacks);
	add_members(sandbox, report, with_processes);
}

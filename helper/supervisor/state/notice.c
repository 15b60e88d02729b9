/* Saying why. */
#include "supervisor/state/notice.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "supervisor/state/greeting.h"
#include "supervisor/state/lookup.h"
#include "supervisor/state/recorder.h"
#include "supervisor/state/tally.h"
#include "supervisor/state/terminal.h"

/* A burst of three lines, and then one in each pace. */
#define NOTICE_PACE (10 * SECOND)
#define NOTICE_BURST (3 * NOTICE_PACE - SECOND)
/* One malloc() makes several requests, and a shell tries a fork several times. */
#define REPEAT_TIME (10 * SECOND)
#define THROTTLE_LOG_PACE (600 * SECOND)
#define LINE_SIZE 400

void notice_log(const struct sandbox *sandbox, int priority, const char *event, const char *format,
		...)
{
	char pairs[1024];
	va_list args;

	va_start(args, format);
	(void)vsnprintf(pairs, sizeof(pairs), format, args);
	va_end(args);
	recorder_event(sandbox, event, pairs);
	log_system(priority, "event=%s user=%s%s%s %s", event, log_value(sandbox->user).text,
		   sandbox_is_run(sandbox) ? " run=" : "", sandbox->address.name, pairs);
}

void notice_users(struct sandbox *sandbox, const struct login *login, const char *format, ...)
{
	char raw[LINE_SIZE], line[LINE_SIZE];
	const struct login *each;
	va_list args;

	va_start(args, format);
	(void)vsnprintf(raw, sizeof(raw), format, args);
	va_end(args);
	if (!sandbox_is_run(sandbox)) {
		terminal_write_all(sandbox, login, text_escape(line, sizeof(line), raw));
		return;
	}
	/* The run escapes what it prints. */
	LIST_FOREACH(each, &sandbox->logins, link)
		if (!login || each == login)
			login_tell(each, WIRE_NOTICE, raw, strlen(raw));
}

static struct limit_event *new_event(struct notices *notices)
{
	struct limit_event *event;

	if (notices->count == REPORT_MAX_EVENTS)
		memmove(notices->events, notices->events + 1,
			--notices->count * sizeof(notices->events[0]));
	event = &notices->events[notices->count++];
	*event = (struct limit_event){ .time = time(NULL), .count = 1 };
	return event;
}

static const char *action_name(bool happened, enum limit_action action)
{
	static const char *const names[2][2] = { { "would-refuse", "would-kill" },
						 { "refused", "killed" } };

	return names[happened][action];
}

/* The latest event of this kind, or NULL. */
static struct limit_event *latest_like(struct notices *notices, enum setting_id setting,
				       const char *action)
{
	for (size_t i = notices->count; i-- > 0;)
		if (notices->events[i].setting == (int)setting &&
		    strcmp(notices->events[i].action, action) == 0)
			return &notices->events[i];
	return NULL;
}

void notice_limit(struct sandbox *sandbox, const struct limit_hit *hit)
{
	struct notices *notices = &sandbox->notices;
	/* The kernel, a pool and the site's limits act whatever `enforce` says. */
	bool foreign = hit->by_kernel || hit->scope != SCOPE_SANDBOX;
	bool happened = foreign || sandbox->terms.of[SET_ENFORCE];
	struct pace *pace = &notices->paces[happened + foreign][hit->action][hit->setting];
	const char *action = action_name(happened, hit->action);
	int64_t now = clock_now(), limit = limit_cap(sandbox, hit);
	struct limit_event *event = latest_like(notices, hit->setting, action);
	const struct member *member = member_find(sandbox, hit->pid);
	struct proc_stat stat = { .command = "?" };

	if (hit->scope == SCOPE_SANDBOX)
		tally_limit(sandbox, hit->setting, action, hit->by_kernel ? 0 : hit->pid);
	if (now < pace->quiet_until || (pace->pid == hit->pid && now - pace->said < REPEAT_TIME)) {
		pace->suppressed++;
		if (event) {
			event->count++;
			event->time = time(NULL);
		}
		return;
	}
	if (hit->command)
		text_format(stat.command, sizeof(stat.command), "%s", hit->command);
	else if (!(sandbox->meter.crowded ? proc_glance : proc_stat)(hit->pid, &stat) && member &&
		 member->sampled)
		stat = member->stat; /* it has ended since */
	event = new_event(notices);
	event->setting = hit->setting;
	event->pid = hit->pid;
	memcpy(event->command, stat.command, sizeof(event->command));
	text_format(event->action, sizeof(event->action), "%s", action);
	limit_describe(sandbox, hit, event);
	if (happened)
		notice_users(sandbox, NULL, "%s", event->text);
	else if (sandbox_is_run(sandbox))
		notice_users(sandbox, NULL, "not enforced: %s", event->text);
	notice_log(sandbox, LOG_NOTICE, "limit",
		   "limit=%s action=%s cap=%" PRId64 " use=%" PRId64 " amount=%" PRId64
		   " pid=%d command=%s suppressed=%" PRIu32,
		   limit_name(hit), action, limit, hit->use, hit->amount, hit->pid,
		   log_value(stat.command).text, pace->suppressed);
	*pace = (struct pace){ .quiet_until =
				       MAX(pace->quiet_until, now - NOTICE_BURST) + NOTICE_PACE,
			       .said = now,
			       .pid = hit->pid };
}

void notice_throttle(struct sandbox *sandbox)
{
	const char *action = sandbox->terms.of[SET_ENFORCE] ? "throttled" : "would-throttle";
	struct notices *notices = &sandbox->notices;
	int64_t now = clock_now();
	struct limit_event *event;

	if (notices->throttle_logged && now - notices->throttle_logged < THROTTLE_LOG_PACE)
		return;
	notices->throttle_logged = now;
	tally_limit(sandbox, SET_MAX_CPU, action, 0);
	event = new_event(notices);
	event->setting = SET_MAX_CPU;
	text_format(event->action, sizeof(event->action), "%s", action);
	text_format(event->text, sizeof(event->text),
		    "max_cpu is %" PRId64 "%%: the sandbox wanted more", sandbox->budget.cpu);
	notice_log(sandbox, LOG_INFO, "limit", "limit=max_cpu action=%s cap=%" PRId64, action,
		   sandbox->budget.cpu);
}

void notice_greet(struct sandbox *sandbox, struct login *login, pid_t tid)
{
	const struct budget *budget = &sandbox->budget;
	char arguments[128], line[LINE_SIZE], memory[64] = "", processes[64] = "", cpu[64] = "";
	size_t length = proc_arguments(tid, arguments, sizeof(arguments));
	struct proc_stat stat;

	/* A login shell with no command, on a terminal. */
	login->greet_tries--;
	if (length == 0 || arguments[0] != '-' || strlen(arguments) + 1 != length ||
	    !proc_stat(tid, &stat) || stat.terminal == 0)
		return;
	login->greet_tries = 0;
	recorder_tell(sandbox, tid, stat.terminal);
	if (login->rescue) {
		limit_describe_reserve(sandbox, line, sizeof(line));
		terminal_write(sandbox, tid, stat.terminal, line, false);
	}
	if (budget->memory != SETTING_OFF)
		text_format(memory, sizeof(memory), ", %s of memory",
			    text_size(budget->memory).text);
	if (budget->processes != SETTING_OFF)
		text_format(processes, sizeof(processes), ", %" PRId64 " processes",
			    budget->processes);
	if (budget->cpu != SETTING_OFF)
		text_format(cpu, sizeof(cpu), ", %" PRId64 "%% of a CPU", budget->cpu);
	text_format(line, sizeof(line), "your limits%s%s%s (see `sandlock status`)", memory,
		    processes, cpu);
	if (strchr(line, ',')) {
		*strchr(line, ',') = ':';
		terminal_write(sandbox, tid, stat.terminal, line, false);
	}
	greeting_write(sandbox, tid, stat.terminal);
}

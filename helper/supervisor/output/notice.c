/* Telling users and the log what the supervisor did. */
#include "supervisor/output/notice.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/spec/value.h"
#include "supervisor/output/recorder.h"
#include "supervisor/output/run_report.h"
#include "supervisor/output/terminal.h"

/* A burst of three lines, and then one in each pace. */
#define NOTICE_PACE (10 * SECOND)
#define NOTICE_BURST (3 * NOTICE_PACE - SECOND)
/* One malloc() makes several requests, and a shell tries a fork several times. */
#define REPEAT_TIME (10 * SECOND)
#define THROTTLE_LOG_PACE (600 * SECOND)
#define LINE_SIZE 400
#define PAIRS_SIZE 1024

static void log_record(const struct sandbox *sandbox, int priority, const char *event,
		       const char *pairs)
{
	log_system(priority, "event=%s user=%s%s%s %s", event, log_value(sandbox->user).text,
		   sandbox_is_run(sandbox) ? " run=" : "", sandbox->address.name, pairs);
}

void notice_log(const struct sandbox *sandbox, int priority, const char *event, const char *format,
		...)
{
	char pairs[PAIRS_SIZE];
	va_list args;

	va_start(args, format);
	(void)vsnprintf(pairs, sizeof(pairs), format, args);
	va_end(args);
	recorder_event(sandbox, event, pairs);
	log_record(sandbox, priority, event, pairs);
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
			login_tell(each, WIRE_NOTICE, raw);
}

/* The record of a limit event, with further key=value pairs that each begin with a space. */
static PRINTF_LIKE(3, 4) void log_limit(const struct sandbox *sandbox, const struct limit_hit *hit,
					const char *format, ...)
{
	char pairs[PAIRS_SIZE];
	va_list args;

	text_format(pairs, sizeof(pairs), "limit=%s action=%s", hit->name, limit_action_name(hit));
	va_start(args, format);
	(void)vsnprintf(pairs + strlen(pairs), sizeof(pairs) - strlen(pairs), format, args);
	va_end(args);
	recorder_limit(sandbox, hit, pairs);
	log_record(sandbox, hit->action == LIMIT_THROTTLED ? LOG_INFO : LOG_NOTICE, "limit", pairs);
}

/* Adds the event to those that `sandlock status` shows. */
static const struct limit_event *remember(struct sandbox *sandbox, const struct limit_hit *hit)
{
	struct notices *notices = &sandbox->notices;
	struct limit_event *event;

	if (notices->count == REPORT_MAX_EVENTS)
		memmove(notices->events, notices->events + 1,
			--notices->count * sizeof(notices->events[0]));
	event = &notices->events[notices->count++];
	*event = (struct limit_event){
		.time = time(NULL), .count = 1, .setting = hit->setting, .pid = hit->pid
	};
	text_format(event->command, sizeof(event->command), "%s", hit->command);
	text_format(event->action, sizeof(event->action), "%s", limit_action_name(hit));
	text_format(event->text, sizeof(event->text), "%s", limit_describe(hit).text);
	return event;
}

/* Counts the event with the latest of its kind that `sandlock status` shows. */
static void count_repeat(struct notices *notices, const struct limit_hit *hit)
{
	for (size_t i = notices->count; i-- > 0;) {
		struct limit_event *event = &notices->events[i];

		if (event->setting == (int)hit->setting &&
		    strcmp(event->action, limit_action_name(hit)) == 0) {
			event->count++;
			event->time = time(NULL);
			return;
		}
	}
}

static const char *name_of(const struct limit_hit *hit)
{
	if (hit->name)
		return hit->name;
	if (hit->scope == SCOPE_SANDBOX)
		return setting_name(hit->setting);
	if (hit->scope == SCOPE_POOL)
		return hit->setting == SET_MAX_MEMORY ? "pool_memory" : "pool_tasks";
	if (hit->scope == SCOPE_SLICE)
		return hit->setting == SET_MAX_MEMORY ? "slice_memory" : "slice_tasks";
	return "host_memory";
}

static int64_t cap_of(const struct sandbox *sandbox, const struct limit_hit *hit)
{
	if (hit->scope != SCOPE_SANDBOX || hit->setting == SET_MAX_CPU_TIME || hit->lacking)
		return hit->cap;
	return hit->setting == SET_MAX_MEMORY	   ? sandbox->budget.memory
	       : hit->setting == SET_MAX_CPU	   ? sandbox->budget.cpu
	       : hit->setting == SET_MAX_PROCESSES ? sandbox->budget.processes
						   : sandbox->terms.of[hit->setting];
}

static const char *find_command(const struct sandbox *sandbox, pid_t pid, struct proc_stat *stat)
{
	const struct member *member = member_find(sandbox, pid);

	if ((sandbox->meter.crowded ? proc_stat_nowait : proc_stat)(pid, stat))
		return stat->command;
	/* It has ended since. */
	return member && member->sampled ? member->stat.command : "?";
}

static bool is_too_soon(const struct pace *pace, pid_t pid, int64_t now)
{
	return now < pace->quiet_until || (pace->pid == pid && now - pace->said < REPEAT_TIME);
}

static struct pace pace_after(const struct pace *pace, pid_t pid, int64_t now)
{
	return (struct pace){ .quiet_until =
				      MAX(pace->quiet_until, now - NOTICE_BURST) + NOTICE_PACE,
			      .said = now,
			      .pid = pid };
}

void notice_limit(struct sandbox *sandbox, const struct limit_hit *given)
{
	/* The kernel, a pool and the site's limits act whatever `enforce` says. */
	bool foreign = given->by_kernel || given->lacking || given->scope != SCOPE_SANDBOX;
	bool happened = foreign || sandbox->terms.of[SET_ENFORCE];
	struct limit_hit hit = *given;
	struct pace *pace = &sandbox->notices.paces[happened + foreign][hit.action][hit.setting];
	int64_t now = clock_now();
	const struct limit_event *event;
	struct proc_stat stat;
	char lacking[64] = "";

	hit.name = name_of(&hit);
	hit.cap = cap_of(sandbox, &hit);
	hit.not_enforced = !happened;
	hit.suppressed = pace->suppressed;
	if (hit.scope == SCOPE_SANDBOX)
		run_report_limit(sandbox, &hit);
	if (is_too_soon(pace, hit.pid, now)) {
		pace->suppressed++;
		count_repeat(&sandbox->notices, &hit);
		return;
	}
	if (!hit.command)
		hit.command = find_command(sandbox, hit.pid, &stat);
	event = remember(sandbox, &hit);
	if (happened || sandbox_is_run(sandbox))
		notice_users(sandbox, NULL, "%s%s", happened ? "" : "not enforced: ", event->text);
	if (hit.lacking)
		text_format(lacking, sizeof(lacking), " lacking=%s", log_value(hit.lacking).text);
	log_limit(sandbox, &hit,
		  " cap=%" PRId64 " use=%" PRId64 " amount=%" PRId64
		  " pid=%d command=%s suppressed=%" PRId64 "%s",
		  value_external(hit.setting, hit.cap), value_external(hit.setting, hit.use),
		  hit.amount, hit.pid, log_value(event->command).text, hit.suppressed, lacking);
	*pace = pace_after(pace, hit.pid, now);
}

void notice_run_limit(const struct sandbox *sandbox, struct nested_run *run,
		      const struct limit_hit *given)
{
	struct pace *pace = &run->paces[given->action == LIMIT_KILLED];
	struct limit_hit hit = *given;
	int64_t now = clock_now();
	struct limit_sentence line;
	struct proc_stat stat;

	hit.cap = run->limits[hit.setting];
	run_report_nested_limit(sandbox, run, &hit);
	if (run->socket < 0 || hit.action == LIMIT_THROTTLED ||
	    (hit.action != LIMIT_STOPPED && is_too_soon(pace, hit.pid ? hit.pid : -1, now)))
		return;
	*pace = pace_after(pace, hit.pid ? hit.pid : -1, now);
	if (!hit.command)
		hit.command = find_command(sandbox, hit.pid, &stat);
	line = limit_describe(&hit);
	if (message_send_data(run->socket, WIRE_NOTICE, line.text, strlen(line.text), 0) < 0)
		log_debug("a message to a run was lost");
}

void notice_throttle(struct sandbox *sandbox)
{
	int64_t now = clock_now(), *logged = &sandbox->notices.throttle_logged;
	struct limit_hit hit = { .setting = SET_MAX_CPU,
				 .action = LIMIT_THROTTLED,
				 .cap = sandbox->budget.cpu,
				 .command = "",
				 .name = setting_name(SET_MAX_CPU),
				 .not_enforced = !sandbox->terms.of[SET_ENFORCE] };

	if (*logged && now - *logged < THROTTLE_LOG_PACE)
		return;
	*logged = now;
	run_report_limit(sandbox, &hit);
	remember(sandbox, &hit);
	log_limit(sandbox, &hit, " cap=%" PRId64, hit.cap);
}

void notice_cpu_time_kill(struct sandbox *sandbox, const struct member *member, int64_t limit)
{
	struct limit_hit hit = { .setting = SET_MAX_CPU_TIME,
				 .action = LIMIT_KILLED,
				 .cap = limit,
				 .pid = member->pid,
				 .command = member->stat.command,
				 .name = setting_name(SET_MAX_CPU_TIME) };

	notice_users(sandbox, member->login, "%s", limit_describe(&hit).text);
	log_limit(sandbox, &hit, " pid=%d command=%s", hit.pid, log_value(hit.command).text);
	run_report_login_limit(member->login, &hit);
}

void notice_would_stop(const struct sandbox *sandbox, struct login *login, const char *limit)
{
	struct limit_hit hit = { .setting = setting_find(limit),
				 .action = LIMIT_STOPPED,
				 .name = limit,
				 .not_enforced = true };

	log_limit(sandbox, &hit, "%s", "");
	if (login)
		run_report_login_limit(login, &hit);
}

void notice_refused_login(const struct sandbox *sandbox, struct rate *rate, const char *limit,
			  const char *format, ...)
{
	struct limit_hit hit = { .action = LIMIT_REFUSED,
				 .name = limit,
				 .not_enforced = !sandbox->terms.of[SET_ENFORCE] };
	char pairs[PAIRS_SIZE];
	va_list args;

	if (!rate_allows(rate, REFUSAL_RATE, &hit.suppressed))
		return;
	va_start(args, format);
	(void)vsnprintf(pairs, sizeof(pairs), format, args);
	va_end(args);
	log_limit(sandbox, &hit, " %s suppressed=%" PRId64, pairs, hit.suppressed);
}

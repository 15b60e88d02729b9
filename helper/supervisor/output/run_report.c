/* Keeping a run's totals, and the events for its callback. */
#include "supervisor/output/run_report.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/wire/protocol.h"

/* The meter guesses the last moments of a process that nobody inside waits for. */
#define METER_ERROR (50 * MSEC)
#define INIT_TIME (2 * SECOND)

void run_report_set_terms(struct login *login, const struct terms *terms)
{
	struct watch *watch = &login->watch;
	int64_t each = MAX(terms->of[SET_MAX_CPU_TIME], 0);
	bool exact = clock_has_fraction(each) || login->about.tallied;

	watch->total_cpu_limit = MAX(terms->of[SET_MAX_TOTAL_CPU_TIME], 0);
	watch->process_cpu_limit = terms->of[SET_ENFORCE] && exact ? each : 0;
	watch->max_file_size = terms->of[SET_ENFORCE] ? terms->of[SET_MAX_FILE_SIZE] : 0;
	watch->max_stack = terms->of[SET_ENFORCE] ? terms->of[SET_MAX_STACK] : 0;
	watch->tallied = login->about.tallied;
}

static void read_arguments(const struct call *call, struct run_event *event)
{
	size_t word = call->compat ? sizeof(uint32_t) : sizeof(long), used = 0;
	uint64_t list = call->args[1];

	for (; used < sizeof(event->arguments) - 1; list += word) {
		char *text = event->arguments + used;
		union {
			unsigned long native;
			uint32_t compat;
		} pointer;

		if (call_read(call, list, &pointer, word) != (ssize_t)word ||
		    call_read(call, call->compat ? pointer.compat : pointer.native, text,
			      sizeof(event->arguments) - 1 - used) <= 0)
			break;
		used += strlen(text) + 1;
		event->argument_count++;
	}
	memset(event->arguments + used, 0, sizeof(event->arguments) - used);
}

static void send_event(const struct login *login, const struct pending_event *pending)
{
	struct run_event event = { .pid = pending->pid };

	if (pending->limit == SET_COUNT) {
		if (call_read(&pending->call, pending->call.args[0], event.path,
			      sizeof(event.path) - 1) > 0)
			read_arguments(&pending->call, &event);
	} else {
		text_format(event.limit, sizeof(event.limit), "%s", setting_name(pending->limit));
		text_format(event.action, sizeof(event.action), "%s", pending->action);
	}
	if (messages_send(login->session.fd, WIRE_EVENT, &event, 0) < 0)
		log_system(LOG_ERR, "cannot tell a run's callback: %s", strerror(errno));
}

bool run_report_add_event(struct login *login, const struct pending_event *event)
{
	struct watch *watch = &login->watch;

	if (!ARRAY_GROW(watch->events, watch->event_count))
		return false;
	watch->events[watch->event_count++] = *event;
	if (watch->event_count == 1)
		send_event(login, event);
	return true;
}

void run_report_next_event(struct login *login)
{
	struct watch *watch = &login->watch;

	memmove(watch->events, watch->events + 1, --watch->event_count * sizeof(*watch->events));
	if (watch->event_count > 0)
		send_event(login, watch->events);
}

/* While one waits, others like it add nothing: a fork bomb must not fill the queue. */
static bool is_queued(const struct watch *watch, enum setting_id limit, const char *action)
{
	for (size_t i = 0; i < watch->event_count; i++)
		if (watch->events[i].limit == limit && strcmp(watch->events[i].action, action) == 0)
			return true;
	return false;
}

/* The kernel does not say which process it killed, so that pid is only a guess. */
static pid_t known_pid(const struct limit_hit *hit)
{
	return hit->by_kernel ? 0 : hit->pid;
}

static void add_to_totals(struct watch *watch, const struct limit_hit *hit)
{
	struct run_totals *totals = &watch->totals;
	const char *name = setting_name(hit->setting);
	pid_t pid = known_pid(hit);
	uint32_t i = 0;

	/* A kill by the kernel may become known only after the command has ended. */
	if (!watch->tallied || (watch->finished && pid != 0 && pid != watch->command))
		return;
	while (i < totals->limit_count && strcmp(totals->limits[i], name) != 0)
		i++;
	if (i == totals->limit_count && i < TOTALS_MAX_LIMITS)
		text_format(totals->limits[totals->limit_count++], TOTALS_NAME_SIZE, "%s", name);
	if (hit->action == LIMIT_KILLED && !hit->not_enforced && pid == 0)
		text_format(totals->killed_by, sizeof(totals->killed_by), "%s", name);
	if ((hit->action == LIMIT_KILLED || hit->decides) && !hit->not_enforced &&
	    pid == watch->command && !totals->passed[0])
		text_format(totals->passed, sizeof(totals->passed), "%s", name);
}

void run_report_login_limit(struct login *login, const struct limit_hit *hit)
{
	struct watch *watch = &login->watch;
	const char *action = limit_action_name(hit);
	pid_t pid = known_pid(hit);

	if (login->session.fd < 0)
		return;
	add_to_totals(watch, hit);
	if (login->about.called_back && !watch->finished &&
	    !is_queued(watch, hit->setting, action) &&
	    !run_report_add_event(login,
				  &(struct pending_event){ pid, hit->setting, .action = action }))
		log_system(LOG_ERR, "cannot tell a run's callback: %s", strerror(errno));
}

void run_report_nested_limit(const struct sandbox *sandbox, struct nested_run *run,
			     const struct limit_hit *hit)
{
	const struct member *member = member_find(sandbox, hit->pid);
	struct nested_run *each;
	struct proc_status status;

	if (!member && hit->pid > 0 && proc_status(hit->pid, &status))
		member = member_find(sandbox, status.process);
	LIST_FOREACH(each, &sandbox->nested.runs, link) {
		struct run_totals *totals = &each->watch.totals;
		const struct nested_run *around = each;

		while (around && around != run)
			around = around->outer;
		/* A run is not told of the limits of the runs inside it, or beside it. */
		if (around != run)
			continue;
		if (member ? member_is_in(member, each)
			   : run || (hit->pid > 0 && each->watch.command == hit->pid))
			add_to_totals(&each->watch, hit);
		if (hit->action == LIMIT_STOPPED && !each->watch.finished)
			text_format(totals->ended_for, sizeof(totals->ended_for), "%s",
				    setting_name(hit->setting));
	}
}

void run_report_limit(struct sandbox *sandbox, const struct limit_hit *hit)
{
	pid_t pid = known_pid(hit);
	const struct member *member = pid > 0 ? member_find(sandbox, pid) : NULL;
	struct tag tag = { .login = member ? member->login->id : 0 };
	struct login *login;
	bool known;

	if (sandbox->nested.count > 0)
		run_report_nested_limit(sandbox, NULL, hit);
	if (!sandbox_is_run(sandbox))
		return;
	known = member || (pid > 0 && tag_get(pid, &tag));
	LIST_FOREACH(login, &sandbox->logins, link)
		if (!known || tag.login == login->id)
			run_report_login_limit(login, hit);
}

void run_report_passed(const struct member *member, enum setting_id limit, enum limit_action action,
		       bool decides)
{
	struct limit_hit hit = {
		.setting = limit, .action = action, .decides = decides, .pid = member->pid
	};
	struct nested_run *run;

	FOREACH_RUN_OF(run, member)
		add_to_totals(&run->watch, &hit);
	run_report_login_limit(member->login, &hit);
}

void run_report_ending(struct login *login, const char *reason)
{
	struct watch *watch = &login->watch;
	struct limit_hit hit = { .setting = setting_find(reason), .action = LIMIT_STOPPED };

	if (watch->finished)
		return;
	text_format(watch->totals.ended_for, sizeof(watch->totals.ended_for), "%s", reason);
	if (hit.setting != SET_COUNT)
		run_report_login_limit(login, &hit);
}

void run_report_kill_now(struct sandbox *sandbox, struct login *login)
{
	login->ending = true;
	login->kill_at = clock_now();
	sandbox->ending.due = 0;
}

void run_report_command_ended(struct sandbox *sandbox, struct login *login)
{
	if (!login || !(login->watch.tallied || login->about.other_user) || login->watch.finished)
		return;
	login->watch.totals.wall = clock_now() - login->began;
	login->watch.finished = true;
	run_report_kill_now(sandbox, login);
}

/*
 * In a PID namespace, orphans go to its first process, which sends what they have used so far. With
 * `last` it is told to end, and its final figures are waited for.
 */
static const struct rusage *reaped_by_init(const struct sandbox *sandbox, bool last)
{
	static struct rusage usage;
	int init = sandbox->shared.fds[SHARED_INIT];
	int64_t deadline = clock_now() + INIT_TIME;

	/* First, since it drops what the socket has no room for. */
	while (init >= 0 && fd_wait(init, POLLIN, 0) == 0 && read(init, &usage, sizeof(usage)) > 0)
		;
	if (last && init >= 0 && shutdown(init, SHUT_WR) == 0)
		while (fd_wait(init, POLLIN, deadline) == 0 &&
		       read(init, &usage, sizeof(usage)) > 0)
			;
	return &usage;
}

/* What this process has reaped, if that is exactly what the login has left behind. */
static struct rusage reaped(const struct sandbox *sandbox, const struct login *login)
{
	const struct rusage *orphans = reaped_by_init(sandbox, false);
	struct rusage usage = { 0 };

	if (!sandbox_is_run(sandbox) || login->id != sandbox->command_login)
		return usage;
	(void)getrusage(RUSAGE_CHILDREN, &usage);
	timeradd(&usage.ru_utime, &orphans->ru_utime, &usage.ru_utime);
	timeradd(&usage.ru_stime, &orphans->ru_stime, &usage.ru_stime);
	usage.ru_maxrss = MAX(usage.ru_maxrss, orphans->ru_maxrss);
	return usage;
}

int64_t run_report_cpu(const struct sandbox *sandbox, const struct login *login)
{
	struct rusage usage = reaped(sandbox, login);
	int64_t exact = clock_of_timeval(usage.ru_utime) + clock_of_timeval(usage.ru_stime);
	const struct member *member;

	if (login->id != sandbox->command_login || !sandbox_is_run(sandbox))
		return login->watch.cpu;
	LIST_FOREACH(member, &sandbox->members.all, link)
		if (member->login == login && !pidfd_has_exited(member->pidfd))
			exact += member->cpu + member->children_cpu;
	/* The kernel adds up nothing for a parent that ignores SIGCHLD. */
	return login->watch.cpu > exact + METER_ERROR || !login->watch.finished
		       ? MAX(login->watch.cpu, exact)
		       : exact;
}

void run_report_close(const struct sandbox *sandbox, struct login *login)
{
	struct watch *watch = &login->watch;
	struct run_totals *totals = &watch->totals;

	for (size_t i = 0; i < watch->event_count; i++)
		if (watch->events[i].limit == SET_COUNT)
			call_fail(&watch->events[i].call, EPERM);
	free(take_ptr(watch->events));
	watch->event_count = 0;
	if (!watch->tallied)
		return;
	if (!watch->finished)
		totals->wall = clock_now() - login->began;
	else
		(void)reaped_by_init(sandbox, true);
	totals->cpu = run_report_cpu(sandbox, login);
	/* It ended by itself before the meter looked. */
	if (watch->total_cpu_limit && totals->cpu >= watch->total_cpu_limit)
		run_report_login_limit(
			login,
			&(struct limit_hit){ .setting = SET_MAX_TOTAL_CPU_TIME,
					     .action = LIMIT_KILLED,
					     .pid = watch->command,
					     .not_enforced = !sandbox->terms.of[SET_ENFORCE] });
	/* A process may come and go between two polls, but the kernel keeps its high-water mark. */
	totals->peak_memory = MAX(totals->peak_memory, reaped(sandbox, login).ru_maxrss * KIB);
	if (messages_send(login->session.fd, WIRE_TOTALS, totals, 0) < 0)
		log_debug("a run left before it had its tally");
	watch->tallied = false;
}

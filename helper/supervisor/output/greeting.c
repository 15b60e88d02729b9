/* What an interactive login is told when its shell starts. */
#include <inttypes.h>

#include "lib/spec/units.h"
#include "supervisor/output/notice.h"
#include "supervisor/output/recorder.h"
#include "supervisor/output/terminal.h"

#define NEAR ((int64_t)86400)

static void tell_reserve(struct sandbox *sandbox, pid_t tid, dev_t terminal)
{
	enum setting_id full = sandbox->forks.full_limit;

	terminal_print(
		sandbox, tid, terminal,
		"the sandbox is %s%s, so this login has a small reserve: look with "
		"`sandlock status`, and end something with `kill` or `sandlock stop --others`",
		full == SET_MAX_CPU ? "overloaded" : "at its ",
		full == SET_MAX_CPU ? "" : setting_name(full));
}

static void tell_limits(struct sandbox *sandbox, pid_t tid, dev_t terminal)
{
	const struct budget *budget = &sandbox->budget;
	char memory[64] = "", processes[64] = "", cpu[64] = "", all[192];

	if (budget->memory != SETTING_OFF)
		text_format(memory, sizeof(memory), ", %s of memory",
			    text_size(budget->memory).text);
	if (budget->processes != SETTING_OFF)
		text_format(processes, sizeof(processes), ", %" PRId64 " processes",
			    budget->processes);
	if (budget->cpu != SETTING_OFF)
		text_format(cpu, sizeof(cpu), ", %" PRId64 "%% of a CPU", budget->cpu);
	text_format(all, sizeof(all), "%s%s%s", memory, processes, cpu);
	if (all[0])
		terminal_print(sandbox, tid, terminal, "your limits:%s (see `sandlock status`)",
			       all + 1);
}

static struct short_text time_left(int64_t seconds)
{
	return text_duration(seconds < 600 ? MAX(seconds, 0) : seconds - seconds % 60);
}

static void tell_dates(struct sandbox *sandbox, pid_t tid, dev_t terminal)
{
	int64_t now = clock_unix(), deadline = sandbox->terms.of[SET_NOT_AFTER];
	int64_t final = timeline_next_final(sandbox->account.timeline, now);

	if (deadline != SETTING_OFF)
		terminal_print(sandbox, tid, terminal, "access ends at %s, in %s",
			       units_time_text(deadline).text, time_left(deadline - now).text);
	if (final && final - now < NEAR && !sandbox->account.final_since)
		terminal_print(sandbox, tid, terminal,
			       "all that runs here ends at %s, in %s, when a final rule starts",
			       units_time_text(final).text, time_left(final - now).text);
}

static void tell_of_earlier_logins(struct sandbox *sandbox, pid_t tid, dev_t terminal)
{
	const struct member *member;
	size_t count = 0;

	LIST_FOREACH(member, &sandbox->members.all, link)
		count += member_is_stale(sandbox, member);
	if (count > 0)
		terminal_print(sandbox, tid, terminal,
			       "the policy has changed, and earlier logins keep their older walls, "
			       "also in tmux; `sandlock stop --stale` ends their %zu process%s",
			       count, count == 1 ? "" : "es");
}

/* A shell that was given nothing but options. */
static bool is_interactive_shell(const struct member *member)
{
	char arguments[128];
	size_t length = proc_arguments(member->pid, arguments, sizeof(arguments));
	size_t at = length ? strlen(arguments) + 1 : 0;

	if (at < sizeof("sh") || strcmp(arguments + at - sizeof("sh"), "sh") != 0)
		return false;
	while (at < length && arguments[at] == '-')
		at += strlen(arguments + at) + 1;
	return at >= length;
}

void notice_old_walls(struct sandbox *sandbox)
{
	struct member *member;

	if (sandbox_is_run(sandbox) || !sandbox->terms.of[SET_ENFORCE] || sandbox->meter.crowded)
		return;
	LIST_FOREACH(member, &sandbox->members.all, link) {
		const struct proc_stat *stat = &member->stat;

		if (member->knows_of_old_walls || !member_is_stale(sandbox, member) ||
		    member->login->ending || member->login->about.silent || stat->before_exec ||
		    !stat->terminal || stat->group != member->pid)
			continue;
		member->knows_of_old_walls = true;
		if (is_interactive_shell(member))
			terminal_interject(
				sandbox, member->pid, stat->terminal,
				"the policy has changed, and this shell keeps its older "
				"walls; for the new ones, log in again and start any tmux "
				"or screen anew");
	}
}

void notice_greet(struct sandbox *sandbox, struct login *login, pid_t tid)
{
	char arguments[128], greeting[2 * GREETING_SIZE];
	size_t length = proc_arguments(tid, arguments, sizeof(arguments));
	struct proc_stat stat;

	/* A login shell with no command, on a terminal. */
	login->greet_tries--;
	if (length == 0 || arguments[0] != '-' || strlen(arguments) + 1 != length ||
	    !proc_stat(tid, &stat) || stat.terminal == 0)
		return;
	login->greet_tries = 0;
	recorder_tell(sandbox, tid, stat.terminal);
	if (login->rescue)
		tell_reserve(sandbox, tid, stat.terminal);
	tell_limits(sandbox, tid, stat.terminal);
	if (sandbox->account.greeting[0])
		terminal_print(sandbox, tid, stat.terminal, "%s",
			       text_escape(greeting, sizeof(greeting), sandbox->account.greeting));
	tell_dates(sandbox, tid, stat.terminal);
	if (login->walls == sandbox->terms.walls)
		tell_of_earlier_logins(sandbox, tid, stat.terminal);
}

/* What "idle" and "a command in flight" mean. */
#include "supervisor/logins/logins.h"

#include <string.h>

#include "supervisor/budget/backend.h"
#include "supervisor/budget/meter.h"
#include "supervisor/logins/decide_deadlines.h"
#include "supervisor/output/terminal.h"

/* An interactive shell ignores Ctrl-Z. So does a tmux client, which is a job. */
static bool is_prompt(pid_t pid)
{
	struct proc_stat stat;
	size_t length;

	if (!proc_stat(pid, &stat))
		return false;
	length = strlen(stat.command);
	return length >= 2 && strcmp(stat.command + length - 2, "sh") == 0 &&
	       (stat.ignored_signals & SIGNAL_BIT(SIGTSTP));
}

/* A file server waits for requests, as a prompt does; its work shows as a transfer. */
static bool is_sftp_server(pid_t pid, const struct proc_stat *stat)
{
	char arguments[256];

	return strcmp(stat->command, "sftp-server") == 0 ||
	       (strncmp(stat->command, "sshd", 4) == 0 &&
		proc_arguments(pid, arguments, sizeof(arguments)) > 0 &&
		strstr(arguments, "@internal-sftp"));
}

bool idle_command_in_flight(struct sandbox *sandbox)
{
	const struct member *member;

	members_sweep(sandbox);
	LIST_FOREACH(member, &sandbox->members.all, link) {
		struct proc_stat stat;

		if (!member->leader || member->login->session.fd < 0 ||
		    !proc_stat(member->pid, &stat))
			continue;
		/* A run shares its caller's terminal, so the foreground job tells nothing. */
		if (sandbox_is_run(sandbox) && !is_prompt(member->pid))
			return true;
		if (stat.terminal ? !is_prompt(stat.foreground_group)
				  : !is_sftp_server(member->pid, &stat))
			return true;
	}
	return false;
}

/* Bytes moved since the last look, of which *last keeps the total. 0 on the first look. */
static int64_t bytes_moved(pid_t pid, int64_t *last)
{
	int64_t read, written, before = *last;

	if (!proc_io(pid, IO_OF_THREAD, &read, &written))
		return 0;
	*last = read + written + 1;
	return before ? *last - before : 0;
}

/* A time that is still to come is from before the clock was set back. */
static int64_t unless_future(int64_t then)
{
	return then <= clock_unix() ? then : 0;
}

/* The kernel moves a terminal's times only once in eight seconds, so they are not enough. */
static bool used_terminal(const struct sandbox *sandbox, const struct member *member, int64_t bytes)
{
	const struct deadlines *deadlines = &sandbox->deadlines;
	struct stat terminal;

	if (member->stat.terminal == 0 ||
	    terminal_find(member->pid, member->stat.terminal, &terminal) < 0)
		return false;
	if (bytes > 0 && member->stat.group == member->stat.foreground_group)
		return true;
	/* Our own warning does not count, even as tmux passes it on. */
	return unless_future(terminal.st_atime) > deadlines->observed_unix ||
	       unless_future(terminal.st_mtime) >
		       MAX(deadlines->observed_unix, unless_future(deadlines->own_output) + 1);
}

void idle_observe(struct sandbox *sandbox)
{
	struct deadlines *deadlines = &sandbox->deadlines;
	int64_t now = clock_now();
	struct activity activity = { .elapsed = now - deadlines->observed,
				     .paused = sandbox->paused };
	struct member *member;
	struct login *login;

	meter_poll(sandbox);
	LIST_FOREACH(member, &sandbox->members.all, link) {
		int64_t moved = sandbox->backend->would_block(sandbox, member, FILES_STAT)
					? 0
					: bytes_moved(member->pid, &member->io);

		activity.bytes += moved;
		activity.terminal = activity.terminal || used_terminal(sandbox, member, moved);
	}
	LIST_FOREACH(login, &sandbox->logins, link)
		if (login->carrier && login->session.fd >= 0)
			activity.bytes += bytes_moved(login->carrier, &login->carrier_io);
	activity.cpu = sandbox->cpu.total - deadlines->observed_cpu;
	activity.throttled = sandbox->cpu.throttled;
	if (decide_active(&activity) ||
	    (sandbox->terms.of[SET_IDLE_SPARES_COMMANDS] && idle_command_in_flight(sandbox)))
		deadlines->active_at = now;
	deadlines->observed = now;
	deadlines->observed_unix = time(NULL);
	deadlines->observed_cpu = sandbox->cpu.total;
}

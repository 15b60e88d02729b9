/* The members' controlling terminals, reached through the descriptors that the members hold. */
#include "supervisor/output/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>

#include "lib/base/alarm.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define WRITE_TIME (2 * MSEC)
#define FIRST_RETRY (2 * MSEC)
#define RETRY_TIME (5 * SECOND)
#define MAX_TERMINALS 128

enum delivery {
	NOT_OPEN,
	BLOCKED,
	WRITTEN
};

/* The user chose the file, so its server, which might not answer, is never asked. */
static bool is_terminal(int dir, const char *path, dev_t terminal, struct stat *status)
{
	return path_status(dir, path, status) == 0 && S_ISCHR(status->st_mode) &&
	       status->st_rdev == terminal;
}

int terminal_find(pid_t pid, dev_t terminal, struct stat *status)
{
	for (int fd = STDERR_FILENO; fd >= 0; fd--)
		if (is_terminal(AT_FDCWD, proc_fd_path(pid, fd).text, terminal, status))
			return fd;
	return -1;
}

/* The process may swap its descriptor at any moment, so what counts is checked on our own. */
static int open_terminal(pid_t pid, int their_fd, dev_t terminal)
{
	AUTO_CLOSE int handle = open(proc_fd_path(pid, their_fd).text, O_PATH | O_CLOEXEC);
	AUTO_CLOSE int pidfd = -1;
	AUTO_CLOSE int fd = -1;
	struct stat status;

	if (handle < 0 || !is_terminal(handle, "", terminal, &status))
		return -1;
	fd = open(proc_fd_path(getpid(), handle).text,
		  O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd >= 0)
		return take_fd(&fd);
	/* The system account may not open the device, but it may borrow the open file. */
	pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	fd = pidfd < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, pidfd, their_fd, 0);
	return fd >= 0 && is_terminal(fd, "", terminal, &status) ? take_fd(&fd) : -1;
}

static enum delivery write_text(struct sandbox *sandbox, pid_t pid, dev_t terminal,
				const char *text)
{
	struct stat status;
	int their_fd = terminal_find(pid, terminal, &status), fd;
	enum delivery delivery;

	if (their_fd < 0)
		return NOT_OPEN;
	/* A borrowed file may be in blocking mode, and that is not ours to change. */
	alarm_start(WRITE_TIME);
	fd = open_terminal(pid, their_fd, terminal);
	if (fd >= 0 && fd_wait(fd, POLLOUT, 0) == 0 && write(fd, text, strlen(text)) >= 0)
		delivery = WRITTEN;
	else
		delivery = fd < 0 || errno == EBADF ? NOT_OPEN : BLOCKED;
	fd_close(&fd);
	alarm_stop();
	sandbox->deadlines.own_output = time(NULL);
	return delivery;
}

/*
 * A terminal takes nothing while another process is writing to it, as a shell does when its job has
 * been killed. Waiting here would leave the budget unwatched, so the line is kept for another try.
 */
static enum delivery write_line(struct sandbox *sandbox, pid_t pid, dev_t terminal,
				const char *line, bool on_new_line)
{
	struct notices *notices = &sandbox->notices;
	struct held_line held = { .terminal = terminal, .since = clock_now() };
	enum delivery delivery;

	/* With \r, in case the terminal is raw. */
	text_format(held.text, sizeof(held.text), "%ssandlock: %s\r\n", on_new_line ? "\r\n" : "",
		    line);
	delivery = write_text(sandbox, pid, terminal, held.text);
	if (delivery == BLOCKED && notices->held_count < ARRAY_SIZE(notices->held)) {
		held.session = getsid(pid);
		notices->held[notices->held_count++] = held;
		due_by(&notices->held_due, held.since + FIRST_RETRY);
	}
	return delivery;
}

/* The process through which the first try went may have ended since. */
static enum delivery write_held(struct sandbox *sandbox, const struct held_line *held)
{
	enum delivery delivery = NOT_OPEN;
	struct member *member;

	LIST_FOREACH(member, &sandbox->members.all, link)
		if (delivery == NOT_OPEN && getsid(member->pid) == held->session)
			delivery = write_text(sandbox, member->pid, held->terminal, held->text);
	return delivery;
}

void terminal_retry(struct sandbox *sandbox)
{
	struct notices *notices = &sandbox->notices;
	int64_t now = clock_now();
	size_t kept = 0;

	for (size_t i = 0; i < notices->held_count; i++) {
		int64_t age = now - notices->held[i].since;

		if (write_held(sandbox, &notices->held[i]) != BLOCKED || age >= RETRY_TIME)
			continue;
		notices->held[kept++] = notices->held[i];
		due_by(&notices->held_due, now + FIRST_RETRY + age);
	}
	notices->held_count = kept;
}

bool terminal_print(struct sandbox *sandbox, pid_t pid, dev_t terminal, const char *format, ...)
{
	char line[TERMINAL_LINE_SIZE];
	va_list args;

	va_start(args, format);
	(void)vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	return write_line(sandbox, pid, terminal, line, false) != NOT_OPEN;
}

void terminal_interject(struct sandbox *sandbox, pid_t pid, dev_t terminal, const char *line)
{
	(void)write_line(sandbox, pid, terminal, line, true);
}

/* Terminals are told apart by their sessions: the sandbox's own have the same numbers as the
 * host's. */
struct terminal_count terminal_write_all(struct sandbox *sandbox, const struct login *login,
					 const char *line)
{
	struct terminal_count total = { 0 };
	pid_t done[MAX_TERMINALS];
	struct member *member;
	size_t count = 0;

	LIST_FOREACH(member, &sandbox->members.all, link) {
		/* The last sample serves where a new one could mean a long wait: see contention.c.
		 */
		bool contended = sandbox->meter.crowded && member->busy;
		struct proc_stat stat = member->stat;
		enum delivery delivery;
		size_t i = 0;

		if ((login && member->login != login) ||
		    (!contended && !proc_stat(member->pid, &stat)) || stat.terminal == 0)
			continue;
		while (i < count && done[i] != stat.session)
			i++;
		delivery = i < count ? NOT_OPEN
				     : write_line(sandbox, member->pid, stat.terminal, line, true);
		if (delivery == NOT_OPEN)
			continue;
		total.reached += delivery == WRITTEN;
		total.blocked += delivery == BLOCKED;
		done[count++] = stat.session;
		if (count == MAX_TERMINALS)
			break;
	}
	return total;
}

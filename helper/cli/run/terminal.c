/*
 * The relay copies bytes, and gives those of the command no meaning. The caller's terminal is made
 * raw only for a command that has it as both input and output, and only in the foreground.
 * Otherwise it edits and echoes lines as usual, and is read only if it is the standard input.
 */
#include "cli/run/terminal.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"

/* Nothing tells a running job that the terminal has become its own. */
#define FOREGROUND_GAP (100 * MSEC)
/* More than a terminal holds, so that a command that goes on writing cannot keep us. */
#define MAX_DRAINED (256 * KIB)

enum {
	KEYS,
	MASTER,
	SCREEN
};

/* The master side of a terminal is to the command what a pipe is. */
static bool is_terminal(int fd)
{
	unsigned int number;

	return isatty(fd) && ioctl(fd, TIOCGPTN, &number) < 0;
}

/* Opened anew, since the flags of the caller's descriptor are not ours to change. */
static int open_again(int fd, int flags)
{
	return open(path_of_fd(fd).text, flags | O_NOCTTY | O_CLOEXEC);
}

static int copy_modes(const struct terminal *t)
{
	struct termios modes;

	/* A terminal that is not in line mode has the passing modes of some other program. */
	if ((tcgetattr(t->screen, &modes) < 0 || !(modes.c_lflag & ICANON)) &&
	    tcgetattr(t->slave, &modes) < 0)
		return -1;
	if (!t->replaces[STDOUT_FILENO])
		modes.c_lflag &= ~(tcflag_t)(ECHO | ECHONL);
	return tcsetattr(t->slave, TCSANOW, &modes);
}

int terminal_open(struct terminal *t, struct error *err)
{
	struct stat out;
	int screen = -1;

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		t->replaces[fd] = is_terminal(fd);
		if (t->replaces[fd] && screen != STDOUT_FILENO)
			screen = fd;
	}
	if (screen < 0)
		return 0;
	t->piped =
		fstat(STDOUT_FILENO, &out) == 0 && (S_ISFIFO(out.st_mode) || S_ISSOCK(out.st_mode));
	if ((t->screen = open_again(screen, O_WRONLY)) < 0 ||
	    (t->replaces[STDIN_FILENO] &&
	     (t->keys = open_again(STDIN_FILENO, O_RDONLY | O_NONBLOCK)) < 0))
		return fail_errno(err, "cannot open the caller's terminal");
	/* It stays root's, or the account's other processes could open it by its name. */
	t->master = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	if (t->master < 0 || unlockpt(t->master) < 0 ||
	    (t->slave = ioctl(t->master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
	    copy_modes(t) < 0)
		return fail_errno(err, "cannot make a terminal for the command");
	terminal_resize(t);
	return 0;
}

int terminal_enter(const struct terminal *t)
{
	if (setsid() < 0 || (t->slave >= 0 && ioctl(t->slave, TIOCSCTTY, 0) < 0))
		return -1;
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (t->replaces[fd] && dup2(t->slave, fd) < 0)
			return -1;
	return 0;
}

void terminal_resize(const struct terminal *t)
{
	struct winsize size;

	if (ioctl(t->screen, TIOCGWINSZ, &size) == 0)
		(void)ioctl(t->master, TIOCSWINSZ, &size);
}

/* A terminal that is not our controlling one has no foreground. */
static bool in_foreground(const struct terminal *t)
{
	pid_t group = tcgetpgrp(t->keys);

	return group < 0 || group == getpgrp();
}

/* Whether the keys are ours to read. */
static bool take_keys(struct terminal *t)
{
	struct termios modes;

	if (!in_foreground(t) || tcgetattr(t->keys, &modes) < 0)
		return false;
	/* It is raw already. Whoever did that is the one to undo it. */
	if (!(modes.c_lflag & ICANON))
		return !t->piped;
	if (t->replaces[STDOUT_FILENO]) {
		t->modes = modes;
		cfmakeraw(&modes);
		modes.c_cflag = t->modes.c_cflag;
		t->raw = tcsetattr(t->keys, TCSANOW, &modes) == 0;
	}
	return true;
}

int64_t terminal_prepare(struct terminal *t, struct pollfd sources[TERMINAL_SOURCES])
{
	bool reads = t->keys >= 0 && take_keys(t);

	sources[KEYS] = (struct pollfd){ reads && !t->typed_size ? t->keys : -1, POLLIN, 0 };
	sources[MASTER] =
		(struct pollfd){ t->master, t->typed_size ? POLLIN | POLLOUT : POLLIN, 0 };
	sources[SCREEN] = (struct pollfd){ t->screen, 0, 0 };
	return t->keys >= 0 && !reads ? clock_now() + FOREGROUND_GAP : NEVER;
}

/* Returns how much the command had written. */
static size_t show(const struct terminal *t)
{
	char data[4096];
	ssize_t got = read(t->master, data, sizeof(data));
	struct termios modes;
	size_t size = 0;
	bool adds_return;

	if (got <= 0)
		return 0;
	/* Both terminals would put a carriage return before each newline. */
	adds_return =
		tcgetattr(t->screen, &modes) == 0 && modes.c_oflag & OPOST && modes.c_oflag & ONLCR;
	for (ssize_t i = 0; i < got; i++)
		if (!adds_return || data[i] != '\r' || i + 1 == got || data[i + 1] != '\n')
			data[size++] = data[i];
	/* If the caller's terminal has gone, poll() says so. */
	(void)!fd_write_all(t->screen, data, size);
	return (size_t)got;
}

static bool read_keys(struct terminal *t, pid_t command)
{
	struct termios ours, theirs;
	ssize_t got;

	if (!take_keys(t) || tcgetattr(t->keys, &ours) < 0 || tcgetattr(t->master, &theirs) < 0 ||
	    (got = read(t->keys, t->typed, sizeof(t->typed) - 1)) < 0)
		return false;
	t->typed_size = (size_t)got;
	/* In line mode, a short line without a newline was ended by Ctrl-D. */
	if (ours.c_lflag & ICANON && t->typed_size < sizeof(t->typed) - 1 &&
	    !memchr(t->typed, '\n', t->typed_size))
		t->typed[t->typed_size++] = (char)theirs.c_cc[VEOF];
	/* The kernel stops no session's leader for Ctrl-Z. The jobs of a shell it does stop. */
	return theirs.c_lflag & ISIG && ours.c_cc[VSUSP] != _POSIX_VDISABLE &&
	       memchr(t->typed, ours.c_cc[VSUSP], t->typed_size) && tcgetpgrp(t->master) == command;
}

bool terminal_relay(struct terminal *t, const struct pollfd sources[TERMINAL_SOURCES],
		    pid_t command)
{
	bool suspend = false;
	ssize_t written;

	if ((sources[KEYS].revents | sources[SCREEN].revents | sources[MASTER].revents) &
	    (POLLHUP | POLLERR)) {
		terminal_close(t);
		return false;
	}
	if (sources[KEYS].revents)
		suspend = read_keys(t, command);
	if (t->typed_size && (written = write(t->master, t->typed, t->typed_size)) > 0)
		memmove(t->typed, t->typed + written, t->typed_size -= (size_t)written);
	if (sources[MASTER].revents & POLLIN)
		show(t);
	return suspend;
}

void terminal_release(struct terminal *t)
{
	for (size_t total = 0, got = 1; t->master >= 0 && got && total < MAX_DRAINED; total += got)
		got = show(t);
	/* In the background, the modes are the shell's by now. */
	if (t->raw && in_foreground(t))
		(void)tcsetattr(t->keys, TCSANOW, &t->modes);
	t->raw = false;
}

void terminal_close(struct terminal *t)
{
	terminal_release(t);
	fd_close(&t->master);
	fd_close(&t->slave);
	fd_close(&t->keys);
	fd_close(&t->screen);
	t->typed_size = 0;
}

/* The terminal of `top`. */
#include "cli/top/screen.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>

#include "lib/base/clock.h"

/* The second screen, no cursor, and long lines cut rather than wrapped. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define CLEAR_LINE "\033[K"
#define CLEAR_REST "\033[J"

static void measure(struct screen *screen)
{
	struct winsize size = { 0 };

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || !size.ws_row || !size.ws_col)
		size = (struct winsize){ .ws_row = 24, .ws_col = 80 };
	screen->rows = size.ws_row;
	screen->columns = size.ws_col;
}

/* main() reports a failure to write. */
static void control(const struct screen *screen, const char *sequence)
{
	if (screen->addressable)
		(void)fputs(sequence, stdout);
	(void)fflush(stdout);
}

static int take(struct screen *screen)
{
	struct termios keys = screen->saved;

	keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	keys.c_cc[VMIN] = 1;
	keys.c_cc[VTIME] = 0;
	if (tcsetattr(STDIN_FILENO, TCSADRAIN, &keys) < 0)
		return -1;
	control(screen, ENTER);
	measure(screen);
	return 0;
}

static void give_back(const struct screen *screen)
{
	control(screen, LEAVE);
	/* It fails only if the terminal has gone. */
	(void)tcsetattr(STDIN_FILENO, TCSADRAIN, &screen->saved);
}

/* Lets a blocked signal have its usual effect. */
static void deliver(int signal)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, signal);
	if (raise(signal) == 0 && sigprocmask(SIG_UNBLOCK, &one, NULL) == 0)
		(void)sigprocmask(SIG_BLOCK, &one, NULL);
}

int screen_open(struct screen *screen, struct error *err)
{
	static const int caught[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH };
	const char *terminal = getenv("TERM");
	sigset_t set;

	*screen = (struct screen){ .addressable = terminal && strcmp(terminal, "dumb") != 0,
				   .signals = -1 };
	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++) {
		struct sigaction now;

		/* Blocking a signal that the caller ignores would bring it back. */
		if (sigaction(caught[i], NULL, &now) == 0 && now.sa_handler != SIG_IGN)
			sigaddset(&set, caught[i]);
	}
	if (sigprocmask(SIG_BLOCK, &set, NULL) == 0 &&
	    (screen->signals = signalfd(-1, &set, SFD_CLOEXEC)) >= 0 &&
	    tcgetattr(STDIN_FILENO, &screen->saved) == 0 && take(screen) == 0)
		return 0;
	fd_close(&screen->signals);
	return fail_errno(err, "cannot set up the terminal");
}

void screen_close(struct screen *screen)
{
	give_back(screen);
	fd_close(&screen->signals);
	if (screen->fatal_signal)
		deliver(screen->fatal_signal);
}

void screen_show(const struct screen *screen, const char *text)
{
	if (!screen->addressable) {
		puts(text);
		control(screen, "");
		return;
	}
	printf(HOME);
	for (int row = 0; row < screen->rows && *text; row++) {
		int length = (int)strcspn(text, "\n");

		printf("%s%.*s" CLEAR_LINE, row ? "\n" : "", length, text);
		text += length + (text[length] == '\n');
	}
	control(screen, CLEAR_REST);
}

static int take_signal(struct screen *screen)
{
	struct signalfd_siginfo info;

	if (read(screen->signals, &info, sizeof(info)) != sizeof(info))
		return SCREEN_QUIT;
	if (info.ssi_signo == SIGWINCH) {
		measure(screen);
		return SCREEN_REDRAW;
	}
	if (info.ssi_signo == SIGTSTP) {
		give_back(screen);
		deliver(SIGTSTP);
		return take(screen) < 0 ? SCREEN_QUIT : SCREEN_REDRAW;
	}
	screen->fatal_signal = (int)info.ssi_signo;
	return SCREEN_QUIT;
}

/* A key that sends a sequence sends it all at once, and its letters are no commands. */
static int take_key(void)
{
	unsigned char key, rest[16];
	int waiting = 0;

	if (read(STDIN_FILENO, &key, 1) != 1)
		return SCREEN_QUIT;
	if (key != '\033' || ioctl(STDIN_FILENO, FIONREAD, &waiting) < 0 || waiting < 2)
		return key;
	if (read(STDIN_FILENO, rest, sizeof(rest)) < 2)
		return SCREEN_REDRAW;
	return rest[1] == 'A' ? SCREEN_UP : rest[1] == 'B' ? SCREEN_DOWN : SCREEN_REDRAW;
}

int screen_wait(struct screen *screen, int64_t deadline)
{
	struct pollfd waits[] = { { .fd = screen->signals, .events = POLLIN },
				  { .fd = STDIN_FILENO, .events = POLLIN } };
	int ready = poll(waits, ARRAY_SIZE(waits), clock_timeout_ms(deadline));

	if (ready < 0)
		return errno == EINTR ? SCREEN_REDRAW : SCREEN_QUIT;
	if (ready == 0)
		return SCREEN_TIMEOUT;
	return waits[0].revents ? take_signal(screen) : take_key();
}

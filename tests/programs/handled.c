/*
 * handled same|other: a handler, on the same stack or on another, cuts a write short. An ignored
 * signal then stops the thread, if it is traced, just as the handler returns. Prints whether the
 * write stayed short, and how many bytes went astray to a second pipe.
 */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <unistd.h>

static char data[4 << 20], stack[1 << 18];
static int ours[2], second[2];

/* On arm64 the result is left where a call has its first argument. */
static long handle(void)
{
	return raise(SIGWINCH) + second[1];
}

int main(int argc, char **argv)
{
	struct sigaction action = { .sa_handler = (void (*)(int))(void (*)(void))handle };
	ssize_t written;
	int astray;

	if (argc != 2)
		errx(2, "usage: handled same|other");
	action.sa_flags = strcmp(argv[1], "other") == 0 ? SA_ONSTACK : 0;
	sigfillset(&action.sa_mask);
	if (pipe(ours) < 0 || pipe2(second, O_NONBLOCK) < 0 ||
	    sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL) < 0 ||
	    sigaction(SIGALRM, &action, NULL) < 0 ||
	    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100000 }, { 0, 100000 } }, NULL) < 0)
		err(2, "setting up");
	written = write(ours[1], data, sizeof(data));
	if (ioctl(second[0], FIONREAD, &astray) < 0)
		err(2, "FIONREAD");
	printf("%s %d\n", written == fcntl(ours[1], F_GETPIPE_SZ) ? "short" : "wrong", astray);
	return 0;
}

/*
 * Makes processes and threads against a cap. Every mode is bounded, whatever the cap does.
 *
 *   forks fill MAX          forks until refused; prints "TOTAL ERRNO"; stays until input ends
 *   forks race MAX WORKERS  the same, with that many processes forking at once
 *   forks threads COUNT     prints how many threads were alive together
 *   forks beside COUNT      as `fill 200`, with that many threads alive
 *   forks after COUNT MS    as `fill 200`, that long after so many threads have ended
 *   forks timer COUNT       forks under a timer; prints the failures, and if SIGCHLD was altered
 *   forks bomb MAX          all fork and die until input ends; prints "PEAK REFUSALS"
 *   forks STYLE COUNT       that many short processes in a row; prints how many were refused
 *
 * TOTAL and PEAK include the program itself.
 */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define LIFETIME_SECONDS 120

static struct {
	atomic_int total, peak, refusals, errnum, finished;
	atomic_bool go;
} * shared;

static bool input_ended(int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, timeout_ms) > 0;
}

static _Noreturn void stay(void)
{
	input_ended(LIFETIME_SECONDS * 1000);
	_exit(0);
}

/* A child that is held by this pipe lives until the first process ends, input or no input. */
static int hold[2];

static _Noreturn void be_held(void)
{
	char byte;

	close(hold[1]);
	_exit(read(hold[0], &byte, 1) < 0);
}

static void fork_until_refused(int max)
{
	while (shared->total < max) {
		pid_t pid = fork();

		if (pid == 0)
			be_held();
		if (pid < 0) {
			shared->errnum = errno;
			return;
		}
		shared->total++;
	}
}

static _Noreturn void fill(int max, int workers)
{
	if (pipe(hold) < 0)
		err(1, "pipe");
	shared->total = 1 + workers;
	for (int i = 0; i < workers; i++) {
		pid_t pid = fork();

		if (pid < 0) {
			shared->go = true;
			err(1, "worker %d", i);
		}
		if (pid == 0) {
			while (!shared->go)
				usleep(100);
			fork_until_refused(max);
			shared->finished++;
			be_held();
		}
	}
	shared->go = true;
	if (!workers)
		fork_until_refused(max);
	while (shared->finished < workers)
		usleep(1000);
	printf("%d %s\n", shared->total, shared->errnum ? strerrorname_np(shared->errnum) : "ok");
	stay();
}

static pthread_mutex_t latch = PTHREAD_MUTEX_INITIALIZER;

static void *sleep_on(void *unused)
{
	pthread_mutex_lock(&latch);
	pthread_mutex_unlock(&latch);
	return unused;
}

static int threads(int count)
{
	pthread_attr_t small;
	pthread_t thread;
	int started = 0;

	pthread_mutex_lock(&latch);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 * 1024);
	while (started < count && pthread_create(&thread, &small, sleep_on, NULL) == 0)
		started++;
	return started;
}

/* A process counts itself only while it surely lives, so the peak is never overstated. */
static void count_self(void)
{
	int living = ++shared->total, peak = shared->peak;

	while (living > peak && !atomic_compare_exchange_weak(&shared->peak, &peak, living))
		;
}

static void bomb(int max)
{
	time_t end = time(NULL) + LIFETIME_SECONDS;
	pid_t first = getpid();
	int rounds = 0;

	signal(SIGCHLD, SIG_IGN);
	count_self();
	while (time(NULL) < end && !input_ended(2) && (getpid() == first || rounds++ < 50)) {
		pid_t pid = shared->total < max ? fork() : 1;

		if (pid == 0) {
			rounds = 0;
			count_self();
		} else if (pid < 0 && shared->refusals++ == 0) {
			puts("refused");
		}
	}
	shared->total--;
	if (getpid() == first)
		printf("%d %d\n", shared->peak, shared->refusals);
}

/* Each style returns once its process has ended, or false if it was refused. */

static pid_t fork_brief(void)
{
	pid_t pid = fork();

	if (pid == 0)
		_exit(0);
	return pid;
}

static bool style_wait(void)
{
	pid_t pid = fork_brief();

	return pid > 0 && waitpid(pid, NULL, 0) == pid;
}

static bool style_nohang(void)
{
	pid_t pid = fork_brief();

	while (pid > 0 && waitpid(pid, NULL, WNOHANG) == 0)
		usleep(50);
	return pid > 0;
}

static bool style_zombie(void)
{
	pid_t pid = fork_brief();
	siginfo_t info;

	return pid > 0 && waitid(P_PID, pid, &info, WEXITED | WNOWAIT) == 0;
}

static bool style_ignore(void)
{
	signal(SIGCHLD, SIG_IGN);
	return fork_brief() > 0 && wait(NULL) < 0 && errno == ECHILD;
}

static bool style_killed(void)
{
	pid_t pid = fork();

	if (pid == 0) {
		sleep(LIFETIME_SECONDS);
		_exit(0);
	}
	return pid > 0 && kill(pid, SIGKILL) == 0 && waitpid(pid, NULL, 0) == pid;
}

static bool style_double(void)
{
	int ends[2], status = 1;
	pid_t pid;
	char byte;

	if (pipe(ends) < 0)
		err(1, "pipe");
	pid = fork();
	if (pid == 0)
		_exit(setsid() < 0 || fork_brief() < 0);
	close(ends[1]);
	if (read(ends[0], &byte, 1) < 0)
		err(1, "read");
	close(ends[0]);
	return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

static bool style_spawn(void)
{
	char program[] = "/bin/true";
	pid_t pid;

	return posix_spawn(&pid, program, NULL, NULL, (char *[]){ program, NULL }, environ) == 0 &&
	       waitpid(pid, NULL, 0) == pid;
}

static int churn(const char *style, int count)
{
	static const struct {
		const char *name;
		bool (*once)(void);
	} styles[] = {
		{ "wait", style_wait },	    { "nohang", style_nohang }, { "zombie", style_zombie },
		{ "ignore", style_ignore }, { "killed", style_killed }, { "double", style_double },
		{ "spawn", style_spawn },
	};
	int refused = 0;

	for (size_t i = 0; i < sizeof(styles) / sizeof(*styles); i++) {
		if (strcmp(style, styles[i].name) != 0)
			continue;
		while (count-- > 0)
			refused += !styles[i].once();
		return refused;
	}
	errx(2, "unknown mode %s", style);
}

static void do_nothing(int signal)
{
	(void)signal;
}

static void fork_under_timer(int count)
{
	const struct itimerval often = { { 0, 1000 }, { 0, 1000 } };
	struct sigaction plain = { .sa_handler = do_nothing }, back;
	int failures = 0;

	if (sigaction(SIGALRM, &plain, NULL) < 0 || sigaction(SIGCHLD, &plain, NULL) < 0 ||
	    sigaction(SIGCHLD, NULL, &back) < 0 || setitimer(ITIMER_REAL, &often, NULL) < 0)
		err(1, "timer");
	while (count-- > 0)
		failures += fork_brief() < 0 || TEMP_FAILURE_RETRY(wait(NULL)) < 0;
	printf("%d %s\n", failures, back.sa_flags & SA_RESTART ? "altered" : "untouched");
}

static _Noreturn void fill_with_threads(int count, const char *milliseconds)
{
	if (threads(count) != count)
		errx(1, "a thread was refused");
	if (milliseconds) {
		pthread_mutex_unlock(&latch);
		poll(NULL, 0, (int)strtol(milliseconds, NULL, 10));
	}
	fill(200, 0);
}

int main(int argc, char **argv)
{
	int count;

	if (argc < 3)
		errx(2, "usage: forks MODE NUMBER [WORKERS]");
	count = (int)strtol(argv[2], NULL, 10);
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	if (shared == MAP_FAILED)
		err(1, "mmap");
	setvbuf(stdout, NULL, _IOLBF, 0);

	if (strcmp(argv[1], "fill") == 0)
		fill(count, 0);
	else if (strcmp(argv[1], "race") == 0 && argc > 3)
		fill(count, (int)strtol(argv[3], NULL, 10));
	else if (strcmp(argv[1], "threads") == 0)
		printf("%d\n", threads(count));
	else if (strcmp(argv[1], "beside") == 0 || strcmp(argv[1], "after") == 0)
		fill_with_threads(count, argv[3]);
	else if (strcmp(argv[1], "timer") == 0)
		fork_under_timer(count);
	else if (strcmp(argv[1], "bomb") == 0)
		bomb(count);
	else
		printf("%d\n", churn(argv[1], count));
	return 0;
}

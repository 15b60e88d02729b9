/*
 * Burns CPU time for a bounded stretch of wall-clock time, and prints the percent of a core it got.
 *
 *   spin SECONDS [WORKERS] [STYLE]
 *
 * STYLE: processes (the default); threads; sigcont, where a timer sends SIGCONT every millisecond;
 * traced, where each worker is traced by its parent; unreaped, a stream of short workers for which
 * nobody waits; exec, where busy threads are cut short by exec() again and again.
 */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MSEC ((int64_t)1000000)

static atomic_llong *used;
static int64_t end;

static int64_t now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 * MSEC + time.tv_nsec;
}

static void *burn(void *unused)
{
	while (now(CLOCK_MONOTONIC) < end)
		;
	*used += now(CLOCK_THREAD_CPUTIME_ID);
	return unused;
}

static void pester_with_sigcont(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
	struct itimerspec often = { { 0, MSEC }, { 0, MSEC } };
	timer_t timer;

	if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &often, NULL))
		err(1, "timer");
}

static void in_processes(long workers, const char *style)
{
	int status;
	pid_t pid;

	for (long i = 0; i < workers; i++) {
		if ((pid = fork()) < 0)
			err(1, "fork");
		if (pid > 0)
			continue;
		prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
		if (strcmp(style, "sigcont") == 0)
			pester_with_sigcont();
		if (strcmp(style, "traced") == 0 && ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
			err(1, "ptrace");
		burn(NULL);
		_exit(0);
	}
	/* As a tracer, it swallows every signal. */
	while ((pid = wait(&status)) > 0)
		if (WIFSTOPPED(status))
			ptrace(PTRACE_CONT, pid, NULL, NULL);
}

static void in_threads(long workers)
{
	pthread_t threads[64];

	for (long i = 0; i < workers; i++)
		if (pthread_create(&threads[i], NULL, burn, NULL))
			errx(1, "pthread_create");
	for (long i = 0; i < workers; i++)
		pthread_join(threads[i], NULL);
}

static void exec_again(char **argv, long workers, int64_t start)
{
	pthread_t thread;
	char left[32];

	for (long i = 0; i < workers; i++)
		if (pthread_create(&thread, NULL, burn, NULL))
			errx(1, "pthread_create");
	while (now(CLOCK_MONOTONIC) < start + 5 * MSEC)
		;
	if (now(CLOCK_MONOTONIC) >= end) {
		puts("done");
		exit(0);
	}
	(void)snprintf(left, sizeof(left), "%f", (double)(end - now(CLOCK_MONOTONIC)) / 1e9);
	argv[1] = left;
	execv("/proc/self/exe", argv);
	err(1, "exec");
}

static void unreaped(void)
{
	(void)signal(SIGCHLD, SIG_IGN);
	while (now(CLOCK_MONOTONIC) < end) {
		if (fork() == 0) {
			while (now(CLOCK_THREAD_CPUTIME_ID) < 6 * MSEC)
				;
			*used += now(CLOCK_THREAD_CPUTIME_ID);
			_exit(0);
		}
		wait(NULL);
	}
}

int main(int argc, char **argv)
{
	long workers = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	const char *style = argc > 3 ? argv[3] : "processes";
	int64_t start = now(CLOCK_MONOTONIC);

	used = mmap(NULL, sizeof(*used), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (argc < 2 || workers < 1 || workers > 64 || used == MAP_FAILED)
		errx(2, "usage: spin SECONDS [WORKERS] [STYLE]");
	end = start + (int64_t)(strtod(argv[1], NULL) * 1000) * MSEC;
	if (strcmp(style, "threads") == 0)
		in_threads(workers);
	else if (strcmp(style, "exec") == 0)
		exec_again(argv, workers, start);
	else if (strcmp(style, "unreaped") == 0)
		unreaped();
	else
		in_processes(workers, style);
	printf("%.1f\n", 100 * (double)*used / (double)(now(CLOCK_MONOTONIC) - start));
	return 0;
}

/*
 * A program to be graded. Each of its processes takes MIB of memory, and once all have it, burns
 * MSEC of CPU time. Then the first prints the kernel's figures, "SECONDS BYTES", and ends as told.
 *
 *   submission PROCESSES MIB MSEC exit:N | signal:N | sleep | write
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define LIFETIME_SECONDS 120

static struct {
	pthread_barrier_t all;
	atomic_long kib;
} * shared;

static long number(const char *text)
{
	return strtol(text, NULL, 10);
}

static double cpu_seconds(int who)
{
	struct rusage usage;

	getrusage(who, &usage);
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static long kib_in(const char *path, const char *key)
{
	FILE *file = fopen(path, "re");
	char line[256];
	long kib = 0;

	while (file && fgets(line, sizeof(line), file))
		if (strncmp(line, key, strlen(key)) == 0)
			kib = number(line + strlen(key));
	if (!file || fclose(file) != 0)
		err(1, "%s", path);
	return kib;
}

static void work(long mebibytes, long milliseconds)
{
	double until;

	alarm(LIFETIME_SECONDS);
	for (long i = 0; i < mebibytes; i++)
		if (mmap(NULL, MIB, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED)
			err(1, "mmap");
	pthread_barrier_wait(&shared->all);
	shared->kib += kib_in("/proc/self/smaps_rollup", "Pss:");
	until = cpu_seconds(RUSAGE_SELF) + (double)milliseconds / 1e3;
	while (cpu_seconds(RUSAGE_SELF) < until)
		for (volatile int i = 0; i < 100000; i++)
			;
	pthread_barrier_wait(&shared->all);
}

static void write_8_mebibytes(void)
{
	static char block[MIB];
	int fd = open("/tmp", O_WRONLY | O_TMPFILE, 0600);

	for (int i = 0; i < 8; i++)
		if (write(fd, block, sizeof(block)) < 0)
			err(1, "write");
}

int main(int argc, char **argv)
{
	pthread_barrierattr_t between_processes;
	long processes;

	if (argc != 5)
		errx(2, "usage: submission PROCESSES MIB MSEC END");
	processes = number(argv[1]);
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	if (shared == MAP_FAILED)
		err(1, "mmap");
	pthread_barrierattr_init(&between_processes);
	pthread_barrierattr_setpshared(&between_processes, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&shared->all, &between_processes, (unsigned int)processes);
	for (long i = 1; i < processes; i++) {
		pid_t pid = fork();

		if (pid < 0)
			err(3, "fork");
		if (pid == 0) {
			work(number(argv[2]), number(argv[3]));
			_exit(0);
		}
	}
	work(number(argv[2]), number(argv[3]));
	while (wait(NULL) > 0)
		;
	printf("%.6f %ld\n", cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN),
	       1024 * (processes > 1 ? shared->kib : kib_in("/proc/self/status", "VmHWM:")));
	(void)fflush(stdout);
	if (strncmp(argv[4], "signal:", 7) == 0)
		(void)raise((int)number(argv[4] + 7));
	if (strcmp(argv[4], "sleep") == 0)
		sleep(LIFETIME_SECONDS);
	if (strcmp(argv[4], "write") == 0)
		write_8_mebibytes();
	return strncmp(argv[4], "exit:", 5) == 0 ? (int)number(argv[4] + 5) : 0;
}

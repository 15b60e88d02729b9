/*
 * Uses AMOUNT of one thing, by its own measure of the whole process, and exits at once: with 0, or
 * with 3 if it was refused. tests/bench/answers has the same program in other languages.
 *
 *   answer memory|stack|output BYTES | cpu|total SECONDS | processes COUNT | wall SECONDS START
 */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define REFUSED 3

static double status_bytes(const char *key)
{
	static char text[8192];
	int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
	const char *line;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0 || !(line = strstr(text, key)))
		err(1, "%s", key);
	close(fd);
	return 1024 * strtod(line + strlen(key), NULL);
}

static double seconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void memory(double bytes)
{
	static char array[256 << 20];
	volatile char *at = array;

	while (status_bytes("RssAnon:") + status_bytes("VmPTE:") < bytes)
		for (int page = 0; page < 32; page++, at += 4096)
			*at = 1;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int stack(double bytes, int depth)
{
	volatile char frame[1024] = { 0 };

	if (depth % 64 == 0 && status_bytes("VmStk:") >= bytes)
		return 0;
	return stack(bytes, depth + 1) + frame[depth % 1024];
}

static void cpu(double until)
{
	while (seconds(CLOCK_PROCESS_CPUTIME_ID) < until)
		for (volatile int i = 0; i < 20000; i++)
			;
}

static void total(double until)
{
	pid_t pid = fork();

	if (pid < 0)
		err(REFUSED, "fork");
	if (pid == 0) {
		cpu(until / 4);
		_exit(0);
	}
	wait(NULL);
	cpu(until * 3 / 4);
}

static void output(double bytes)
{
	static const char block[4096];

	for (long done = 0; done < (long)bytes; done += sizeof(block))
		if (write(STDOUT_FILENO, block, sizeof(block)) < 0)
			err(REFUSED, "write");
}

static void processes(double count)
{
	for (int i = 1; i < (int)count; i++) {
		pid_t pid = fork();

		if (pid < 0)
			err(REFUSED, "fork");
		if (pid == 0)
			_exit((int)sleep(60));
	}
}

int main(int argc, char **argv)
{
	double amount = argc > 2 ? strtod(argv[2], NULL) : 0;
	const char *kind = argc > 2 ? argv[1] : "";

	if (strcmp(kind, "memory") == 0)
		memory(amount);
	else if (strcmp(kind, "stack") == 0)
		return stack(amount, 0);
	else if (strcmp(kind, "cpu") == 0)
		cpu(amount);
	else if (strcmp(kind, "total") == 0)
		total(amount);
	else if (strcmp(kind, "output") == 0)
		output(amount);
	else if (strcmp(kind, "processes") == 0)
		processes(amount);
	else if (strcmp(kind, "wall") == 0 && argc > 3)
		while (seconds(CLOCK_REALTIME) < strtod(argv[3], NULL) + amount)
			usleep(10000);
	else
		errx(2, "usage: answer KIND AMOUNT [START]");
	return 0;
}

/*
 * Takes so many KiB of something, as briefly as it can, and exits with 0.
 *
 *   excess HOW KIB
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096

static char array[128 << 20];
static const char *how;

static int is(const char *word)
{
	return strcmp(how, word) == 0;
}

static void touch(volatile char *start, size_t size)
{
	for (size_t i = 0; i < size; i += PAGE)
		start[i] = 1;
}

/* No request is refused for it, as it is only a reservation. */
static char *reserve(size_t size)
{
	char *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (start == MAP_FAILED)
		err(2, "mmap");
	return start;
}

static void read_mapped_file(size_t size)
{
	int fd = open("mapped", O_RDWR | O_CREAT, 0600);
	char *start;

	if (fd < 0 || ftruncate(fd, (off_t)size) < 0 ||
	    (start = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0)) == MAP_FAILED)
		err(2, "mapped");
	for (size_t i = 0; i < size; i += PAGE)
		(void)((volatile char *)start)[i];
	munmap(start, size);
}

/* NOLINTNEXTLINE(misc-no-recursion): that is its purpose. */
static int recurse(size_t kib)
{
	volatile char frame[1000] = { 0 };

	return kib ? recurse(kib - 1) + frame[kib % sizeof(frame)] : 0;
}

static void handle(int number)
{
	(void)number;
}

static void write_file(size_t size, size_t step)
{
	int fd = open("written", O_WRONLY | O_CREAT | O_TRUNC, 0600);

	for (size_t done = 0; done < size; done += step)
		if (write(fd, array, step) < 0)
			break;
	close(fd);
	unlink("written");
}

static void *raise_for_ever(void *unused)
{
	signal(SIGUSR1, SIG_IGN);
	while (raise(SIGUSR1) == 0)
		;
	return unused;
}

/* Under a tracer these threads are stopped nearly all the time. The first has to get its turn. */
static void storm(size_t threads)
{
	pthread_t thread;

	for (size_t i = 0; i < threads; i++)
		if (pthread_create(&thread, NULL, raise_for_ever, NULL) != 0)
			errx(2, "pthread_create");
	if (write(STDOUT_FILENO, "in\n", 3) < 0 || getchar() == EOF)
		exit(2);
}

static void unmap_under_signals(size_t size)
{
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handle }, NULL);
	for (int i = 0; i < 300; i++) {
		char *start = reserve(size);

		setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 1 + i % 30 }, NULL);
		if (munmap(start, size) < 0)
			err(2, "munmap");
	}
}

static void hold_in_two(size_t size)
{
	touch(array, size / 2);
	if (fork() == 0)
		touch(array + size / 2, size / 2);
	wait(NULL);
}

int main(int argc, char **argv)
{
	size_t size;
	sigset_t all;

	if (argc != 3)
		errx(2, "usage: excess HOW KIB");
	how = argv[1];
	size = strtoul(argv[2], NULL, 10) << 10;
	sigfillset(&all);
	if (is("array") || is("abort") || is("exec") || is("shared"))
		touch(array, size);
	if (is("abort"))
		abort();
	if (is("exec"))
		execlp("true", "true", NULL);
	if (is("shared") && fork() >= 0 && fork() >= 0)
		while (wait(NULL) > 0)
			;
	if (is("unmap") || is("advise")) {
		char *start = reserve(size);

		touch(start, size);
		return is("unmap") ? munmap(start, size) : madvise(start, size, MADV_DONTNEED);
	}
	if (is("brk")) {
		touch(sbrk((intptr_t)size), size);
		sbrk(-(intptr_t)size);
	}
	if (is("two"))
		hold_in_two(size);
	if (is("file"))
		read_mapped_file(size);
	if (is("storm"))
		storm(size / 1024);
	if (is("signals"))
		unmap_under_signals(size);
	if (is("ignore") || is("once") || is("handle"))
		signal(SIGXFSZ, is("handle") ? handle : SIG_IGN);
	if (is("block"))
		sigprocmask(SIG_BLOCK, &all, NULL);
	if (is("write") || is("ignore") || is("handle") || is("block") || is("once"))
		write_file(size, is("once") ? size : 1024);
	if (is("crash"))
		touch((char *)"read-only", 1);
	return is("stack") ? recurse(size >> 10) : 0;
}

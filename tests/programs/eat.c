/*
 * Takes memory by a chosen road, and never more than it is told to.
 *
 *   eat ROAD MIB [WORKERS]   each worker takes MIB, a mebibyte at a time. Prints "done", "refused"
 *                            or "killed", and the MiB held at that moment; stays until input ends
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define PAGE 4096
#define LIFETIME_SECONDS 120
#define RW (PROT_READ | PROT_WRITE)
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)

static struct {
	atomic_long held, finished, refused;
} * shared;
static size_t total;
static char *area;

static _Noreturn void finish(bool refused)
{
	shared->refused += refused;
	shared->finished++;
	for (;;)
		pause();
}

static void touch(volatile char *start)
{
	for (size_t i = 0; i < MIB; i += PAGE)
		start[i] = 1;
	shared->held++;
}

static char *checked(void *address)
{
	if (address == MAP_FAILED || address == NULL)
		finish(true);
	return address;
}

static char *map(size_t size, int protection, int flags, int fd)
{
	return checked(mmap(NULL, size, protection, flags, fd, 0));
}

static void touch_all(char *start)
{
	for (size_t i = 0; i < total; i++)
		touch(start + i * MIB);
}

static void by_malloc(void)
{
	area = checked(malloc(total * MIB));
	touch_all(area);
}

static void by_mremap(void)
{
	char *start = map(MIB, RW, PRIVATE, -1);

	touch_all(checked(mremap(start, MIB, total * MIB, MREMAP_MAYMOVE)));
}

static void by_brk(void)
{
	for (size_t i = 0; i < total; i++)
		touch(checked(sbrk(MIB)));
}

static void by_small_maps(void)
{
	for (size_t i = 0; i < total; i++)
		touch(map(MIB, RW, PRIVATE, -1));
}

static void by_shared_maps(void)
{
	for (size_t i = 0; i < total; i++)
		touch(map(MIB, RW, MAP_SHARED | MAP_ANONYMOUS, -1));
}

static void by_noreserve(void)
{
	area = map(total * MIB, RW, PRIVATE | MAP_NORESERVE, -1);
	touch_all(area);
}

static void by_huge_pages(void)
{
	char *start = map(total * MIB, RW, PRIVATE | MAP_NORESERVE, -1);

	(void)madvise(start, total * MIB, MADV_HUGEPAGE);
	touch_all(start);
}

static void by_mprotect(void)
{
	char *start = map(total * MIB, PROT_NONE, PRIVATE, -1);

	if (mprotect(start, total * MIB, RW) < 0)
		finish(true);
	touch_all(start);
}

/* NOLINTNEXTLINE(misc-no-recursion): filling the stack is the point. */
static void *descend(void *unused)
{
	static size_t depth;
	volatile char frame[MIB];

	touch(frame);
	if (++depth < total)
		descend(unused);
	if (frame[0] != 0)
		finish(false);
	return unused;
}

static void by_stack(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	if (pthread_attr_init(&attributes) ||
	    pthread_attr_setstacksize(&attributes, (total + 8) * MIB) ||
	    pthread_create(&thread, &attributes, descend, NULL))
		finish(true);
	/* With its first thread gone, /proc/PID/status shows no memory at all. */
	pthread_exit(NULL);
}

static void by_copying(void)
{
	touch_all(area);
}

static void by_file_map(void)
{
	int fd = open(".", O_TMPFILE | O_RDWR, 0600);

	if (fd < 0 || ftruncate(fd, (off_t)(total * MIB)) < 0)
		err(1, "temporary file");
	touch_all(map(total * MIB, RW, MAP_PRIVATE, fd));
}

static void by_memfd(void)
{
	static const char block[MIB];
	int fd = memfd_create("eat", 0);

	for (size_t i = 0; i < total; i++, shared->held++)
		if (write(fd, block, MIB) != (ssize_t)MIB)
			finish(true);
}

static void by_mapped_memfd(void)
{
	int fd = memfd_create("eat", 0);

	if (fd < 0 || ftruncate(fd, (off_t)(total * MIB)) < 0)
		err(1, "memfd");
	touch_all(map(total * MIB, RW, MAP_SHARED, fd));
}

static void by_dropping_pages(void)
{
	for (size_t i = 0; i < total; i++) {
		char *start = map(MIB, RW, MAP_SHARED | MAP_ANONYMOUS, -1);

		touch(start);
		(void)madvise(start, MIB, MADV_DONTNEED);
	}
}

static void by_closed_memfds(void)
{
	for (size_t i = 0; i < total; i++, shared->held++) {
		int fd = memfd_create("eat", 0);

		if (fd < 0 || fallocate(fd, 0, 0, MIB) < 0)
			finish(true);
		map(MIB, PROT_READ, MAP_SHARED, fd);
		close(fd);
	}
}

/* Behind a great many descriptors. */
static void by_buried_memfd(void)
{
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 12000, 12000 }) < 0)
		err(1, "setrlimit");
	for (int i = 0; i < 11000; i++)
		if (dup(STDIN_FILENO) < 0)
			err(1, "dup");
	by_memfd();
}

static void by_segments(void)
{
	for (size_t i = 0; i < total; i++) {
		int id = shmget(IPC_PRIVATE, MIB, 0600);
		char *start = checked(id < 0 ? NULL : shmat(id, NULL, 0));

		touch(start);
		shmdt(start);
	}
}

static void by_reserving(void)
{
	map(total * MIB, RW, PRIVATE, -1);
	shared->held += (long)total;
}

/* Only the kernel's buffers grow. */
static void by_sockets(void)
{
	static const char block[32 * 1024];
	int ends[2];

	for (size_t sent = 0; sent < total * MIB; shared->held = (long)(sent / MIB)) {
		if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) < 0)
			finish(true);
		for (int end = 0; end < 2; end++)
			while (write(ends[end], block, sizeof(block)) > 0)
				sent += sizeof(block);
	}
}

static void *map_and_unmap(void *unused)
{
	for (size_t round = 0; round < 30; round++) {
		char *start = map(total * MIB, RW, PRIVATE, -1);

		for (size_t i = 0; i < total * MIB; i += round % 3 ? 8 * MIB : PAGE)
			start[i] = 1;
		munmap(start, total * MIB);
	}
	return unused;
}

/* Two threads, each with one such mapping at most. */
static void by_churning(void)
{
	pthread_t other;

	if (pthread_create(&other, NULL, map_and_unmap, NULL))
		finish(true);
	map_and_unmap(NULL);
	pthread_join(other, NULL);
}

static const struct {
	const char *name;
	void (*take)(void);
} roads[] = {
	{ "malloc", by_malloc },
	{ "mremap", by_mremap },
	{ "brk", by_brk },
	{ "small", by_small_maps },
	{ "shared", by_shared_maps },
	{ "noreserve", by_noreserve },
	{ "huge", by_huge_pages },
	{ "mprotect", by_mprotect },
	{ "stack", by_stack },
	{ "copy", by_copying },
	{ "filemap", by_file_map },
	{ "memfd", by_memfd },
	{ "mapfd", by_mapped_memfd },
	{ "segments", by_segments },
	{ "reserve", by_reserving },
	{ "dropped", by_dropping_pages },
	{ "closed", by_closed_memfds },
	{ "buried", by_buried_memfd },
	{ "sockets", by_sockets },
	{ "churn", by_churning },
};

static const char *watch(long workers)
{
	while (shared->finished < workers) {
		if (waitpid(-1, NULL, WNOHANG) > 0)
			return "killed";
		usleep(500);
	}
	return shared->refused ? "refused" : "done";
}

int main(int argc, char **argv)
{
	long workers = argc > 3 ? strtol(argv[3], NULL, 10) : 1;
	void (*take)(void) = NULL;
	pid_t pids[64];
	const char *end;

	for (size_t i = 0; argc > 2 && i < sizeof(roads) / sizeof(roads[0]); i++)
		if (strcmp(argv[1], roads[i].name) == 0)
			take = roads[i].take;
	shared = mmap(NULL, sizeof(*shared), RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (!take || workers < 1 || workers > 64 || shared == MAP_FAILED)
		errx(2, "usage: eat ROAD MIB [WORKERS]");
	total = strtoul(argv[2], NULL, 10);
	if (take == by_copying)
		by_noreserve();
	for (long i = 0; i < workers; i++) {
		pids[i] = fork();
		if (pids[i] < 0)
			err(1, "fork");
		if (pids[i] == 0) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			take();
			finish(false);
		}
	}
	end = watch(workers);
	printf("%s %ld\n", end, (long)shared->held);
	(void)fflush(stdout);
	poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, LIFETIME_SECONDS * 1000);
	for (long i = 0; i < workers; i++)
		if (waitpid(pids[i], NULL, WNOHANG) == 0 && kill(pids[i], SIGKILL) == 0)
			waitpid(pids[i], NULL, 0);
	return 0;
}

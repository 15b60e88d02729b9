/*
 * Loads that must not keep a rescue out. Each prints "ready" as it begins, and ends by itself after
 * SECONDS. None has more than MOST_PROCESSES or MOST_THREADS, whatever the caps do.
 *
 *   overload forks SECONDS        every process forks without end
 *   overload stubborn SECONDS     the same, deaf to SIGHUP and SIGTERM
 *   overload replaced SECONDS     every process exits once it has two children; as deaf
 *   overload execs SECONDS        the same, and each child executes this program anew
 *   overload threads SECONDS      every thread starts threads without end
 *   overload spinners SECONDS     threads that spin, and stay beneath every cap
 *   overload calls SECONDS        calls that wait for the supervisor
 *   overload logs SECONDS         lines for syslog
 *   overload requests SECONDS SOCKET FILE   connects and sends the file, and reads no answer
 *   overload memory SECONDS MIB   holds nearly so much, and thrashes and grows in the rest
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/sysinfo.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define MOST_PROCESSES 512
#define MOST_THREADS 4096
#define WORKERS 100
#define SPINNERS 1000
#define MAPPERS 8
#define ROOM (48 * MIB)
#define FILE_SIZE (256 * MIB)

static time_t end;
static char **arguments;

static bool goes_on(void)
{
	return time(NULL) < end;
}

static void bound_tasks(rlim_t most)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NPROC, &limit) < 0 ||
	    (limit.rlim_cur > most && setrlimit(RLIMIT_NPROC, &(struct rlimit){ most, most }) < 0))
		err(1, "RLIMIT_NPROC");
}

static void say_ready(void)
{
	puts("ready");
	fflush(stdout);
}

/* All return together. */
static void become_many(int count)
{
	int gate[2];
	char byte;

	if (pipe(gate) < 0)
		err(1, "pipe");
	while (--count > 0 && fork() != 0)
		;
	close(gate[1]);
	if (read(gate[0], &byte, 1) < 0)
		err(1, "read");
	if (count == 0)
		say_ready();
}

static bool start_thread(void *(*work)(void *))
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 * 1024);
	pthread_attr_setdetachstate(&small, PTHREAD_CREATE_DETACHED);
	return pthread_create(&thread, &small, work, NULL) == 0;
}

static void forks(void)
{
	bound_tasks(MOST_PROCESSES);
	say_ready();
	while (goes_on())
		(void)!fork();
}

static void go_deaf(void)
{
	signal(SIGHUP, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
}

static void stubborn(void)
{
	go_deaf();
	forks();
}

static void have_two_children(bool execute)
{
	char until[32];

	snprintf(until, sizeof(until), "%lld", (long long)end);
	for (int children = 0; children < 2 && goes_on();) {
		pid_t pid = fork();

		if (pid == 0 && execute)
			execl("/proc/self/exe", "overload", "heir", until, NULL);
		children = pid == 0 ? 0 : children + (pid > 0);
	}
}

/* The first process stays, so that the login does. */
static void replace(bool execute)
{
	bound_tasks(MOST_PROCESSES);
	go_deaf();
	signal(SIGCHLD, SIG_IGN);
	say_ready();
	if (fork() == 0)
		have_two_children(execute);
	else
		sleep((unsigned int)(end - time(NULL)));
}

static void replaced(void)
{
	replace(false);
}

static void execs(void)
{
	replace(true);
}

static void heir(void)
{
	end = strtol(arguments[2], NULL, 10);
	have_two_children(true);
}

static pthread_rwlock_t latch = PTHREAD_RWLOCK_INITIALIZER;
static bool breeding;

static void *spin(void *unused)
{
	pthread_rwlock_rdlock(&latch);
	while (goes_on())
		if (breeding)
			start_thread(spin);
	return unused;
}

/* They are let go together, or the first would leave no time to start the rest. */
static void spin_in_threads(int count)
{
	pthread_rwlock_wrlock(&latch);
	while (count-- > 0 && start_thread(spin))
		;
	say_ready();
	pthread_rwlock_unlock(&latch);
	spin(NULL);
}

static void threads(void)
{
	bound_tasks(MOST_THREADS);
	breeding = true;
	spin_in_threads(MOST_THREADS);
}

static void spinners(void)
{
	spin_in_threads(SPINNERS);
}

static void map_and_unmap(size_t size, int flags)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags,
			   -1, 0);

	if (pages != MAP_FAILED)
		munmap(pages, size);
}

static void *do_nothing(void *unused)
{
	return unused;
}

static void calls(void)
{
	struct sysinfo machine;
	cpu_set_t cores;

	become_many(WORKERS);
	while (goes_on()) {
		map_and_unmap(8 * MIB, 0);
		map_and_unmap(2000 * MIB, 0);
		sysinfo(&machine);
		sched_getaffinity(0, sizeof(cores), &cores);
		signal(SIGCHLD, SIG_DFL);
		start_thread(do_nothing);
	}
}

static void logs(void)
{
	become_many(WORKERS);
	while (goes_on())
		syslog(LOG_DEBUG, "one more line");
}

static void requests(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char request[256];
	ssize_t size = read(open(arguments[4], O_RDONLY), request, sizeof(request));

	if (size <= 0)
		err(1, "%s", arguments[4]);
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", arguments[3]);
	become_many(WORKERS);
	while (goes_on()) {
		/* Half wait for room in the backlog, and half spin for it. */
		int link = socket(AF_UNIX, SOCK_SEQPACKET | (getpid() % 2 ? SOCK_NONBLOCK : 0), 0);

		if (connect(link, (const void *)&address, sizeof(address)) == 0)
			send(link, request, (size_t)size, MSG_NOSIGNAL);
		close(link);
	}
}

static int large_file;

/* Each holds the process's lock on its mappings while the kernel looks for pages. */
static void *thrash(void *unused)
{
	while (goes_on()) {
		void *pages =
			mmap(NULL, FILE_SIZE, PROT_READ, MAP_SHARED | MAP_POPULATE, large_file, 0);

		if (pages != MAP_FAILED)
			munmap(pages, FILE_SIZE);
		map_and_unmap(3 * ROOM, MAP_NORESERVE | MAP_POPULATE);
	}
	return unused;
}

/* Many hold a little each, so that the process that grows is the one to be killed. */
static void memory(void)
{
	size_t share = (strtoul(arguments[3], NULL, 10) * MIB - ROOM) / 32;
	int filled[2];
	char byte = 0;

	large_file = open(".", O_TMPFILE | O_RDWR, 0600);
	if (large_file < 0 || ftruncate(large_file, FILE_SIZE) < 0 || pipe(filled) < 0)
		err(1, "a file in this folder");
	for (int i = 0; i < 32; i++) {
		if (fork() == 0) {
			if (mmap(NULL, share, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_POPULATE, -1,
				 0) == MAP_FAILED)
				warn("mmap");
			_exit(write(filled[1], &byte, 1) < 0 ||
			      sleep((unsigned int)(end - time(NULL))));
		}
		if (read(filled[0], &byte, 1) < 0)
			err(1, "read");
	}
	say_ready();
	while (goes_on()) {
		if (fork() == 0) {
			for (int i = 1; i < MAPPERS; i++)
				start_thread(thrash);
			thrash(NULL);
			_exit(0);
		}
		wait(NULL);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int argc;
		void (*run)(void);
	} loads[] = {
		{ "forks", 3, forks },	     { "stubborn", 3, stubborn },
		{ "replaced", 3, replaced }, { "execs", 3, execs },
		{ "heir", 3, heir },	     { "threads", 3, threads },
		{ "spinners", 3, spinners }, { "calls", 3, calls },
		{ "logs", 3, logs },	     { "requests", 5, requests },
		{ "memory", 4, memory },
	};

	for (size_t i = 0; i < sizeof(loads) / sizeof(*loads); i++) {
		if (argc != loads[i].argc || strcmp(argv[1], loads[i].name) != 0)
			continue;
		arguments = argv;
		end = time(NULL) + strtol(argv[2], NULL, 10);
		loads[i].run();
		_exit(0);
	}
	errx(2, "usage: overload LOAD SECONDS [ARGUMENT...]");
}

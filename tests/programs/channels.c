/*
 * Usage: channels leave
 *        channels find HOME PID TERMINAL
 * The first leaves a note in every channel that it can, open to all, prints the arguments for the
 * second, and waits for the end of its input. The second prints each channel's name, and "ok" or
 * the name of the error.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mqueue.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#define KEY 0x5ea1
#define PORT 24017

static bool leaving;
static const char *home, *process, *terminal;

static void tell(const char *channel, long result)
{
	if (!leaving)
		printf("%s %s\n", channel, result < 0 ? strerrorname_np(errno) : "ok");
}

static const char *path(const char *folder, const char *name)
{
	static char joined[PATH_MAX];

	(void)snprintf(joined, sizeof(joined), "%s/%s", folder, name);
	return joined;
}

static int file(const char *folder)
{
	return open(path(folder, "note"), leaving ? O_WRONLY | O_CREAT : O_RDONLY, 0666);
}

static int meet(const void *address, socklen_t size)
{
	int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);

	if (fd < 0 || !leaving)
		return fd < 0 ? -1 : connect(fd, address, size);
	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0)
		return -1;
	return bind(fd, address, size) < 0 ? -1 : listen(fd, SOMAXCONN);
}

/* With no folder, it is an abstract one. */
static int local_socket(const char *folder)
{
	struct sockaddr_un address = { AF_UNIX, "\0note" };

	if (folder)
		(void)snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket", folder);
	return meet(&address, sizeof(address));
}

static void try_files(void)
{
	char text[16];

	tell("file", file(home));
	tell("name", access(path(home, "note"), F_OK));
	tell("link", leaving ? symlink("note", path(home, "link"))
			     : readlink(path(home, "link"), text, sizeof(text)));
	tell("attribute", leaving ? setxattr(path(home, "note"), "user.note", "note", 4, 0)
				  : getxattr(path(home, "note"), "user.note", text, sizeof(text)));
	tell("socket", local_socket(home));
	tell("tmp", file("/tmp"));
	tell("tmp-socket", local_socket("/tmp"));
	tell("var-tmp", file("/var/tmp"));
	tell("lock", file("/run/lock"));
	tell("shm", file("/dev/shm"));
}

static void try_ipc(void)
{
	int flags = leaving ? IPC_CREAT | 0666 : 0;

	tell("queue", msgget(KEY, flags));
	tell("segment", shmget(KEY, 1, flags));
	tell("semaphore", semget(KEY, 1, flags));
	tell("posix-queue", mq_open("/note", O_RDWR | (leaving ? O_CREAT : 0), 0666, NULL));
}

static void try_live(void)
{
	struct sockaddr_in loopback = { AF_INET, htons(PORT), { htonl(INADDR_LOOPBACK) }, { 0 } };
	char folder[PATH_MAX];

	tell("abstract", local_socket(NULL));
	tell("loopback", meet(&loopback, sizeof(loopback)));
	if (leaving)
		return;
	tell("terminal", open(terminal, O_WRONLY | O_NOCTTY));
	tell("signal", kill((pid_t)strtol(process, NULL, 10), 0));
	(void)snprintf(folder, sizeof(folder), "/proc/%s", process);
	tell("arguments", open(path(folder, "cmdline"), O_RDONLY));
	tell("its-root", open(path(folder, "root"), O_PATH));
}

int main(int argc, char **argv)
{
	char byte;

	leaving = argc == 2 && strcmp(argv[1], "leave") == 0;
	home = argc == 5 ? argv[2] : getenv("HOME");
	if (!home || (!leaving && argc != 5))
		return 2;
	umask(0);
	if (leaving) {
		/* Either may fail: the finder then tells. */
		(void)!chmod(home, 0755);
		(void)!fchmod(STDIN_FILENO, 0666);
	} else {
		process = argv[3];
		terminal = argv[4];
	}
	try_files();
	try_ipc();
	try_live();
	if (!leaving)
		return 0;
	terminal = ttyname(STDIN_FILENO);
	printf("left: %s %d %s\n", home, getpid(), terminal ? terminal : "/dev/null");
	if (fflush(stdout) != 0)
		return 1;
	while (read(STDIN_FILENO, &byte, 1) > 0)
		;
	return 0;
}

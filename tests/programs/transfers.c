/*
 * Usage: transfers MILLISECONDS CALL...
 * Repeats each call for that much CPU time, with a size that it moves whole unless it is
 * interrupted. Prints how many came back short or with the wrong bytes, and how many were made.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define SIZE (4 << 20)
#define PIPE_SIZE (1 << 20)
#define PARTS 8
#define DATAGRAM (64 << 10)

static char pattern[SIZE], ours[SIZE], theirs[SIZE];
static int ends[2], source, target;
static size_t part_size, total;
static struct iovec parts[PARTS];
static struct mmsghdr messages[PARTS];
static struct msghdr message = { .msg_iov = parts, .msg_iovlen = PARTS };

static ssize_t sum(int count)
{
	ssize_t bytes = 0;

	for (int i = 0; i < count; i++)
		bytes += messages[i].msg_len;
	return bytes;
}

#ifdef __arm__
/* libc makes its calls in Thumb code. This one is in ARM code. */
__attribute__((target("arm"), naked, noinline)) static ssize_t arm_write(int fd, const void *data,
									 size_t size)
{
	__asm__("push {r7, lr}; mov r7, #4; svc #0; pop {r7, pc}");
}
#define write arm_write
#endif

static ssize_t make(const char *name, int fd)
{
	struct cmsghdr control[4];
	struct msghdr with_control = { NULL, 0, parts, PARTS, control, sizeof(control), 0 };
	off64_t from = 0, to = 0;

#define CALL(known, call)                                                                          \
	if (strcmp(name, known) == 0)                                                              \
	return call
	CALL("read", read(fd, ours, total));
	CALL("pread", pread(fd, ours, total, 0));
	CALL("readv", readv(fd, parts, PARTS));
	CALL("preadv", preadv(fd, parts, PARTS, 0));
	CALL("preadv2", preadv2(fd, parts, PARTS, -1, 0));
	CALL("getrandom", getrandom(ours, total, 0));
	CALL("recv", recv(fd, ours, total, MSG_WAITALL));
	CALL("recvmsg", recvmsg(fd, &message, MSG_WAITALL));
	CALL("recvmsg+control", recvmsg(fd, &with_control, MSG_WAITALL));
	CALL("recvmmsg", sum(recvmmsg(fd, messages, PARTS, 0, NULL)));
	CALL("write", write(fd, ours, total));
	CALL("pwrite", pwrite(fd, ours, total, 0));
	CALL("writev", writev(fd, parts, PARTS));
	CALL("pwritev", pwritev(fd, parts, PARTS, 0));
	CALL("pwritev2", pwritev2(fd, parts, PARTS, -1, 0));
	CALL("send", send(fd, ours, total, 0));
	CALL("sendmsg", sendmsg(fd, &message, 0));
	CALL("sendmmsg", sum(sendmmsg(fd, messages, PARTS, 0)));
	CALL("sendfile", sendfile64(fd, source, &from, total));
	CALL("copy_file_range", copy_file_range(source, &from, fd, &to, total, 0));
	CALL("splice", splice(fd, NULL, ends[0], NULL, total, 0));
	errx(2, "no such call: %s", name);
}

static void *feed(void *unused)
{
	for (size_t at = 0; at < total; at += DATAGRAM)
		if (write(ends[1], pattern + at, DATAGRAM) < 0)
			break;
	return unused;
}

static void *drain(void *unused)
{
	ssize_t size = 1;

	for (size_t at = 0; at < total && size > 0; at += (size_t)size)
		size = read(ends[1], theirs + at, total - at);
	return unused;
}

static void connect_ends(const char *file)
{
	int type = strcmp(file, "datagrams") == 0 ? SOCK_SEQPACKET : SOCK_STREAM, pair[2];
	bool piped = strcmp(file, "pipe") == 0 || file[0] == '/';

	if ((piped ? pipe(pair) : socketpair(AF_UNIX, type, 0, pair)) < 0 ||
	    (file[0] == '/' && fcntl(pair[0], F_SETPIPE_SZ, PIPE_SIZE) < 0))
		err(2, "%s", file);
	ends[0] = pair[1];
	ends[1] = pair[0];
}

/* A call is NAME<FILE or NAME>FILE: a device, pipe, stream, datagrams, or file. */
static bool is_whole(const char *name, bool sends, const char *file)
{
	bool stored = strcmp(file, "file") == 0, has_peer = file[0] != '/' && !stored, whole;
	int fd = file[0] == '/' ? open(file, O_RDWR) : -1;
	pthread_t peer;

	connect_ends(file);
	memcpy(ours, sends ? pattern : theirs, total);
	memset(sends ? theirs : ours, 0, total);
	if (has_peer && pthread_create(&peer, NULL, sends ? drain : feed, NULL) != 0)
		errx(2, "no thread");
	if (stored && (ftruncate(target, 0) < 0 || lseek(target, 0, SEEK_SET) < 0))
		err(2, "target");
	whole = make(name, stored ? target : has_peer ? ends[0] : fd) == (ssize_t)total;
	close(ends[0]);
	if (has_peer)
		pthread_join(peer, NULL);
	close(ends[1]);
	close(fd);
	if (stored && pread(target, theirs, total, 0) < 0)
		err(2, "target");
	return whole && (file[0] == '/' || memcmp(sends ? theirs : ours, pattern, total) == 0);
}

static void repeat(char *name, long milliseconds)
{
	clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
	char *file = name + strcspn(name, "<>");
	bool sends = *file == '>';
	int wrong = 0, made = 0;

	printf("%s ", name);
	*file++ = '\0';
	total = strcmp(file, "datagrams") == 0 ? PARTS * DATAGRAM
		: strcmp(name, "splice") == 0  ? PIPE_SIZE
					       : SIZE;
	part_size = total / PARTS;
	for (size_t i = 0; i < PARTS; i++) {
		parts[i] = (struct iovec){ ours + i * part_size, part_size };
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = &parts[i], .msg_iovlen = 1 };
	}
	for (; clock() < end; made++)
		wrong += !is_whole(name, sends, file);
	printf("%d %d\n", wrong, made);
}

int main(int argc, char **argv)
{
	sigset_t pipes;

	sigemptyset(&pipes);
	sigaddset(&pipes, SIGPIPE);
	source = memfd_create("source", 0);
	target = memfd_create("target", 0);
	for (size_t i = 0; i < SIZE; i++)
		pattern[i] = (char)(i % 251);
	if (argc < 3 || sigprocmask(SIG_BLOCK, &pipes, NULL) < 0)
		errx(2, "usage: transfers MILLISECONDS CALL...");
	for (size_t at = 0; at < SIZE; at += DATAGRAM)
		if (write(source, pattern + at, DATAGRAM) != DATAGRAM)
			err(2, "source");
	for (int i = 2; i < argc; i++)
		repeat(argv[i], strtol(argv[1], NULL, 10));
	return 0;
}

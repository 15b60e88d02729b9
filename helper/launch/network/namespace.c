/*
 * The relay needs capabilities over its network, and must have none over the host. So the network
 * belongs to a user namespace of its own, which no process of the sandbox is in.
 */
#include "launch/network/namespace.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

#include "launch/network/process.h"
#include "launch/network/relay.h"
#include "lib/base/proc.h"

static int hold(void *argument)
{
	const int *ends = argument;
	char nothing;

	close(ends[1]);
	return read(ends[0], &nothing, 1) != 0;
}

static int map(pid_t pid, const char *file, unsigned int id)
{
	AUTO_CLOSE int fd = open(proc_path(pid, file).text, O_WRONLY | O_CLOEXEC);

	return fd < 0 || dprintf(fd, "%u %u 1", id, id) < 0 ? -1 : 0;
}

/* Whoever makes a user namespace has every capability over it, so that must not be the account. */
static pid_t start_holder(const struct account *account, int ends[2])
{
	static _Alignas(16) char stack[64 * KIB];
	pid_t pid;
	int errnum;

	if (account->uid == 0 && seteuid(UNUSED_ID) < 0)
		return -1;
	pid = clone(hold, stack + sizeof(stack), CLONE_NEWUSER | CLONE_NEWNET | SIGCHLD, ends);
	errnum = errno;
	if (account->uid == 0 && seteuid(0) < 0)
		abort();
	errno = errnum;
	return pid;
}

int namespace_create(const struct account *account)
{
	int ends[2], network = -1, errnum;
	pid_t pid;

	if (geteuid() != 0)
		return unshare(CLONE_NEWNET) < 0 ? -1
						 : open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;
	pid = start_holder(account, ends);
	if (pid > 0 && map(pid, "uid_map", relay_uid(account)) == 0 &&
	    map(pid, "gid_map", relay_gid(account)) == 0)
		network = open(proc_path(pid, "ns/net").text, O_RDONLY | O_CLOEXEC);
	errnum = errno;
	fd_close(&ends[0]);
	fd_close(&ends[1]);
	if (pid > 0)
		(void)TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	errno = errnum;
	return network;
}

void namespace_tune(const struct account *account)
{
	AUTO_CLOSE int ping = open("/proc/sys/net/ipv4/ping_group_range", O_WRONLY | O_CLOEXEC);
	AUTO_CLOSE int buffer = open("/proc/sys/net/ipv4/tcp_wmem", O_WRONLY | O_CLOEXEC);

	/* Then ping needs no privilege. */
	if (ping >= 0)
		(void)dprintf(ping, "%u %u", account->gid, account->gid);
	/*
	 * Debian 12's pasta drops what does not fit in its own socket, and with megabytes in flight
	 * an upload stalls or is reset. The relay is so near that a small buffer is no slower.
	 */
	if (buffer >= 0)
		(void)dprintf(buffer, "4096 16384 131072");
}

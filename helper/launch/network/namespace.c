/*
 * The relay needs capabilities over its network, and must have none over the host. So the network
 * belongs to a user namespace of its own, which no process of the sandbox is in.
 */
#include <fcntl.h>
#include <sched.h>

#include "launch/network/privileges.h"
#include "launch/network/relay.h"
#include "lib/base/caps.h"
#include "lib/base/child.h"
#include "lib/base/fd.h"
#include "lib/base/proc.h"

/*
 * Makes the namespaces, says how that went, and stays until its parent hangs up. Whoever makes a
 * user namespace has every capability over it, so that must not be the account.
 */
static _Noreturn void hold(const struct account *account, int socket)
{
	int errnum = 0;

	/* The capability passes a host's restriction of user namespaces. */
	if ((account->uid == 0 && identity_set_uids(SAME_UID, UNUSED_ID, SAME_UID) < 0) ||
	    caps_switch(CAP_SYS_ADMIN, true) < 0 || unshare(CLONE_NEWUSER | CLONE_NEWNET) < 0)
		errnum = errno;
	_exit(write(socket, &errnum, sizeof(errnum)) < 0 || read(socket, &errnum, 1) != 0);
}

static int map(pid_t pid, const char *file, unsigned int id)
{
	return fd_write_file(AT_FDCWD, proc_path(pid, file).text, "%u %u 1", id, id);
}

static int take_network(const struct account *account, pid_t holder, int socket)
{
	int errnum = ECONNRESET;

	if (TEMP_FAILURE_RETRY(read(socket, &errnum, sizeof(errnum))) < 0 ||
	    (errno = errnum) != 0 || map(holder, "uid_map", relay_uid(account)) < 0 ||
	    map(holder, "gid_map", relay_gid(account)) < 0)
		return -1;
	return open(proc_path(holder, "ns/net").text, O_RDONLY | O_CLOEXEC);
}

int namespace_create(const struct account *account)
{
	int socket, network, errnum;
	pid_t pid;

	if (geteuid() != 0)
		return unshare(CLONE_NEWNET) < 0 ? -1
						 : open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	if ((pid = child_fork(&socket)) < 0)
		return -1;
	if (pid == 0)
		hold(account, socket);
	network = take_network(account, pid, socket);
	errnum = errno;
	fd_close(&socket);
	(void)child_wait(pid);
	errno = errnum;
	return network;
}

void namespace_tune(const struct account *account)
{
	/* Then ping needs no privilege. */
	(void)fd_write_file(AT_FDCWD, "/proc/sys/net/ipv4/ping_group_range", "%u %u", account->gid,
			    account->gid);
	/*
	 * Debian 12's pasta drops what does not fit in its own socket, and with megabytes in flight
	 * an upload stalls or is reset. The relay is so near that a small buffer is no slower.
	 */
	(void)fd_write_file(AT_FDCWD, "/proc/sys/net/ipv4/tcp_wmem", "4096 16384 131072");
}

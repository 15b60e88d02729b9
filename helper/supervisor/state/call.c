/* Answering trapped system calls. */
#include "supervisor/state/call.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/proc.h"

#define COPY_TIME (100 * MSEC)

static bool expects_fuse;
static int late = -1; /* the socket to a child that had not answered in time */

bool call_is_waiting(const struct call *call)
{
	return ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0;
}

static void answer(const struct call *call, struct seccomp_notif_resp response)
{
	response.id = call->id;
	/* Any other failure means that the caller has gone. */
	(void)TEMP_FAILURE_RETRY(ioctl(call->listener, SECCOMP_IOCTL_NOTIF_SEND, &response));
}

void call_continue(const struct call *call)
{
	answer(call, (struct seccomp_notif_resp){ .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE });
}

void call_fail(const struct call *call, int errnum)
{
	answer(call, (struct seccomp_notif_resp){ .error = -errnum });
}

void call_return(const struct call *call, int64_t value)
{
	answer(call, (struct seccomp_notif_resp){ .val = value });
}

void call_return_fd(const struct call *call, int fd, bool close_on_exec)
{
	struct seccomp_notif_addfd request = { .id = call->id,
					       .srcfd = (uint32_t)fd,
					       .newfd_flags = close_on_exec ? O_CLOEXEC : 0 };
	int added = ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request);

	if (added < 0)
		call_fail(call, errno);
	else
		call_return(call, added);
}

static ssize_t copy(const struct call *call, uint64_t address, struct iovec local, bool writing)
{
	AUTO_CLOSE int memory = -1;
	ssize_t done;

	/* After this check, its pid is another's only if it is killed and reaped at once. */
	if (!call_is_waiting(call))
		return -1;
	done = proc_copy(call->tid, address, local, writing);
	if (done >= 0 || errno == EFAULT || errno == ESRCH)
		return done;
	/* Without CAP_SYS_PTRACE we have the user's file-system uid, which suffices here. */
	memory = open(proc_path(call->tid, "mem").text, O_RDWR | O_CLOEXEC);
	if (memory < 0 || !call_is_waiting(call))
		return -1;
	return writing ? pwrite64(memory, local.iov_base, local.iov_len, (off64_t)address)
		       : pread64(memory, local.iov_base, local.iov_len, (off64_t)address);
}

void call_expect_fuse(void)
{
	expects_fuse = true;
}

/* Children that do not end must not pile up. */
pid_t call_fork(const struct call *call, int *socket)
{
	pid_t child;

	if (late >= 0 && fd_wait(late, 0, 0) < 0)
		return -1;
	fd_close(&late);
	child = child_fork(socket);
	if (child == 0 && fd_close_others((const int[]){ *socket, call->listener }, 2) < 0)
		_exit(EXIT_FAILURE);
	return child;
}

bool call_await(pid_t child, int *socket, int64_t patience)
{
	if (child < 0 || fd_wait(*socket, POLLIN, clock_now() + patience) == 0)
		return child > 0;
	(void)kill(child, SIGKILL);
	late = take_fd(socket);
	return false;
}

/* No signal ends a page fault's wait for a FUSE server. */
static ssize_t copy_in_child(const struct call *call, uint64_t address, struct iovec local,
			     bool writing)
{
	AUTO_CLOSE int socket = -1;
	pid_t child = call_fork(call, &socket);
	ssize_t done;

	if (child == 0)
		_exit((done = copy(call, address, local, writing)) < 0 ||
		      write(socket, local.iov_base, (size_t)done) < 0);
	if (!call_await(child, &socket, COPY_TIME))
		return -1;
	done = writing ? recvmsg(socket, &(struct msghdr){ 0 }, MSG_TRUNC)
		       : read(socket, local.iov_base, local.iov_len);
	errno = EFAULT;
	return done > 0 ? done : -1;
}

ssize_t call_read(const struct call *call, uint64_t address, void *out, size_t size)
{
	return (expects_fuse ? copy_in_child : copy)(call, address, (struct iovec){ out, size },
						     false);
}

ssize_t call_write(const struct call *call, uint64_t address, const void *data, size_t size)
{
	return (expects_fuse ? copy_in_child : copy)(call, address,
						     (struct iovec){ (void *)data, size }, true);
}

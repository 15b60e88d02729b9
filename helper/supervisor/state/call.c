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

/* No signal ends a page fault's wait for a FUSE server, so a child waits in our place. */
static ssize_t copy_in_child(const struct call *call, uint64_t address, struct iovec local,
			     bool writing)
{
	static int late = -1; /* the socket to a child that had not answered in time */
	AUTO_CLOSE int socket = -1;
	ssize_t done;
	pid_t pid;

	/* Such children must not pile up. */
	if (late >= 0 && fd_wait(late, 0, 0) < 0)
		return -1;
	fd_close(&late);
	if ((pid = child_fork(&socket)) < 0)
		return -1;
	if (pid == 0)
		_exit(fd_close_others((const int[]){ socket, call->listener }, 2) < 0 ||
		      (done = copy(call, address, local, writing)) < 0 ||
		      write(socket, local.iov_base, (size_t)done) < 0);
	if (fd_wait(socket, POLLIN, clock_now() + COPY_TIME) < 0) {
		(void)kill(pid, SIGKILL);
		late = take_fd(&socket);
		return -1;
	}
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

/* Receiving and answering trapped system calls. */
#include "supervisor/state/call.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include "launch/filter/filter.h"
#include "lib/base/proc.h"
#include "lib/enter/enter.h"

/* Linux 6.6. */
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

/* libseccomp gives the i386 calls that ipc() also serves no number of their own. */
#define I386_IPC 117
#define I386_SHMGET 395

static struct known_call {
	const char *name;
	enum call_kind kind;
	int number[2]; /* native, compat */
} known[] = {
	{ "clone", CALL_FORK, { 0 } },
	{ "vfork", CALL_FORK, { 0 } },
	{ "fork", CALL_FORK, { 0 } },
	{ "rt_sigaction", CALL_SIGACTION, { 0 } },
	{ "mmap", CALL_MMAP, { 0 } },
	{ "mmap2", CALL_MMAP, { 0 } },
	{ "mremap", CALL_MREMAP, { 0 } },
	{ "shmget", CALL_SHMGET, { 0 } },
	{ "ptrace", CALL_PTRACE, { 0 } },
	{ "execve", CALL_EXEC, { 0 } },
	{ "sched_setaffinity", CALL_SETAFFINITY, { 0 } },
	{ "sched_getaffinity", CALL_GETAFFINITY, { 0 } },
	{ "sysinfo", CALL_SYSINFO, { 0 } },
	{ "open", CALL_OPEN, { 0 } },
	{ "openat", CALL_OPENAT, { 0 } },
	{ "openat2", CALL_OPENAT2, { 0 } },
};

void call_setup(void)
{
	uint32_t compat = filter_compat_arch();

	for (struct known_call *call = known; call < known + ARRAY_SIZE(known); call++) {
		call->number[0] = seccomp_syscall_resolve_name(call->name);
		call->number[1] =
			compat ? seccomp_syscall_resolve_name_arch(compat, call->name) : -1;
	}
}

void call_tune(int listener)
{
	/* Saves a trip through the scheduler. An older kernel refuses, and is only slower. */
	(void)ioctl(listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
}

static void identify(struct call *call, const struct seccomp_data *data)
{
	if (data->nr == ENTER_HELLO_CALL)
		call->kind = CALL_HELLO;
	if (data->arch == SCMP_ARCH_X86 && (data->nr == I386_IPC || data->nr == I386_SHMGET)) {
		call->kind = CALL_SHMGET;
		if (data->nr == I386_IPC)
			memmove(call->args, call->args + 1, 3 * sizeof(call->args[0]));
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(known) && call->kind == CALL_UNKNOWN; i++)
		if (known[i].number[call->compat] == data->nr)
			call->kind = known[i].kind;
}

bool call_receive(int listener, struct call *call)
{
	struct seccomp_notif notice = { 0 };

	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
		return false;
	*call = (struct call){ .listener = listener,
			       .id = notice.id,
			       .tid = (pid_t)notice.pid,
			       .compat = notice.data.arch == filter_compat_arch() };
	for (size_t i = 0; i < ARRAY_SIZE(call->args); i++)
		call->args[i] = call->compat ? (uint32_t)notice.data.args[i] : notice.data.args[i];
	identify(call, &notice.data);
	return true;
}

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
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process. */
	struct iovec remote = { (void *)(uintptr_t)address, local.iov_len };
	AUTO_CLOSE int memory = -1;
	ssize_t done;

	/* For its number to pass to another process now, it must be killed and reaped between two
	 * calls. */
	if (!call_is_waiting(call))
		return -1;
	done = writing ? process_vm_writev(call->tid, &local, 1, &remote, 1, 0)
		       : process_vm_readv(call->tid, &local, 1, &remote, 1, 0);
	if (done >= 0 || errno == EFAULT || errno == ESRCH)
		return done;
	/* Without CAP_SYS_PTRACE the supervisor has the user's file-system uid, which this accepts.
	 */
	memory = open(proc_path(call->tid, "mem").text, O_RDWR | O_CLOEXEC);
	if (memory < 0 || !call_is_waiting(call))
		return -1;
	return writing ? pwrite64(memory, local.iov_base, local.iov_len, (off64_t)address)
		       : pread64(memory, local.iov_base, local.iov_len, (off64_t)address);
}

ssize_t call_read(const struct call *call, uint64_t address, void *out, size_t size)
{
	return copy(call, address, (struct iovec){ out, size }, false);
}

ssize_t call_write(const struct call *call, uint64_t address, const void *data, size_t size)
{
	return copy(call, address, (struct iovec){ (void *)data, size }, true);
}

/* Completing a call that a hold cut short, by running it again for the part that is left. */
#include "supervisor/budget/transfer.h"

#ifdef __x86_64__

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "lib/base/proc.h"
#include "lib/base/text.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define SYSCALL_INSTRUCTION 0x050f
#define INSTRUCTION_SIZE 2
#define NO_CALL ((unsigned long long)-1)
/* The kernel's own results, which have it start a call again. */
#define ERESTARTSYS 512
#define ERESTARTNOHAND 514
/* The most that one call moves. */
#define LARGEST_TRANSFER (INT_MAX & ~4095)
/* /dev/zero, /dev/urandom and their like. */
#define MEMORY_DEVICES 1

struct transfer {
	struct user_regs_struct call; /* as the program made it */
	int64_t done;
};

static bool peek(pid_t tid, uint64_t address, void *out, size_t size)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process. */
	struct iovec local = { out, size }, remote = { (void *)address, size };

	return process_vm_readv(tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

/* A thread that has gone needs no registers, and waitid() reports it. */
static void set_registers(pid_t tid, const struct user_regs_struct *registers)
{
	(void)syscall(SYS_ptrace, PTRACE_SETREGS, tid, 0L, registers);
}

/* On any other socket, a short result is a whole message. */
static bool is_stream(pid_t tid, int their_fd)
{
	struct proc_status thread;
	AUTO_CLOSE int pidfd =
		proc_status(tid, &thread) ? (int)syscall(SYS_pidfd_open, thread.process, 0) : -1;
	AUTO_CLOSE int fd = pidfd < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, pidfd, their_fd, 0);
	socklen_t size = sizeof(int);
	int type;

	return fd >= 0 && getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) == 0 &&
	       type == SOCK_STREAM;
}

/* Other short results are true ones: the end of the input, or of the room in a file. */
static bool was_cut_short(pid_t tid, const struct user_regs_struct *call)
{
	long number = (long)call->orig_rax;
	bool reads = number == SYS_read || number == SYS_readv || number == SYS_pread64;
	struct statx file;
	char name[24];

	if (number == SYS_getrandom)
		return true;
	if (number == SYS_recvfrom)
		return (call->r10 & (MSG_WAITALL | MSG_PEEK | MSG_DONTWAIT)) == MSG_WAITALL &&
		       is_stream(tid, (int)call->rdi);
	text_format(name, sizeof(name), "fd/%d", (int)call->rdi);
	if (statx(AT_FDCWD, proc_path(tid, name).text, AT_STATX_DONT_SYNC, STATX_TYPE, &file) < 0)
		return false;
	if (reads)
		return S_ISCHR(file.stx_mode) && file.stx_rdev_major == MEMORY_DEVICES;
	return S_ISFIFO(file.stx_mode) || S_ISSOCK(file.stx_mode) || S_ISCHR(file.stx_mode);
}

/* The rest of the piece of a vector in which `done` falls. */
static bool aim_at_piece(pid_t tid, struct user_regs_struct *next, uint64_t vector, uint64_t count,
			 uint64_t done)
{
	static struct iovec pieces[IOV_MAX];

	if (count > IOV_MAX || !peek(tid, vector, pieces, count * sizeof(pieces[0])))
		return false;
	for (size_t i = 0; i < count; done -= pieces[i++].iov_len) {
		if (done >= pieces[i].iov_len)
			continue;
		next->rsi = (uint64_t)pieces[i].iov_base + done;
		next->rdx = pieces[i].iov_len - done;
		return true;
	}
	return false;
}

/* Makes *next the call for what is left. False if nothing is, or if this is no transfer. */
static bool plan_rest(pid_t tid, const struct transfer *transfer, struct user_regs_struct *next)
{
	const struct user_regs_struct *call = &transfer->call;
	uint64_t done = (uint64_t)transfer->done;
	struct msghdr message;

	*next = *call;
	next->rip -= INSTRUCTION_SIZE;
	next->rax = call->orig_rax;
	next->orig_rax = NO_CALL;
	if (done >= LARGEST_TRANSFER)
		return false;
	switch (call->orig_rax) {
	case SYS_read:
	case SYS_pread64:
	case SYS_write:
	case SYS_sendto:
	case SYS_recvfrom:
		next->rsi += done;
		next->rdx = MIN(call->rdx, LARGEST_TRANSFER) - done;
		return done < call->rdx;
	case SYS_getrandom:
		next->rdi += done;
		next->rsi = MIN(call->rsi, LARGEST_TRANSFER) - done;
		return done < call->rsi;
	case SYS_sendfile:
		next->r10 = MIN(call->r10, LARGEST_TRANSFER) - done;
		return done < call->r10;
	case SYS_readv:
	case SYS_writev:
		next->rax = call->orig_rax == SYS_readv ? SYS_read : SYS_write;
		return aim_at_piece(tid, next, call->rsi, call->rdx, done);
	case SYS_sendmsg:
		next->rax = SYS_sendto;
		next->r10 = call->rdx;
		next->r8 = next->r9 = 0;
		return peek(tid, call->rsi, &message, sizeof(message)) &&
		       aim_at_piece(tid, next, (uint64_t)message.msg_iov, message.msg_iovlen, done);
	default:
		return false;
	}
}

/* The waits that the kernel does not start again by itself after a stop. */
static bool can_start_again(const struct user_regs_struct *call)
{
	static const long waits[] = {
		SYS_epoll_wait, SYS_epoll_pwait,  SYS_epoll_pwait2,    SYS_semop,
		SYS_semtimedop, SYS_io_getevents, SYS_rt_sigtimedwait, SYS_accept,
		SYS_accept4,	SYS_read,	  SYS_readv,	       SYS_recvfrom,
		SYS_recvmsg,	SYS_write,	  SYS_writev,	       SYS_sendto,
		SYS_sendmsg,
	};

	for (size_t i = 0; i < ARRAY_SIZE(waits); i++)
		if ((long)call->orig_rax == waits[i])
			return true;
	return false;
}

/* The numbers of a 32-bit call mean something else. */
static bool is_native(pid_t tid, const struct user_regs_struct *call)
{
	uint16_t instruction;

	return peek(tid, call->rip - INSTRUCTION_SIZE, &instruction, sizeof(instruction)) &&
	       instruction == SYSCALL_INSTRUCTION && call->cs == 0x33;
}

static struct transfer *begin(pid_t tid, struct user_regs_struct *call)
{
	struct transfer found = { *call, (int64_t)call->rax }, *transfer;
	struct user_regs_struct next;

	if (call->orig_rax == NO_CALL)
		return NULL;
	if (found.done == -EINTR && can_start_again(call) && is_native(tid, call)) {
		/* This still becomes EINTR if a handler runs. */
		call->rax = (unsigned long long)-ERESTARTNOHAND;
		set_registers(tid, call);
	}
	if (found.done <= 0 || !plan_rest(tid, &found, &next) || !is_native(tid, call) ||
	    !was_cut_short(tid, call) || !(transfer = malloc(sizeof(*transfer))))
		return NULL;
	*transfer = found;
	set_registers(tid, &next);
	return transfer;
}

void transfer_end(pid_t tid, struct transfer *transfer)
{
	if (!transfer)
		return;
	transfer->call.rax = (unsigned long long)transfer->done;
	transfer->call.orig_rax = NO_CALL;
	set_registers(tid, &transfer->call);
	free(transfer);
}

/* A handler or job control would have cut the call short without us. */
static bool is_real_interruption(pid_t tid, int status)
{
	struct proc_status thread;

	if (status >> 8)
		return (status & 0xff) != SIGTRAP;
	return status != SYSCALL_STOP &&
	       (!proc_status(tid, &thread) || (thread.caught_signals & SIGNAL_BIT(status)));
}

static bool is_leaving_call(pid_t tid)
{
	struct __ptrace_syscall_info info = { 0 };

	return syscall(SYS_ptrace, PTRACE_GET_SYSCALL_INFO, tid, sizeof(info), &info) > 0 &&
	       info.op == PTRACE_SYSCALL_INFO_EXIT;
}

struct transfer *transfer_follow(pid_t tid, int status, struct transfer *transfer)
{
	struct user_regs_struct now, next;
	int64_t result;

	/* After an exec() by another thread, this is no longer the one that made the call. */
	if (syscall(SYS_ptrace, PTRACE_GETREGS, tid, 0L, &now) < 0 ||
	    (transfer && now.rsp != transfer->call.rsp)) {
		free(transfer);
		return NULL;
	}
	if (is_real_interruption(tid, status)) {
		transfer_end(tid, transfer);
		return NULL;
	}
	if (!transfer)
		return status == SYSCALL_STOP ? NULL : begin(tid, &now);
	if (status != SYSCALL_STOP || !is_leaving_call(tid))
		return transfer;
	result = (int64_t)now.rax;
	transfer->done += MAX(result, 0);
	if ((result > 0 || result == -EINTR || result <= -ERESTARTSYS) &&
	    plan_rest(tid, transfer, &next)) {
		set_registers(tid, &next);
		return transfer;
	}
	transfer_end(tid, transfer);
	return NULL;
}

#else

/* Elsewhere the result has overwritten the call's first argument by the time of the stop. */
struct transfer *transfer_follow(pid_t tid, int status, struct transfer *transfer)
{
	(void)tid;
	(void)status;
	return transfer;
}

void transfer_end(pid_t tid, struct transfer *transfer)
{
	(void)tid;
	free(transfer);
}

#endif

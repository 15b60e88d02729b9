/*
 * Completing a call that a hold cut short, by running it again for the part that is left.
 *
 * The table has the calls that reach a test of signal_pending() after they have done something.
 * In Linux 6.1 those tests are in fs/{aio,pipe,readdir,splice}.c, mm/shmem.c,
 * drivers/char/{mem,random}.c, drivers/tty/{n_tty,tty_io}.c, net/core/{datagram,sock,stream}.c,
 * net/ipv4/tcp.c and net/unix/af_unix.c, and net/socket.c loops over the last five. There is none
 * in fs/read_write.c, mm/filemap.c or mm/process_vm_access.c. Those of ipc/, tee() and vmsplice()
 * come before the work.
 */
#include "supervisor/budget/tracer.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <linux/major.h>
#include <linux/net.h>
#include <poll.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <termios.h>

#include "lib/base/path.h"
#include "lib/base/proc.h"

#define COMPAT_CLOSE 6
#define I386_SOCKETCALL 102
/* The most that one call moves. */
#define LARGEST_TRANSFER ((uint64_t)(INT_MAX & -getpagesize()))
/* A thread's own filter can fail a call for ever, and the throttle is not to wait for that. */
#define MAX_TRIES 8

/* A struct mmsghdr, word by word. A struct msghdr lacks the last. */
enum {
	HEADER_VECTOR = 2,
	HEADER_PIECES,
	HEADER_CONTROL,
	HEADER_CONTROL_SIZE,
	HEADER_FLAGS,
	HEADER_LENGTH,
	HEADER_WORDS
};

enum layout {
	BUFFER,	  /* a descriptor, an address and a size */
	VECTOR,	  /* a descriptor, pieces and their number */
	MESSAGE,  /* a socket and a header */
	MESSAGES, /* a socket, headers and their number */
	ENTRIES,  /* as BUFFER, of a folder */
	RANDOM,
	EVENTS,
	SENDFILE,
	SPLICE,
	WHOLE, /* it undoes its work when it is interrupted */
};

static const struct kind {
	int native, compat, socketcall;
	enum layout layout;
	bool sends, has_offset;
	int flags; /* which argument has a socket's flags, or 0 */
} kinds[] = {
	/* These four come first: they move the rest of each piece. */
	{ SYS_read, 3, 0, BUFFER, false, false, 0 },
	{ SYS_write, 4, 0, BUFFER, true, false, 0 },
	{ SYS_recvfrom, I386_OR_ARM(371, 292), SYS_RECVFROM, BUFFER, false, false, 3 },
	{ SYS_sendto, I386_OR_ARM(369, 290), SYS_SENDTO, BUFFER, true, false, 3 },
	{ -1, I386_OR_ARM(-1, 291), SYS_RECV, BUFFER, false, false, 3 },
	{ -1, I386_OR_ARM(-1, 289), SYS_SEND, BUFFER, true, false, 3 },
	{ SYS_pread64, 180, 0, BUFFER, false, true, 0 },
	{ SYS_pwrite64, 181, 0, BUFFER, true, true, 0 },
	{ SYS_readv, 145, 0, VECTOR, false, false, 0 },
	{ SYS_writev, 146, 0, VECTOR, true, false, 0 },
	{ SYS_preadv, I386_OR_ARM(333, 361), 0, VECTOR, false, true, 0 },
	{ SYS_pwritev, I386_OR_ARM(334, 362), 0, VECTOR, true, true, 0 },
	{ SYS_preadv2, I386_OR_ARM(378, 392), 0, VECTOR, false, true, 0 },
	{ SYS_pwritev2, I386_OR_ARM(379, 393), 0, VECTOR, true, true, 0 },
	{ SYS_recvmsg, I386_OR_ARM(372, 297), SYS_RECVMSG, MESSAGE, false, false, 2 },
	{ SYS_sendmsg, I386_OR_ARM(370, 296), SYS_SENDMSG, MESSAGE, true, false, 2 },
	{ SYS_recvmmsg, I386_OR_ARM(337, 365), SYS_RECVMMSG, MESSAGES, false, false, 3 },
	{ -1, 417, 0, MESSAGES, false, false, 3 }, /* recvmmsg_time64 */
	{ SYS_sendmmsg, I386_OR_ARM(345, 374), SYS_SENDMMSG, MESSAGES, true, false, 3 },
	{ SCMP_SYS(getdents), 141, 0, ENTRIES, false, false, 0 },
	{ SYS_getdents64, I386_OR_ARM(220, 217), 0, ENTRIES, false, false, 0 },
	{ SYS_getrandom, I386_OR_ARM(355, 384), 0, RANDOM, false, false, 0 },
	{ SYS_io_getevents, I386_OR_ARM(247, 245), 0, EVENTS, false, false, 0 },
	{ SYS_io_pgetevents, I386_OR_ARM(385, 399), 0, EVENTS, false, false, 0 },
	{ -1, 416, 0, EVENTS, false, false, 0 }, /* io_pgetevents_time64 */
	{ SYS_sendfile, 187, 0, SENDFILE, false, false, 0 },
	{ -1, 239, 0, SENDFILE, false, false, 0 }, /* sendfile64 */
	{ SYS_splice, I386_OR_ARM(313, 340), 0, SPLICE, false, false, 0 },
	{ SYS_copy_file_range, I386_OR_ARM(377, 391), 0, SPLICE, false, false, 0 },
	{ SYS_fallocate, I386_OR_ARM(324, 352), 0, WHOLE, false, false, 0 },
};

struct request {
	const struct kind *kind;
	uint64_t args[CALL_ARGUMENTS];
};

struct transfer {
	struct registers registers; /* as the program's call left them */
	struct request call, next;
	bool again; /* it has nothing to keep, and only starts anew */
	uint64_t done;
	/* Where the length of an unfinished message is kept, and that length. */
	uint64_t length_at;
	uint32_t length;
	int tries; /* of a WHOLE call */
	bool peeks;
	uint64_t peeked;
};

static size_t word_size(const struct transfer *transfer)
{
	return transfer->registers.compat ? sizeof(uint32_t) : sizeof(uint64_t);
}

static bool read_words(const struct transfer *transfer, uint64_t address, uint64_t *out,
		       size_t count)
{
	if (!registers_copy(&transfer->registers, address, out, count * word_size(transfer), false))
		return false;
	for (size_t i = count; transfer->registers.compat && i-- > 0;)
		out[i] = (uint32_t)(out[i / 2] >> i % 2 * 32);
	return true;
}

/* The file's type, or 0. Its server is not asked, since that may be held too. */
static mode_t type_of(const struct transfer *transfer, uint64_t fd, unsigned int *driver)
{
	struct stat file;

	if (path_status(AT_FDCWD, proc_fd_path(transfer->registers.tid, (int)fd).text, &file) < 0)
		return 0;
	if (driver && S_ISCHR(file.st_mode))
		*driver = major(file.st_rdev);
	return file.st_mode & S_IFMT;
}

/* Not for a regular file: closing one can wait for its server. */
static int borrow(const struct transfer *transfer, uint64_t fd)
{
	struct proc_status thread;
	AUTO_CLOSE int pidfd = proc_status(transfer->registers.tid, &thread)
				       ? (int)syscall(SYS_pidfd_open, thread.process, 0)
				       : -1;

	return pidfd < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, pidfd, (int)fd, 0);
}

static int socket_option(const struct transfer *transfer, int option)
{
	AUTO_CLOSE int fd = borrow(transfer, transfer->call.args[0]);
	socklen_t size = sizeof(int);
	int value;

	return fd >= 0 && getsockopt(fd, SOL_SOCKET, option, &value, &size) == 0 ? value : -1;
}

/* A copy inside the kernel ends by itself where a pipe is full or empty, or its input waits. */
static bool can_copy_on(const struct transfer *transfer, uint64_t their_fd, short events)
{
	mode_t type = type_of(transfer, their_fd, NULL);
	bool ends = S_ISFIFO(type) || (events == POLLIN && !S_ISREG(type) && !S_ISBLK(type));
	AUTO_CLOSE int fd = ends ? borrow(transfer, their_fd) : -1;
	struct pollfd file = { .fd = fd, .events = events };

	return !ends || (poll(&file, 1, 0) > 0 && file.revents & events);
}

static uint64_t socket_flags(const struct request *call)
{
	return call->kind->flags ? call->args[call->kind->flags] : 0;
}

static uint64_t least_from_terminal(const struct transfer *transfer)
{
	AUTO_CLOSE int fd = borrow(transfer, transfer->call.args[0]);
	struct termios mode;

	if (tcgetattr(fd, &mode) < 0 || mode.c_lflag & ICANON || mode.c_cc[VTIME])
		return 0;
	return mode.c_cc[VMIN];
}

/* How many bytes the call waits for, if it has room. A short read is most often a true one. */
static uint64_t least_moved(const struct transfer *transfer)
{
	const struct request *call = &transfer->call;
	const struct kind *kind = call->kind;
	unsigned int driver = 0;
	mode_t type = type_of(transfer, call->args[0], &driver);
	int least;

	if ((kind->native == SYS_pwritev2 || kind->native == SYS_preadv2) &&
	    call->args[5] & RWF_NOWAIT)
		return 0;
	if (driver == MEM_MAJOR)
		return LARGEST_TRANSFER;
	/* The rest is moved without an offset. pwritev2() takes -1 for none. */
	if (kind->has_offset && (kind->layout == BUFFER || (int)call->args[3] != -1))
		return 0;
	if (kind->sends)
		return S_ISFIFO(type) || S_ISSOCK(type) || S_ISCHR(type) ? LARGEST_TRANSFER : 0;
	if (driver == UNIX98_PTY_SLAVE_MAJOR || driver == TTY_MAJOR)
		return least_from_terminal(transfer);
	if (!S_ISSOCK(type) || socket_flags(call) & (MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE) ||
	    socket_option(transfer, SO_TYPE) != SOCK_STREAM)
		return 0;
	if (socket_flags(call) & MSG_WAITALL)
		return LARGEST_TRANSFER;
	least = socket_option(transfer, SO_RCVLOWAT);
	return least < 0 ? 0 : (uint64_t)least;
}

static bool plan_piece(const struct transfer *transfer, const uint64_t *pieces, size_t count,
		       uint64_t done, struct request *next)
{
	const struct request *call = &transfer->call;
	uint64_t inside = done, least;

	for (size_t i = 0; i < count; inside -= pieces[2 * i++ + 1]) {
		if (inside >= pieces[2 * i + 1])
			continue;
		least = least_moved(transfer);
		*next = (struct request){ &kinds[2 * !!call->kind->flags + call->kind->sends],
					  { call->args[0], pieces[2 * i] + inside,
					    MIN(pieces[2 * i + 1] - inside, least - done),
					    socket_flags(call) & ~(uint64_t)MSG_WAITFORONE } };
		return done < least;
	}
	return false;
}

static bool plan_vector(const struct transfer *transfer, uint64_t vector, uint64_t count,
			uint64_t done, struct request *next)
{
	static uint64_t pieces[2 * IOV_MAX];

	return count <= IOV_MAX && read_words(transfer, vector, pieces, 2 * count) &&
	       plan_piece(transfer, pieces, count, done, next);
}

static bool has_no_descriptors(const struct transfer *transfer)
{
	char text[256];

	return proc_fd_info(transfer->registers.tid, (int)transfer->call.args[0], text,
			    sizeof(text)) &&
	       strstr(text, "scm_fds: 0\n");
}

/*
 * recvfrom() would drop descriptors, and recvmsg() cannot be repeated, since it has overwritten the
 * size of its room for them. So the thread peeks first, and takes only what has come without any.
 */
static bool plan_message(struct transfer *transfer, const uint64_t *header, uint64_t done,
			 struct request *next)
{
	if (!plan_vector(transfer, header[HEADER_VECTOR], header[HEADER_PIECES], done, next))
		return false;
	if (next->kind->sends || !header[HEADER_CONTROL] ||
	    socket_option(transfer, SO_DOMAIN) != AF_UNIX)
		return true;
	/* These have ended by themselves. */
	if (header[HEADER_CONTROL_SIZE] || header[HEADER_FLAGS] & MSG_CTRUNC ||
	    next->args[3] & MSG_PEEK)
		return false;
	transfer->peeks = !transfer->peeked;
	if (transfer->peeks)
		next->args[3] = MSG_PEEK;
	else
		next->args[2] = transfer->peeked;
	return transfer->peeks || has_no_descriptors(transfer);
}

/* The last message that was counted may itself be short. */
static bool plan_messages(struct transfer *transfer, struct request *next)
{
	const struct request *call = &transfer->call;
	size_t size = HEADER_WORDS * word_size(transfer);
	uint64_t last = call->args[1] + (transfer->done - 1) * size,
		 count = (uint32_t)call->args[2];
	uint64_t header[HEADER_WORDS], time_left[2] = { 0 };

	if (!read_words(transfer, last, header, HEADER_WORDS))
		return false;
	transfer->length_at = last + HEADER_LENGTH * word_size(transfer);
	transfer->length = (uint32_t)header[HEADER_LENGTH];
	if (plan_message(transfer, header, transfer->length, next))
		return true;
	transfer->length_at = 0;
	count = call->kind->sends ? MIN(count, IOV_MAX) : count;
	*next = *call;
	next->args[1] = last + size;
	next->args[2] = count - transfer->done;
	if (call->kind->sends || transfer->done >= count)
		return transfer->done < count;
	if (socket_flags(call) & (MSG_WAITFORONE | MSG_DONTWAIT))
		return false;
	return !call->args[4] ||
	       (registers_copy(&transfer->registers, call->args[4], time_left,
			       call->kind->native < 0 ? sizeof(time_left) : 2 * word_size(transfer),
			       false) &&
		(time_left[0] || time_left[1]));
}

/* Takes what is done from a size. False if nothing is left. */
static bool shorten(uint64_t *size, uint64_t done)
{
	*size = MIN(*size, LARGEST_TRANSFER);
	*size -= MIN(*size, done);
	return *size > 0;
}

/* Makes *next the call for what is left. False if the program's call would have ended here. */
static bool plan_rest(struct transfer *transfer, struct request *next)
{
	const uint64_t *args = transfer->call.args;
	uint64_t header[HEADER_WORDS], done = transfer->done;

	*next = transfer->call;
	switch (next->kind->layout) {
	case BUFFER:
		return plan_piece(transfer, args + 1, 1, done, next);
	case VECTOR:
		return plan_vector(transfer, args[1], args[2], done, next);
	case MESSAGE:
		return read_words(transfer, args[1], header, HEADER_LENGTH) &&
		       plan_message(transfer, header, done, next);
	case MESSAGES:
		return plan_messages(transfer, next);
	case ENTRIES:
		next->args[1] += done;
		next->args[2] = (uint32_t)args[2];
		return shorten(&next->args[2], done);
	case RANDOM:
		next->args[0] += done;
		return shorten(&next->args[1], done);
	case EVENTS:
		next->args[3] += done * sizeof(struct io_event);
		return shorten(&next->args[1], done) && shorten(&next->args[2], done);
	case SENDFILE:
		return shorten(&next->args[3], done) && can_copy_on(transfer, args[1], POLLIN) &&
		       can_copy_on(transfer, args[0], POLLOUT);
	case SPLICE:
		return shorten(&next->args[4], done) && can_copy_on(transfer, args[0], POLLIN) &&
		       can_copy_on(transfer, args[2], POLLOUT);
	case WHOLE:
		return (int64_t)done == -EINTR && transfer->tries++ < MAX_TRIES;
	}
	return false;
}

/* False if the call is not in the table. */
static bool identify(struct transfer *transfer)
{
	struct request *call = &transfer->call;
	int number = transfer->registers.number;
	bool in_memory = transfer->registers.compat && number == I386_SOCKETCALL;

	memcpy(call->args, transfer->registers.args, sizeof(call->args));
	for (call->kind = kinds; call->kind < kinds + ARRAY_SIZE(kinds); call->kind++) {
		const struct kind *kind = call->kind;

		if (in_memory && kind->socketcall && call->args[0] == (uint64_t)kind->socketcall)
			return read_words(transfer, call->args[1], call->args,
					  (size_t)kind->flags + 1 +
						  (kind->socketcall == SYS_RECVMMSG));
		if (number == (transfer->registers.compat ? kind->compat : kind->native))
			return true;
	}
	return false;
}

/* The thread enters its call again, which enter_call() turns into the next step. */
static struct transfer *go_on(struct transfer *transfer)
{
	if (transfer->again && !transfer->registers.unsure) {
		registers_resume(transfer->registers);
		free(transfer);
		return NULL;
	}
	registers_rewind(transfer->registers);
	return transfer;
}

static void enter_call(const struct transfer *transfer)
{
	const struct request *next = &transfer->next;

	if (transfer->registers.unsure)
		registers_ask(&transfer->registers);
	else
		registers_set_call(transfer->registers,
				   transfer->registers.compat ? next->kind->compat
							      : next->kind->native,
				   next->args);
}

static struct transfer *begin(pid_t tid)
{
	struct transfer found = { 0 }, *transfer;
	const struct registers *left = &found.registers;

	if (!registers_read(tid, &found.registers))
		return NULL;
	found.done = (uint64_t)left->result;
	if (!identify(&found) || (left->result <= 0 && found.call.kind->layout != WHOLE)) {
		/* A call that fails so has done nothing, except close(). */
		if (left->result != -EINTR ||
		    left->number == (left->compat ? COMPAT_CLOSE : SYS_close))
			return NULL;
		found.again = true;
	} else {
		if (!plan_rest(&found, &found.next))
			return NULL;
		found.again = !found.call.kind->sends && socket_flags(&found.call) & MSG_PEEK;
	}
	transfer = malloc(sizeof(*transfer));
	if (!transfer)
		return NULL;
	*transfer = found;
	return go_on(transfer);
}

bool transfer_needs_quiet(const struct transfer *transfer)
{
	return transfer && !transfer->again && transfer->call.kind->layout == WHOLE;
}

/* False if the part that was tried has ended the call. */
static bool add_result(struct transfer *transfer, int64_t result)
{
	if (transfer_needs_quiet(transfer)) {
		transfer->done = (uint64_t)(result <= -ERESTARTSYS ? -EINTR : result);
		return true;
	}
	if (result <= 0)
		return result == -EINTR || result <= -ERESTARTSYS;
	transfer->peeked = transfer->peeks ? (uint64_t)result : 0;
	if (transfer->peeks) {
		transfer->peeks = false;
		return true;
	}
	if (!transfer->length_at) {
		transfer->done += (uint64_t)result;
		return true;
	}
	transfer->length += (uint32_t)result;
	return registers_copy(&transfer->registers, transfer->length_at, &transfer->length,
			      sizeof(transfer->length), true);
}

/* False if the program's call has ended. */
static bool leave_call(struct transfer *transfer, int64_t result)
{
	if (!transfer->registers.unsure)
		return add_result(transfer, result) && plan_rest(transfer, &transfer->next);
	transfer->registers.unsure = false;
	return result == 0 && registers_confirm(&transfer->registers);
}

void transfer_end(struct transfer *transfer)
{
	if (transfer)
		registers_return(transfer->registers, transfer->done);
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

struct transfer *transfer_follow(pid_t tid, int status, struct transfer *transfer)
{
	struct __ptrace_syscall_info now = { 0 };

	/* After an exec() by another thread, this is no longer the one that made the call. */
	if (transfer && (syscall(SYS_ptrace, PTRACE_GET_SYSCALL_INFO, tid, sizeof(now), &now) < 0 ||
			 now.stack_pointer != transfer->registers.stack)) {
		free(transfer);
		return NULL;
	}
	if (is_real_interruption(tid, status)) {
		transfer_end(transfer);
		return NULL;
	}
	if (!transfer)
		return status == SYSCALL_STOP ? NULL : begin(tid);
	if (now.op == PTRACE_SYSCALL_INFO_ENTRY)
		enter_call(transfer);
	if (now.op != PTRACE_SYSCALL_INFO_EXIT)
		return transfer;
	if (leave_call(transfer, now.exit.rval))
		return go_on(transfer);
	transfer_end(transfer);
	return NULL;
}

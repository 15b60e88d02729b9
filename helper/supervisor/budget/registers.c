/* Reading and changing a traced thread's system call, on x86-64 and on arm64. */
#include "supervisor/budget/registers.h"

#include <elf.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "lib/base/proc.h"

#define NO_CALL (-1)
#define ERESTARTNOHAND 514
/* Go keeps a word just below its stack pointer. */
#define ANSWER_DEPTH 48
/* A signal frame takes 5K, and more with wide vector registers. */
#define FRAME_REACH (32 * KIB)
/* In a frame of arm64 or ARM, the registers up to pc stand as they do for ptrace(). */
#define FRAME_REGISTERS(compat) ((compat) ? 16 * sizeof(uint32_t) : 33 * sizeof(uint64_t))
#define COMPAT_SIGALTSTACK 186
#define SMALLEST_PAGE 4096
#define IS_ARM(registers) I386_OR_ARM(false, (registers)->compat)

static uint64_t get(const struct registers *registers, int place)
{
	return IS_ARM(registers) ? registers->arm[place] : registers->all[place];
}

#ifdef __x86_64__
#include <sys/reg.h>

#define RESULT RAX
#define COUNTER(registers) RIP
#define INSTRUCTION_SIZE(registers) 2

static const int places[2][CALL_ARGUMENTS] = { { RDI, RSI, RDX, R10, R8, R9 },
					       { RBX, RCX, RDX, RSI, RDI, RBP } };

void registers_set_number(pid_t tid, int number)
{
	(void)syscall(SYS_ptrace, PTRACE_POKEUSER, tid, ORIG_RAX * sizeof(long), (long)number);
}

static void store(struct registers *registers, int number)
{
	registers->all[ORIG_RAX] = (uint64_t)number;
	(void)syscall(SYS_ptrace, PTRACE_SETREGS, registers->tid, 0L, registers->all);
}

static bool load(struct registers *out)
{
	if (syscall(SYS_ptrace, PTRACE_GETREGS, out->tid, 0L, out->all) < 0)
		return false;
	out->number = (int)out->all[ORIG_RAX];
	out->result = out->compat ? (int32_t)out->all[RAX] : (int64_t)out->all[RAX];
	for (size_t i = 0; i < CALL_ARGUMENTS; i++)
		out->args[i] =
			out->all[places[out->compat][i]] & (out->compat ? UINT32_MAX : UINT64_MAX);
	return true;
}

void registers_restart(struct registers registers)
{
	registers.all[RESULT] = (uint64_t)-ERESTARTNOINTR;
	store(&registers, registers.number);
}

void registers_resume(struct registers registers)
{
	registers.all[RESULT] = (uint64_t)-ERESTARTNOHAND;
	store(&registers, registers.number);
}
#else
/* These are arm64's. On any other architecture no call is found, and none is changed. */
#define RESULT 0
#define IS_THUMB(registers) (IS_ARM(registers) && (registers)->arm[16] & 0x20)
#define NUMBER(registers) (IS_ARM(registers) ? 7 : 8)
#define COUNTER(registers) (IS_ARM(registers) ? 15 : 32)
#define INSTRUCTION_SIZE(registers) (IS_THUMB(registers) ? 2 : 4)
#define SVC(registers) (IS_THUMB(registers) ? 0xdf00 : IS_ARM(registers) ? 0xef000000 : 0xd4000001)
/* The CPU ignores the top byte of an address. */
#define ADDRESS_TAG (1ULL << 56)

static const int places[2][CALL_ARGUMENTS] = { { 0, 1, 2, 3, 4, 5 }, { 0, 1, 2, 3, 4, 5 } };

static bool access_set(int request, pid_t tid, long set, void *data, size_t size)
{
	return syscall(SYS_ptrace, request, tid, set, &(struct iovec){ data, size }) == 0;
}

void registers_set_number(pid_t tid, int number)
{
	(void)access_set(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &number, sizeof(number));
}

static void store(struct registers *registers, int number)
{
	registers_set_number(registers->tid, number);
	(void)access_set(PTRACE_SETREGSET, registers->tid, NT_PRSTATUS, registers->all,
			 sizeof(registers->all));
}

/* The result has overwritten it. The kernel shows its copy if the stop seems to be seccomp's. */
static bool load_first_argument(struct registers *out)
{
	siginfo_t real,
		seeming = { .si_signo = SIGTRAP, .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8 };
	struct __ptrace_syscall_info info = { 0 };

	if (syscall(SYS_ptrace, PTRACE_GETSIGINFO, out->tid, 0L, &real) < 0 ||
	    syscall(SYS_ptrace, PTRACE_SETSIGINFO, out->tid, 0L, &seeming) < 0)
		return false;
	(void)syscall(SYS_ptrace, PTRACE_GET_SYSCALL_INFO, out->tid, sizeof(info), &info);
	out->args[0] = info.seccomp.args[0];
	return syscall(SYS_ptrace, PTRACE_SETSIGINFO, out->tid, 0L, &real) == 0 &&
	       info.op == PTRACE_SYSCALL_INFO_SECCOMP;
}

static bool is_svc(const struct registers *registers, uint64_t code)
{
	return (IS_THUMB(registers) ? (uint16_t)code : (uint32_t)code) == SVC(registers);
}

/* Before such a stop the kernel forgets the call, and rewinds one that may start again. */
static bool load(struct registers *out)
{
	uint64_t code;
	bool rewound;

	if (!access_set(PTRACE_GETREGSET, out->tid, NT_ARM_SYSTEM_CALL, &out->number,
			sizeof(out->number)) ||
	    out->number != NO_CALL ||
	    !access_set(PTRACE_GETREGSET, out->tid, NT_PRSTATUS, out->all, sizeof(out->all)) ||
	    syscall(SYS_ptrace, PTRACE_PEEKTEXT, out->tid,
		    get(out, COUNTER(out)) - INSTRUCTION_SIZE(out), &code) < 0)
		return false;
	rewound = is_svc(out, code >> 8 * INSTRUCTION_SIZE(out));
	out->unsure = true;
	out->number = (int)get(out, NUMBER(out));
	out->result = IS_ARM(out) ? (int32_t)out->arm[RESULT] : (int64_t)out->all[RESULT];
	if (rewound)
		out->result = -ERESTARTSYS;
	for (int i = 0; i < CALL_ARGUMENTS; i++)
		out->args[i] = get(out, i);
	return rewound || (is_svc(out, code) && load_first_argument(out));
}

/* The kernel takes the restart back before a handler, unless a debugger has changed the address. */
void registers_restart(struct registers registers)
{
	registers.all[COUNTER(&registers)] |= ADDRESS_TAG;
	store(&registers, NO_CALL);
}

/* A signal that was pending has come while we asked. */
void registers_resume(struct registers registers)
{
	registers_rewind(registers);
}
#endif

bool registers_read(pid_t tid, struct registers *out)
{
	struct __ptrace_syscall_info info = { 0 };

	if (syscall(SYS_ptrace, PTRACE_GET_SYSCALL_INFO, tid, sizeof(info), &info) < 0)
		return false;
	*out = (struct registers){ .tid = tid,
				   .compat = info.arch != seccomp_arch_native(),
				   .stack = info.stack_pointer };
	return load(out) && out->number >= 0;
}

static void put(struct registers *registers, int place, uint64_t value)
{
	if (IS_ARM(registers))
		registers->arm[place] = (uint32_t)value;
	else
		registers->all[place] = value;
}

void registers_rewind(struct registers registers)
{
	/* The result has taken the place of the number, or of the first argument. */
	put(&registers, RESULT, (uint64_t)registers.number);
	put(&registers, places[registers.compat][0], registers.args[0]);
	put(&registers, COUNTER(&registers),
	    get(&registers, COUNTER(&registers)) - INSTRUCTION_SIZE(&registers));
	store(&registers, NO_CALL);
}

void registers_return(struct registers registers, uint64_t result)
{
	/* For the next stop: some arm64 kernels have taken our first argument for their copy. */
	registers_set_call(registers, registers.number, registers.args);
	put(&registers, RESULT, result);
	store(&registers, NO_CALL);
}

void registers_set_call(struct registers registers, int number, const uint64_t *args)
{
	for (size_t i = 0; i < CALL_ARGUMENTS; i++)
		put(&registers, places[registers.compat][i], args[i]);
	store(&registers, number);
}

void registers_ask(const struct registers *registers)
{
	const uint64_t args[CALL_ARGUMENTS] = { 0, registers->stack - ANSWER_DEPTH };

	registers_set_call(*registers, registers->compat ? COMPAT_SIGALTSTACK : SYS_sigaltstack,
			   args);
}

bool registers_copy(const struct registers *registers, uint64_t address, void *data, size_t size,
		    bool writes)
{
	return proc_copy(registers->tid, address, (struct iovec){ data, size }, writes) ==
	       (ssize_t)size;
}

static bool has_frame_below(const struct registers *registers, uint64_t top)
{
	static char memory[FRAME_REACH];
	size_t size = 0, part = (top - 1) % SMALLEST_PAGE + 1;

	for (; size + part <= sizeof(memory); size += part, part = SMALLEST_PAGE)
		if (!registers_copy(registers, top - size - part,
				    memory + sizeof(memory) - size - part, part, false))
			break;
	return memmem(memory + sizeof(memory) - size, size, registers->all,
		      FRAME_REGISTERS(registers->compat));
}

/*
 * On arm64, a thread that returns from a handler to the end of a call looks as if it had just made
 * that call, with a wrong first argument. Only the frame gives it away, on one of its two stacks.
 */
bool registers_confirm(const struct registers *registers)
{
	/* It takes a stack_t, whose address and size are its first and third words. */
	struct registers other = { .compat = registers->compat };

	return registers_copy(registers, registers->stack - ANSWER_DEPTH, other.all,
			      sizeof(stack_t), false) &&
	       !has_frame_below(registers, registers->stack) &&
	       !has_frame_below(registers, get(&other, 0) + get(&other, 2));
}

/* Making a traced thread's brk() fail, by turning it into brk(0), which only asks. */
#include "supervisor/spoil.h"

#include <elf.h>
#include <seccomp.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

bool spoil_is_possible(void)
{
#if defined(__x86_64__) || defined(__aarch64__)
	return true;
#else
	return false;
#endif
}

/* If this fails the brk() goes ahead, and the meter catches the memory when it is touched. */
static void clear_first_argument(pid_t tid, bool compat)
{
#if defined(__x86_64__)
	size_t offset = compat ? offsetof(struct user, regs.rbx) : offsetof(struct user, regs.rdi);

	(void)syscall(SYS_ptrace, PTRACE_POKEUSER, tid, offset, 0L);
#elif defined(__aarch64__)
	uint64_t zero = 0;
	struct iovec first = { &zero, compat ? sizeof(uint32_t) : sizeof(zero) };

	(void)syscall(SYS_ptrace, PTRACE_SETREGSET, tid, NT_PRSTATUS, &first);
#else
	(void)tid;
	(void)compat;
#endif
}

static bool is_call(const struct __ptrace_syscall_info *info, const char *name)
{
	return (int)info->entry.nr == seccomp_syscall_resolve_name_arch(info->arch, name);
}

bool spoil_step(pid_t tid)
{
	struct __ptrace_syscall_info info = { 0 };

	if (syscall(SYS_ptrace, PTRACE_GET_SYSCALL_INFO, tid, sizeof(info), &info) < 0)
		return false;
	/* Before Linux 5.19, attaching makes the thread start its mmap() again. */
	if (info.op != PTRACE_SYSCALL_INFO_ENTRY || is_call(&info, "mmap") ||
	    is_call(&info, "mmap2"))
		return true;
	if (!is_call(&info, "brk"))
		return false;
	if (info.entry.args[0] == 0)
		return true;
	clear_first_argument(tid, info.arch != seccomp_arch_native());
	return false;
}

/*
 * Making a traced thread's brk() fail, by running sched_yield() in its place. That returns 0, which
 * libc takes for a refusal. The arguments are left alone: libc reads them again afterwards.
 */
#include "supervisor/budget/tracer.h"

#include <seccomp.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

static bool is_call(const struct __ptrace_syscall_info *info, const char *name)
{
	return (int)info->entry.nr == seccomp_syscall_resolve_name_arch(info->arch, name);
}

bool brk_refusal_step(pid_t tid)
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
	/* brk(0) only asks where the break is. */
	if (info.entry.args[0] == 0)
		return true;
	/* If this fails the brk() goes ahead, and the meter catches the memory when it is touched.
	 */
	registers_set_number(tid, seccomp_syscall_resolve_name_arch(info.arch, "sched_yield"));
	return false;
}

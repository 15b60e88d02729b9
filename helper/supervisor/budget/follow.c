/*
 * Every thread of a reported run is traced, though not its system calls. The kernel then stops it
 * at each signal, even an ignored one, and at its exit, while it still has its memory.
 */
#include "supervisor/budget/follow.h"

#include <fcntl.h>
#include <seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#include "lib/base/path.h"
#include "supervisor/budget/backend.h"
#include "supervisor/budget/meter.h"
#include "supervisor/budget/tracer.h"
#include "supervisor/output/notice.h"
#include "supervisor/output/run_report.h"

/* The kernel's high-water mark is inexact, so it has to pass the cap by this part of it. */
#define MARK_ERROR 64
/* How far below its stack pointer a program may write. */
#define STACK_REACH ((uint64_t)(64 * KIB))

void follow_begin(struct watch *watch, pid_t pid)
{
	watch->followed |= tracer_follow(pid);
}

/* NULL unless the thread belongs to a reported run. */
static struct member *reported_member(struct sandbox *sandbox, pid_t tid,
				      struct proc_status *thread)
{
	struct member *member;
	struct login *login;

	LIST_FOREACH(login, &sandbox->logins, link)
		if (login->watch.tallied)
			break;
	if ((!login && sandbox->nested.count == 0) || !proc_status(tid, thread))
		return NULL;
	/* A debugger can name any thread. */
	if (thread->tracer == getpid())
		(void)members_consider(sandbox, thread->process, NULL);
	member = member_find(sandbox, thread->process);
	return member && member_report(member) ? member : NULL;
}

/* The nested run whose max_memory is the lowest over the member, or NULL if the sandbox's is. */
static struct nested_run *tightest_run(const struct sandbox *sandbox, const struct member *member,
				       int64_t *cap)
{
	struct nested_run *run, *found = NULL;

	*cap = sandbox->budget.memory;
	FOREACH_RUN_OF(run, member) {
		if (limit_covers(run->limits[SET_MAX_MEMORY], *cap))
			continue;
		*cap = run->limits[SET_MAX_MEMORY];
		found = run;
	}
	return found;
}

void follow_judge_mark(struct sandbox *sandbox, struct member *member)
{
	struct limit_hit hit = { .setting = SET_MAX_MEMORY,
				 .action = LIMIT_KILLED,
				 .pid = member->pid };
	int64_t cap, mark = member->mark;
	struct nested_run *run = tightest_run(sandbox, member, &cap);

	/* What it still has is for the meter to judge. If that comes too late, the mark stays. */
	if (!limit_covers(cap, member->status.resident))
		return;
	member->mark = 0;
	/* Pages given up with MADV_FREE stay in the mark. */
	member->login->watch.lazy |= member->login->watch.tallied && sandbox->memory.lazy;
	/* A file may have been unmapped unseen. Its pages come many to a fault, unlike others. */
	if (!(member->login->traps & TRAP_RELEASE))
		mark = MIN(mark, member->stat.faults * getpagesize());
	if (cap == SETTING_OFF || mark <= cap + cap / MARK_ERROR || member->dying || member->lazy ||
	    member->login->watch.lazy)
		return;
	hit.use = hit.amount = mark;
	if (run)
		notice_run_limit(sandbox, run, &hit);
	else
		notice_limit(sandbox, &hit);
	if (run || sandbox->terms.of[SET_ENFORCE])
		member_kill(member);
}

/* The member may be gone afterwards. */
static void judge_memory(struct sandbox *sandbox, struct member *member, bool always_poll)
{
	sample_member(sandbox, member, clock_now());
	follow_judge_mark(sandbox, member);
	if (!always_poll && sandbox->members.count == 1 &&
	    limit_covers(sandbox->budget.memory,
			 member->status.resident + sandbox->memory.shared_memory))
		return;
	sandbox->memory.last_chance = true;
	meter_poll(sandbox);
	sandbox->memory.last_chance = false;
}

void follow_look(struct sandbox *sandbox, pid_t tid)
{
	struct proc_status thread;
	struct member *member = reported_member(sandbox, tid, &thread);

	if (member)
		judge_memory(sandbox, member, false);
}

void follow_release(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	follow_look(sandbox, call->tid);
	login->watch.lazy |= call->kind == CALL_MADVISE && (int)call->args[2] == MADV_FREE;
	call_continue(call);
}

/* Its size, or -1. The file is not opened and its server is not asked, since either can wait. */
static int64_t regular_file_size(pid_t tid, int fd)
{
	struct stat file;

	if (path_status(AT_FDCWD, proc_fd_path(tid, fd).text, &file) < 0 || !S_ISREG(file.st_mode))
		return -1;
	return file.st_size;
}

/* Where the next write to a regular file would begin, or -1. */
static int64_t write_position(pid_t tid, int fd)
{
	int64_t size = regular_file_size(tid, fd);
	char text[256];
	const char *flags;

	if (size < 0 || !proc_fd_info(tid, fd, text, sizeof(text)) ||
	    !(flags = strstr(text, "flags:")))
		return -1;
	if (strtol(flags + strlen("flags:"), NULL, 8) & O_APPEND)
		return size;
	return strtoll(text + strlen("pos:"), NULL, 10);
}

/* The kernel cuts short the write that crosses RLIMIT_FSIZE, and signals only at the next. */
void follow_write(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	const struct member *member = member_of_thread(sandbox, login, call->tid);
	int64_t at = write_position(call->tid, (int)call->args[0]);
	int64_t limit = login->watch.max_file_size;

	if (member && at >= 0 && at < limit && call->args[2] > (uint64_t)(limit - at))
		run_report_passed(member, SET_MAX_FILE_SIZE, LIMIT_REFUSED, true);
	call_continue(call);
}

void follow_free_doomed(const struct call *call)
{
	const uint64_t harmless = SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) |
				  SIGNAL_BIT(SIGWINCH);
	struct proc_status thread;
	struct proc_stat stat;

	/* The interrupt makes sure that the kernel, and not the program, sees that error. */
	if (call_is_waiting(call) && proc_status(call->tid, &thread) &&
	    proc_thread_stat(call->tid, &stat) &&
	    ((thread.pending_signals | thread.thread_signals) &
	     ~(harmless | thread.blocked_signals | thread.caught_signals | stat.ignored_signals)) &&
	    syscall(SYS_ptrace, PTRACE_INTERRUPT, call->tid, 0L, 0L) == 0)
		call_fail(call, ERESTARTNOINTR);
}

/* Only the first thread's stack ends at RLIMIT_STACK. The others' are ordinary mappings. */
static bool overflowed_stack(pid_t pid, uint64_t limit)
{
	AUTO_MAPS struct proc_maps maps = proc_maps_open(pid);
	struct __ptrace_syscall_info at = { 0 };
	struct proc_mapping mapping;
	siginfo_t fault = { 0 };
	uint64_t address;

	if (syscall(SYS_ptrace, PTRACE_GETSIGINFO, pid, 0L, &fault) < 0 || fault.si_code <= 0 ||
	    syscall(SYS_ptrace, PTRACE_GET_SYSCALL_INFO, pid, sizeof(at), &at) < 0)
		return false;
	address = (uintptr_t)fault.si_addr;
	while (proc_maps_next(&maps, &mapping)) {
		if (strncmp(mapping.path, "[stack]", strlen("[stack]")) == 0)
			return address < mapping.start && mapping.end - address > limit &&
			       address + STACK_REACH >= at.stack_pointer;
		/* It runs on a stack of its own making. */
		if (mapping.access[1] == 'w' && at.stack_pointer >= mapping.start &&
		    at.stack_pointer < mapping.end)
			return false;
	}
	return false;
}

/* Such an open may really have waited. Only the kernel's cache is asked, which cannot stall us. */
static bool opens_fifo(pid_t tid, int from, uint64_t address)
{
	char path[PATH_MAX] = "";
	struct stat file;

	return proc_copy(tid, address, (struct iovec){ path, sizeof(path) - 1 }, false) > 0 &&
	       proc_look_up(tid, from, path, RESOLVE_CACHED, &file) && S_ISFIFO(file.st_mode);
}

/* A signal makes a trapped call fail if we have not picked it up yet, as on a busy host. */
static void restart_trapped_call(pid_t tid)
{
	static const int calls[] = { SCMP_SYS(mmap),	  SCMP_SYS(mremap), SCMP_SYS(munmap),
				     SCMP_SYS(madvise),	  SCMP_SYS(execve), SCMP_SYS(clone),
				     SCMP_SYS(fork),	  SCMP_SYS(vfork),  SCMP_SYS(access),
				     SCMP_SYS(faccessat), SYS_faccessat2,   SCMP_SYS(fallocate),
				     SCMP_SYS(shmget),	  SCMP_SYS(semget), SCMP_SYS(msgget),
				     SCMP_SYS(mq_open) };
	struct registers now;
	bool restart;

	if (!registers_read(tid, &now) || now.compat || now.result != -ERESTARTSYS)
		return;
	/* A write to a pipe may really have been interrupted. */
	restart = now.number == SYS_write && regular_file_size(tid, (int)now.args[0]) >= 0;
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		restart |= now.number == calls[i];
	if (now.number == SYS_openat)
		restart = !opens_fifo(tid, (int)now.args[0], now.args[1]);
	else if (now.number == SCMP_SYS(open) || now.number == SCMP_SYS(creat))
		restart = !opens_fifo(tid, AT_FDCWD, now.args[0]);
	if (restart)
		registers_restart(now);
}

static void judge_signal(struct member *member, pid_t tid, int signal,
			 const struct proc_status *thread)
{
	const struct watch *watch = member_report(member);
	struct proc_stat stat;

	if (thread->caught_signals & SIGNAL_BIT(signal))
		restart_trapped_call(tid);
	if (signal == SIGSEGV && watch->max_stack > 0 && tid == member->pid &&
	    overflowed_stack(tid, (uint64_t)watch->max_stack))
		run_report_passed(member, SET_MAX_STACK, LIMIT_REFUSED, false);
	if (signal != SIGXFSZ || watch->max_file_size <= 0)
		return;
	run_report_passed(member, SET_MAX_FILE_SIZE, LIMIT_KILLED, true);
	/* Python and Node ignore the signal. Java handles it, and then prints on for ever. */
	if (!proc_thread_stat(tid, &stat) ||
	    ((thread->caught_signals | stat.ignored_signals) & SIGNAL_BIT(SIGXFSZ)))
		member_kill(member);
}

static void judge_exit(struct sandbox *sandbox, struct member *member, pid_t tid,
		       const struct proc_status *thread)
{
	const struct login *login = member->login;
	int64_t cpu_limit = login->watch.process_cpu_limit;
	int tmp = sandbox->shared.fds[SHARED_TMP];
	struct nested_run *run;
	struct statfs room;

	/* A signal that is blocked causes no stop. */
	if (member_report(member)->max_file_size > 0 &&
	    (thread->thread_signals & SIGNAL_BIT(SIGXFSZ)))
		run_report_passed(member, SET_MAX_FILE_SIZE, LIMIT_REFUSED, true);
	if (cpu_limit > 0 && !member->dying && clock_read(member->clock) >= cpu_limit)
		run_report_passed(member, SET_MAX_CPU_TIME, LIMIT_KILLED, true);
	FOREACH_RUN_OF(run, member)
		if (!member->dying && !limit_covers(run->limits[SET_MAX_CPU_TIME],
						    MAX(clock_read(member->clock), 0) + 1))
			run_report_nested_limit(sandbox, run,
						&(struct limit_hit){ .setting = SET_MAX_CPU_TIME,
								     .action = LIMIT_KILLED,
								     .pid = member->pid });
	if (tmp >= 0 && sandbox_is_run(sandbox) && fstatfs(tmp, &room) == 0 && room.f_blocks > 0 &&
	    room.f_bavail == 0)
		run_report_passed(member, SET_PRIVATE_TMP, LIMIT_REFUSED, false);
	judge_memory(sandbox, member, tid == member->pid);
}

static enum following following_of(const struct sandbox *sandbox, const struct member *member)
{
	bool held = !sandbox->backend->own_cgroup && (sandbox->paused || sandbox->cpu.throttled);
	const struct nested_run *run;

	if (!member || !member_report(member)->followed)
		return NOT_FOLLOWED;
	FOREACH_RUN_OF(run, member)
		held |= run->in_debt;
	return held ? FOLLOWED_AND_HELD : FOLLOWED;
}

void follow_stopped(struct sandbox *sandbox, pid_t tid, int status)
{
	struct proc_status thread;
	struct member *member = reported_member(sandbox, tid, &thread);
	bool judged = member && !member_report(member)->finished;
	enum following following = following_of(sandbox, member);
	int event = status >> 8;

	if (judged && event == PTRACE_EVENT_EXIT)
		judge_exit(sandbox, member, tid, &thread);
	else if (judged && event == PTRACE_EVENT_EXEC)
		member->status.high_water = member->most_mapped = 0;
	else if (judged && event == 0 && status != SYSCALL_STOP)
		judge_signal(member, tid, status, &thread);
	tracer_stopped(sandbox, tid, status, following);
}

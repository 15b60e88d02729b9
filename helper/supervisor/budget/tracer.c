/*
 * Holding threads still. Only a stopped thread can be detached, so release works by forgetting: a
 * thread that stops when there is no record of it is let go there and then.
 */
#include "supervisor/budget/tracer.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/base/alarm.h"

#define REFUSE_BRK_TIME (500 * MSEC)
#define SPARE_TIME (30 * MSEC)
#define ATTACH_TIME (2 * MSEC)
#define FOLLOW_TRIES 4
#define DEBUGGED_DELAY (100 * MSEC)
#define DEBUGGED_GRACE SECOND
/* libc keeps it from being blocked, and its handler ignores one from another process. */
#define LIBC_SIGNAL 33

enum hold_kind {
	HOLD_STOPPING,
	HOLD_STOPPED,
	HOLD_SIGNALLED,	   /* it cannot be traced, and was sent SIGSTOP */
	HOLD_LEAVING,	   /* a debugger waits for it to stop and be detached */
	HOLD_REFUSING_BRK, /* it runs, until its next system call */
	HOLD_FINISHING,	   /* it runs, until the call that the hold cut short is complete */
};

struct hold {
	pid_t tid;
	enum hold_kind kind;
	int signal;	      /* on its way to the thread when it stopped */
	bool followed;	      /* it stays traced when it is let go */
	bool job_stop;	      /* and then stays stopped, until SIGCONT */
	struct call debugger; /* for HOLD_LEAVING; tid is 0 if it has been answered */
	int64_t expires;
	struct transfer *transfer;
};

/* Each caller copes with a thread that has gone: waitid() reports it. */
static long trace(int request, pid_t tid, long data)
{
	return syscall(SYS_ptrace, request, tid, 0L, data);
}

static struct hold *find(const struct sandbox *sandbox, pid_t tid)
{
	for (size_t i = 0; i < sandbox->tracer.count; i++)
		if (sandbox->tracer.holds[i].tid == tid)
			return &sandbox->tracer.holds[i];
	return NULL;
}

static struct hold *record(struct tracer *tracer, pid_t tid, enum hold_kind kind)
{
	tracer->holds[tracer->count] = (struct hold){ .tid = tid, .kind = kind };
	return &tracer->holds[tracer->count++];
}

static void erase(struct tracer *tracer, struct hold *hold)
{
	if (hold->debugger.tid)
		call_continue(&hold->debugger);
	free(hold->transfer);
	*hold = tracer->holds[--tracer->count];
}

bool tracer_holds(const struct sandbox *sandbox, pid_t tid)
{
	return find(sandbox, tid) != NULL;
}

void tracer_forget(struct sandbox *sandbox, pid_t tid)
{
	struct hold *hold = find(sandbox, tid);

	if (hold)
		erase(&sandbox->tracer, hold);
}

struct attachment {
	pid_t tid;
	long options;
	bool made;
};

/* Attaching waits for an exec(), which may itself be waiting for us to reap its threads. */
static void attach(void *argument)
{
	struct attachment *to = argument;

	to->made = trace(PTRACE_SEIZE, to->tid, to->options | PTRACE_O_TRACESYSGOOD) == 0;
}

bool tracer_follow(pid_t tid)
{
	struct attachment to = { .tid = tid,
				 .options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
					    PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC |
					    PTRACE_O_TRACEEXIT };
	struct proc_status thread;

	/* On a busy host the alarm can also ring just before the call, or just after it. */
	for (int tries = 0; tries < FOLLOW_TRIES; tries++)
		if (alarm_attempt(ATTACH_TIME, attach, &to))
			break;
	return to.made || (proc_status(tid, &thread) && thread.tracer == getpid());
}

enum seizure {
	SEIZED,
	SEIZE_LATER,
	SEIZE_REFUSED, /* somebody else traces it, tracing is not permitted, or it has gone */
};

static enum seizure seize(struct sandbox *sandbox, pid_t tid)
{
	struct tracer *tracer = &sandbox->tracer;
	struct hold *hold = find(sandbox, tid);
	bool in_time = true;
	struct tag tag;

	if (hold && hold->kind < HOLD_REFUSING_BRK)
		return hold->kind == HOLD_SIGNALLED ? SEIZE_REFUSED : SEIZED;
	if (!hold && !ARRAY_GROW(tracer->holds, tracer->count))
		return SEIZE_LATER;
	if (!hold && tag_get(tid, &tag) && tag.sandbox == sandbox->id)
		in_time = alarm_attempt(ATTACH_TIME, attach, &(struct attachment){ .tid = tid });
	/* The interrupt decides: the thread may still be ours from an earlier hold. */
	if (trace(PTRACE_INTERRUPT, tid, 0) < 0) {
		if (hold)
			erase(tracer, hold);
		return in_time && !hold ? SEIZE_REFUSED : SEIZE_LATER;
	}
	if (hold)
		hold->kind = HOLD_STOPPING;
	else
		record(tracer, tid, HOLD_STOPPING);
	return SEIZED;
}

/*
 * Under a debugger any signal stops a thread, and it stays stopped while the debugger is held.
 * SIGURG does nothing, and gdb passes it on in silence. A thread that blocks it, as each does while
 * it starts another, is left to run up a debt for a while: gdb would stop at SIGSTOP, and may
 * report a breakpoint twice when a handler has run. False if only SIGSTOP is left.
 */
static bool hold_through_debugger(struct sandbox *sandbox, const struct member *member, pid_t tid,
				  const struct proc_status *status)
{
	bool held = seize(sandbox, status->tracer) != SEIZE_REFUSED;
	uint64_t open = held ? ~status->blocked_signals : 0;

	/* By then one that was stepping over a breakpoint has stopped by itself. */
	if (!sandbox->paused && member->ran_in_debt < DEBUGGED_DELAY)
		return true;
	if (open & SIGNAL_BIT(SIGURG))
		(void)tgkill(member->pid, tid, SIGURG);
	else if (!sandbox->paused && member->ran_in_debt < DEBUGGED_GRACE)
		return true;
	else if (open & status->caught_signals & SIGNAL_BIT(LIBC_SIGNAL))
		(void)tgkill(member->pid, tid, LIBC_SIGNAL);
	else
		return false;
	return true;
}

static void hold_thread(struct sandbox *sandbox, const struct member *member, pid_t tid,
			bool sleepers)
{
	struct tracer *tracer = &sandbox->tracer;
	const struct hold *hold = find(sandbox, tid);
	bool held = hold && hold->kind <= HOLD_STOPPED;
	struct proc_status status;
	struct proc_stat stat;

	if ((held && tid != member->pid) || !proc_thread_stat(tid, &stat) ||
	    (tid == tracer->spared && clock_now() < tracer->spared_until))
		return;
	/* The time that this takes is a debt, which the thread pays after the call. */
	if (hold && !sandbox->paused && transfer_needs_quiet(hold->transfer) &&
	    proc_status(tid, &status) && status.tracer == getpid())
		return;
	/* A thread that calls exec() takes over the first one's id, and nothing reports that. */
	if (held && (stat.state != 'R' || (hold->transfer && trace(PTRACE_INTERRUPT, tid, 0) == 0)))
		return;
	if (held)
		tracer_forget(sandbox, tid);
	/* Interrupting a sleeper would make some calls, such as epoll_wait(), fail with EINTR. */
	if (stat.state != 'R' && !(sleepers && (stat.state == 'S' || stat.state == 'D')))
		return;
	if (seize(sandbox, tid) != SEIZE_REFUSED || !proc_status(tid, &status) ||
	    status.address_space < 0 || status.tracer == getpid())
		return;
	if (status.tracer > 0 && hold_through_debugger(sandbox, member, tid, &status))
		return;
	if (!find(sandbox, member->pid)) {
		if (!ARRAY_GROW(tracer->holds, tracer->count))
			return;
		record(tracer, member->pid, HOLD_SIGNALLED);
	}
	(void)tgkill(member->pid, tid, SIGSTOP);
}

void tracer_hold(struct sandbox *sandbox, struct member *member, bool sleepers)
{
	AUTO_CLOSEDIR DIR *threads = NULL;
	pid_t tid;

	if (member->stat.threads == 1 && !sleepers) {
		hold_thread(sandbox, member, member->pid, false);
		return;
	}
	threads = opendir(proc_path(member->pid, "task").text);
	while ((tid = proc_next_number(threads)) >= 0)
		hold_thread(sandbox, member, tid, sleepers);
}

static void let_go(struct tracer *tracer, struct hold *hold)
{
	if (hold->transfer) {
		if (hold->kind == HOLD_STOPPED)
			(void)trace(PTRACE_SYSCALL, hold->tid, hold->signal);
		hold->kind = HOLD_FINISHING;
		return;
	}
	if (hold->kind == HOLD_STOPPED && hold->followed)
		(void)trace(hold->job_stop ? PTRACE_LISTEN : PTRACE_CONT, hold->tid, hold->signal);
	else if (hold->kind == HOLD_STOPPED)
		(void)trace(PTRACE_DETACH, hold->tid, hold->signal);
	else if (hold->kind == HOLD_SIGNALLED)
		(void)kill(hold->tid, SIGCONT);
	else if (hold->kind == HOLD_REFUSING_BRK)
		(void)trace(PTRACE_INTERRUPT, hold->tid, 0);
	erase(tracer, hold);
}

void tracer_release(struct sandbox *sandbox)
{
	struct tracer *tracer = &sandbox->tracer;

	for (size_t i = tracer->count; i-- > 0;)
		if (tracer->holds[i].kind != HOLD_REFUSING_BRK &&
		    tracer->holds[i].kind != HOLD_LEAVING)
			let_go(tracer, &tracer->holds[i]);
}

static void detach(struct tracer *tracer, struct hold *hold)
{
	transfer_end(take_ptr(hold->transfer));
	hold->followed = false;
	tracer->spared = hold->tid;
	tracer->spared_until = clock_now() + SPARE_TIME;
	let_go(tracer, hold);
}

void tracer_give_way(struct sandbox *sandbox, pid_t tid, const struct call *call)
{
	struct tracer *tracer = &sandbox->tracer;
	struct hold *hold = find(sandbox, tid);

	if (sandbox->paused || (hold && hold->kind == HOLD_LEAVING)) {
		call_continue(call);
		return;
	}
	tracer->spared = tid;
	tracer->spared_until = clock_now() + SPARE_TIME;
	if (hold && (hold->kind == HOLD_STOPPED || hold->kind == HOLD_SIGNALLED)) {
		detach(tracer, hold);
		call_continue(call);
		return;
	}
	/* The interrupt fails for a thread that is not ours. */
	if ((!hold && !ARRAY_GROW(tracer->holds, tracer->count)) ||
	    trace(PTRACE_INTERRUPT, tid, 0) < 0) {
		call_continue(call);
		return;
	}
	if (!hold)
		hold = record(tracer, tid, HOLD_LEAVING);
	hold->kind = HOLD_LEAVING;
	/* A thread cannot stop while it waits for our answer, so it has to call again. */
	if (tid == call->tid)
		call_fail(call, ERESTARTNOINTR);
	else
		hold->debugger = *call;
}

void tracer_refuse_brk(struct sandbox *sandbox, pid_t tid)
{
	struct hold *hold;

	if (find(sandbox, tid) || seize(sandbox, tid) != SEIZED)
		return;
	hold = find(sandbox, tid);
	hold->kind = HOLD_REFUSING_BRK;
	hold->expires = clock_now() + REFUSE_BRK_TIME;
	due_by(&sandbox->memory.brk_due, hold->expires);
}

void tracer_expire(struct sandbox *sandbox)
{
	struct tracer *tracer = &sandbox->tracer;
	int64_t now = clock_now();

	for (size_t i = tracer->count; i-- > 0;) {
		if (tracer->holds[i].kind != HOLD_REFUSING_BRK)
			continue;
		if (now >= tracer->holds[i].expires)
			let_go(tracer, &tracer->holds[i]);
		else
			due_by(&sandbox->memory.brk_due, tracer->holds[i].expires);
	}
}

bool tracer_is_job_stop(int status)
{
	return status >> 8 == PTRACE_EVENT_STOP && (status & 0xff) != SIGTRAP;
}

void tracer_stopped(struct sandbox *sandbox, pid_t tid, int status, enum following following)
{
	const int interrupted = PTRACE_EVENT_STOP << 8 | SIGTRAP;
	int signal = status >> 8 || status == SYSCALL_STOP ? 0 : status;
	struct hold *hold = find(sandbox, tid);
	bool stays, leaves;

	if (status >> 8 == PTRACE_EVENT_EXIT) {
		(void)trace(PTRACE_DETACH, tid, 0);
		tracer_forget(sandbox, tid);
		return;
	}
	if (hold && hold->kind == HOLD_REFUSING_BRK) {
		bool go_on = status == SYSCALL_STOP ? brk_refusal_step(tid)
						    : signal || status == interrupted;

		if (go_on && trace(PTRACE_SYSCALL, tid, signal) == 0)
			return;
	}
	if (!hold && ARRAY_GROW(sandbox->tracer.holds, sandbox->tracer.count))
		hold = record(&sandbox->tracer, tid, HOLD_FINISHING);
	if (!hold) {
		(void)trace(PTRACE_DETACH, tid, signal);
		return;
	}
	/* One that stops all the time, as for signals, is never running when the meter looks. */
	stays = hold->kind == HOLD_STOPPING ||
		(following == FOLLOWED_AND_HELD && !tracer_is_job_stop(status) &&
		 (sandbox->paused || !hold->transfer));
	leaves = hold->kind == HOLD_LEAVING;
	hold->kind = HOLD_STOPPED;
	hold->signal = signal;
	hold->followed = following != NOT_FOLLOWED;
	hold->job_stop = tracer_is_job_stop(status);
	hold->transfer = transfer_follow(tid, status, hold->transfer);
	if (leaves)
		detach(&sandbox->tracer, hold);
	else if (!stays)
		let_go(&sandbox->tracer, hold);
}

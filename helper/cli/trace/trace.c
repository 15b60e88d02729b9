/* Running a command under ptrace. */
#include "cli/trace/trace.h"

#include <search.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "cli/run/run.h"
#include "lib/base/array.h"
#include "lib/base/child.h"
#include "lib/base/proc.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define OPTIONS                                                                                    \
	(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |  \
	 PTRACE_O_TRACEEXEC)
#define CALL_NUMBERS 1024

struct tracing {
	const struct trace_hooks *hooks;
	void *threads; /* for tsearch() */
};

static volatile sig_atomic_t command;

/* A thread may be killed at any moment, and then waitpid() reports it. */
static long request(int what, pid_t tid, unsigned long address, unsigned long data)
{
	return syscall(SYS_ptrace, what, tid, address, data);
}

size_t trace_read(const struct traced_thread *thread, uint64_t address, void *out, size_t size)
{
	ssize_t got = proc_copy(thread->tid, address, (struct iovec){ out, size }, false);

	return got < 0 ? 0 : (size_t)got;
}

bool trace_call_is(const struct traced_thread *thread, const char *names)
{
	const char *found = names;

	while (thread->call && (found = strstr(found + 1, thread->call)))
		if (found[-1] == ' ' && found[strlen(thread->call)] == ' ')
			return true;
	return false;
}

static const char *call_name(uint32_t arch, uint64_t number)
{
	static char *names[2][CALL_NUMBERS];
	char **name;

	if (number >= CALL_NUMBERS)
		return NULL;
	name = &names[arch != seccomp_arch_native()][number];
	if (!*name)
		*name = seccomp_syscall_resolve_num_arch(arch, (int)number);
	return *name;
}

static int by_tid(const void *one, const void *other)
{
	return *(const pid_t *)one - *(const pid_t *)other;
}

static struct traced_thread *find(struct tracing *tracing, pid_t tid)
{
	struct traced_thread **found = tfind(&tid, &tracing->threads, by_tid);

	return found ? *found : NULL;
}

static void note_command(struct traced_thread *thread)
{
	struct proc_stat stat = { .command = "?" };

	(void)proc_stat_nowait(thread->process, &stat);
	memcpy(thread->command, stat.command, sizeof(thread->command));
	thread->arguments_length =
		proc_arguments(thread->process, thread->arguments, sizeof(thread->arguments));
}

/* NULL if there is no memory. */
static struct traced_thread *meet(struct tracing *tracing, pid_t tid)
{
	const struct trace_hooks *hooks = tracing->hooks;
	struct traced_thread *thread = find(tracing, tid);
	struct proc_status status = { .process = tid };

	if (thread)
		return thread;
	thread = calloc(1, sizeof(*thread));
	if (!thread)
		return NULL;
	(void)proc_status(tid, &status);
	thread->tid = tid;
	thread->process = status.process;
	note_command(thread);
	if (!tsearch(thread, &tracing->threads, by_tid)) {
		free(thread);
		return NULL;
	}
	if (hooks->process && thread->process == tid)
		hooks->process(hooks->context, tid, true);
	return thread;
}

static void forget(struct tracing *tracing, pid_t tid)
{
	const struct trace_hooks *hooks = tracing->hooks;
	struct traced_thread *thread = find(tracing, tid);

	if (!thread)
		return;
	if (hooks->process && thread->process == tid)
		hooks->process(hooks->context, tid, false);
	tdelete(thread, &tracing->threads, by_tid);
	free(thread);
}

/* A thread that calls exec() takes over the id of its process. */
static void take_over(struct tracing *tracing, struct traced_thread *leader)
{
	unsigned long former = 0;
	struct traced_thread *thread;

	note_command(leader);
	(void)request(PTRACE_GETEVENTMSG, leader->tid, 0, (unsigned long)&former);
	thread = find(tracing, (pid_t)former);
	if (!thread || thread == leader)
		return;
	leader->call = thread->call;
	leader->notes = thread->notes;
	forget(tracing, thread->tid);
}

static void at_call(const struct trace_hooks *hooks, struct traced_thread *thread)
{
	struct __ptrace_syscall_info info = { 0 };

	(void)request(PTRACE_GET_SYSCALL_INFO, thread->tid, sizeof(info), (unsigned long)&info);
	if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
		thread->previous_call = thread->call;
		thread->call = call_name(info.arch, info.entry.nr);
		memcpy(thread->args, info.entry.args, sizeof(thread->args));
		if (thread->call)
			hooks->called(hooks->context, thread);
	} else if (info.op == PTRACE_SYSCALL_INFO_EXIT && thread->call) {
		thread->result = info.exit.is_error ? info.exit.rval : info.exit.rval & INT64_MAX;
		hooks->returned(hooks->context, thread);
	}
}

static void at_stop(struct tracing *tracing, struct traced_thread *thread, int status)
{
	int event = status >> 16, signal = WSTOPSIG(status);

	if (signal == SYSCALL_STOP)
		at_call(tracing->hooks, thread);
	else if (event == PTRACE_EVENT_EXEC)
		take_over(tracing, thread);
	/* A job that has been stopped stays so until SIGCONT. */
	(void)request(event == PTRACE_EVENT_STOP && signal != SIGTRAP ? PTRACE_LISTEN
								      : PTRACE_SYSCALL,
		      thread->tid, 0, event || signal == SYSCALL_STOP ? 0 : (unsigned long)signal);
}

static int follow(struct tracing *tracing, struct error *err)
{
	for (;;) {
		int status = 0;
		pid_t tid = TEMP_FAILURE_RETRY(waitpid(-1, &status, __WALL));
		struct traced_thread *thread;

		if (tid < 0)
			return fail_errno(err, "cannot wait for the command");
		if (WIFSTOPPED(status)) {
			thread = meet(tracing, tid);
			if (!thread)
				return fail_memory(err);
			at_stop(tracing, thread, status);
			continue;
		}
		thread = find(tracing, tid);
		if (WIFSIGNALED(status) && thread && thread->process == tid &&
		    tracing->hooks->killed)
			tracing->hooks->killed(tracing->hooks->context, thread, WTERMSIG(status));
		forget(tracing, tid);
		if (tid == command)
			return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	}
}

/* The terminal signals the command by itself. */
static void pass_on(int signal, siginfo_t *info, void *unused)
{
	int saved = errno;

	(void)unused;
	if (info->si_code != SI_KERNEL || signal == SIGHUP)
		(void)kill(command, signal);
	errno = saved;
}

static int pass_signals_on(void)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	struct sigaction action = { .sa_sigaction = pass_on, .sa_flags = SA_SIGINFO };

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (sigaction(signals[i], &action, NULL) < 0)
			return -1;
	return 0;
}

/* Waits until it is traced, and says on the same socket why the command did not start. */
static _Noreturn void become_command(char **argv, int socket)
{
	int errnum;

	if (TEMP_FAILURE_RETRY(read(socket, &errnum, 1)) != 1)
		_exit(EXIT_FAILURE);
	execvp(argv[0], argv);
	errnum = errno;
	_exit(write(socket, &errnum, sizeof(errnum)) < 0 ? EXIT_FAILURE : EXIT_CANNOT_RUN);
}

int trace_command(char **argv, const struct trace_hooks *hooks, struct error *err)
{
	struct tracing tracing = { hooks, NULL };
	AUTO_CLOSE int socket = -1;
	int status, errnum = 0;

	if ((command = child_fork(&socket)) < 0)
		return fail_errno(err, "cannot start the command");
	if (command == 0)
		become_command(argv, socket);
	if (request(PTRACE_SEIZE, command, 0, OPTIONS) < 0 ||
	    request(PTRACE_INTERRUPT, command, 0, 0) < 0)
		return fail(err,
			    "cannot watch the command: %s; ptrace is closed by deny_syscalls or "
			    "kernel.yama.ptrace_scope, or another tracer has it",
			    strerror(errno));
	if (pass_signals_on() < 0 || write(socket, "", 1) != 1)
		return fail_errno(err, "cannot start the command");
	status = follow(&tracing, err);
	tdestroy(tracing.threads, free);
	if (status < 0 || recv(socket, &errnum, sizeof(errnum), MSG_DONTWAIT) != sizeof(errnum))
		return status;
	error_format(err, errnum, "cannot run %s", argv[0]);
	return -1;
}

int trace_failure_status(const struct error *err)
{
	if (err->errnum == ENOENT)
		return EXIT_NOT_FOUND;
	return err->errnum == EACCES || err->errnum == ENOEXEC ? EXIT_CANNOT_RUN : EXIT_RUN_FAILED;
}

/*
 * Lists the system calls of a tree of processes, or does harm at one of them.
 *
 *   inject LOG list COMMAND...
 *   inject LOG 'PROCESS CALL COUNT fail ERRNO' COMMAND...
 *   inject LOG 'PROCESS CALL COUNT kill PROCESS' COMMAND...
 *   inject LOG writes COMMAND...
 *   inject LOG 'PROCESS CALL COUNT crash all|PROCESS' COMMAND...
 *
 * The command is process 0, and its second child 0.2. CALL is a number, and COUNT says which of
 * that process's such calls is meant. LOG gets "PROCESS CALL COUNT NAME" for each call, or for the
 * one harmed. A process is let go when it executes anything but one of the product's programs.
 * The last two are `list` and `kill` that let none go. `writes` leaves out an openat() that creates
 * nothing and empties nothing.
 *
 * strace's --inject cannot single out a forked process: its count applies to each, parents first.
 */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_TRACEES 256
#define MAX_CALL 1024
#define OPTIONS                                                                                    \
	(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC)

static struct tracee {
	pid_t pid;
	char path[64]; /* empty until its parent has reported the fork */
	bool waiting, failing;
	int children, counts[MAX_CALL];
} tracees[MAX_TRACEES];

static struct {
	bool list, tools;
	char point[96], action[8], argument[64];
	FILE *log;
} plan;

static struct tracee *tracee_of(pid_t pid)
{
	for (struct tracee *tracee = tracees; tracee < tracees + MAX_TRACEES; tracee++) {
		if (!tracee->pid)
			tracee->pid = pid;
		if (tracee->pid == pid)
			return tracee;
	}
	errx(2, "too many processes");
}

static const char *name_of(pid_t pid)
{
	static char name[32];
	char path[32];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	file = fopen(path, "re");
	if (!file || fscanf(file, "%31s", name) != 1)
		snprintf(name, sizeof(name), "?");
	if (file)
		fclose(file);
	return name;
}

/* On entry this cancels the call, and on exit it sets the result. */
static void falsify(pid_t pid, bool entry, long value)
{
#ifdef __x86_64__
	size_t offset =
		entry ? offsetof(struct user, regs.orig_rax) : offsetof(struct user, regs.rax);

	(void)ptrace(PTRACE_POKEUSER, pid, offset, value);
#else
	/* The result is arm64's first register. */
	(void)ptrace(PTRACE_SETREGSET, pid, entry ? NT_ARM_SYSTEM_CALL : NT_PRSTATUS,
		     &(struct iovec){ &value, entry ? sizeof(int) : sizeof(value) });
#endif
}

static bool harm(struct tracee *tracee)
{
	bool killed = false;

	if (strcmp(plan.action, "fail") == 0) {
		falsify(tracee->pid, true, -1);
		tracee->failing = true;
		return true;
	}
	for (const struct tracee *victim = tracees; victim < tracees + MAX_TRACEES; victim++)
		if (victim->pid > 0 &&
		    (strcmp(plan.argument, "all") == 0 || strcmp(victim->path, plan.argument) == 0))
			killed |= kill(victim->pid, SIGKILL) == 0;
	return killed;
}

static void at_call(struct tracee *tracee)
{
	struct __ptrace_syscall_info info = { 0 };
	char point[sizeof(plan.point)];

	if (ptrace(PTRACE_GET_SYSCALL_INFO, tracee->pid, sizeof(info), &info) < 0)
		return;
	if (info.op == PTRACE_SYSCALL_INFO_EXIT && tracee->failing)
		falsify(tracee->pid, false, -strtol(plan.argument, NULL, 10));
	tracee->failing = false;
	if (info.op != PTRACE_SYSCALL_INFO_ENTRY || info.entry.nr >= MAX_CALL)
		return;
	if (plan.tools && info.entry.nr == SYS_openat &&
	    !(info.entry.args[2] & (O_CREAT | O_TRUNC)))
		return;
	snprintf(point, sizeof(point), "%s %d %d", tracee->path, (int)info.entry.nr,
		 ++tracee->counts[info.entry.nr]);
	if (plan.list || (strcmp(point, plan.point) == 0 && harm(tracee)))
		fprintf(plan.log, "%s %s\n", point, name_of(tracee->pid));
}

static void at_fork(struct tracee *parent)
{
	unsigned long pid;
	struct tracee *child;
	char path[sizeof(child->path)];

	if (ptrace(PTRACE_GETEVENTMSG, parent->pid, NULL, &pid) < 0)
		return;
	child = tracee_of((pid_t)pid);
	snprintf(path, sizeof(path), "%.48s.%d", parent->path, ++parent->children);
	memcpy(child->path, path, sizeof(path));
	if (child->waiting)
		(void)ptrace(PTRACE_SYSCALL, child->pid, NULL, 0L);
}

static void at_stop(struct tracee *tracee, int status)
{
	int event = status >> 16;
	long passed = 0;

	tracee->waiting = !tracee->path[0];
	if (tracee->waiting)
		return;
	if (event == PTRACE_EVENT_EXEC && tracee != tracees && !plan.tools &&
	    strncmp(name_of(tracee->pid), "sandlock", strlen("sandlock")) != 0) {
		(void)ptrace(PTRACE_DETACH, tracee->pid, NULL, 0L);
		tracee->pid = -1;
		return;
	}
	if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK)
		at_fork(tracee);
	else if (WSTOPSIG(status) == (SIGTRAP | 0x80))
		at_call(tracee);
	else if (!event)
		passed = WSTOPSIG(status);
	(void)ptrace(PTRACE_SYSCALL, tracee->pid, NULL, passed);
}

static void read_plan(const char *log, const char *text)
{
	char process[64], call[8], count[8];

	plan.log = fopen(log, "we");
	if (!plan.log)
		err(2, "%s", log);
	setlinebuf(plan.log);
	plan.tools = strcmp(text, "writes") == 0 || strstr(text, " crash ");
	plan.list = strcmp(text, "list") == 0 || strcmp(text, "writes") == 0;
	if (plan.list)
		return;
	if (sscanf(text, "%63s %7s %7s %7s %63s", process, call, count, plan.action,
		   plan.argument) != 5)
		errx(2, "cannot read the plan: %s", text);
	snprintf(plan.point, sizeof(plan.point), "%s %s %s", process, call, count);
}

static pid_t launch(char **command)
{
	int gate[2];
	pid_t pid;
	char byte;

	if (pipe(gate) < 0 || (pid = fork()) < 0)
		err(2, "fork");
	if (pid == 0) {
		close(gate[1]);
		if (read(gate[0], &byte, 1) == 0 && close(gate[0]) == 0)
			execvp(command[0], command);
		err(2, "%s", command[0]);
	}
	if (ptrace(PTRACE_SEIZE, pid, NULL, (long)OPTIONS) < 0)
		err(2, "ptrace");
	close(gate[0]);
	close(gate[1]);
	return pid;
}

int main(int argc, char **argv)
{
	pid_t command, pid;
	int status;

	if (argc < 4)
		errx(2, "usage: inject LOG PLAN COMMAND...");
	read_plan(argv[1], argv[2]);
	command = launch(argv + 3);
	tracee_of(command)->path[0] = '0';
	while ((pid = waitpid(-1, &status, __WALL)) > 0) {
		if (WIFSTOPPED(status))
			at_stop(tracee_of(pid), status);
		else if (pid == command)
			return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
		else
			tracee_of(pid)->pid = -1;
	}
	err(2, "waitpid");
}

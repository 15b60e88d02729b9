/* Telling an ssh client why its session was refused. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lib/base/text.h"
#include "lib/enter/enter.h"

/* As sshd's own for a PAM session that failed. */
#define EXIT_REFUSED 254
/* The process is outside the budget, and must not stay whatever sshd does. */
#define LONGEST_LIFE 5

#define TRAP(call)                                                                                 \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP)

static char line[512];

static void say_and_exit(int signal)
{
	(void)signal;
	(void)!write(STDERR_FILENO, line, strlen(line));
	_exit(EXIT_REFUSED);
}

int refusal_at_start(const char *reason)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		TRAP(SYS_chdir),
		TRAP(SYS_execve),
		TRAP(SYS_execveat),
		TRAP(SYS_clone),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { ARRAY_SIZE(filter), filter };
	struct sigaction action = { .sa_handler = say_and_exit };

	text_format(line, sizeof(line), "sandlock: session refused: %s\n", reason);
	if (sigaction(SIGSYS, &action, NULL) < 0 || signal(SIGALRM, SIG_DFL) == SIG_ERR ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0)
		return -1;
	alarm(LONGEST_LIFE);
	return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program);
}

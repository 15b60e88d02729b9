/* A deadline for system calls that have no timeout of their own. */
#include "lib/base/alarm.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/time.h>

#include "lib/base/clock.h"

/* The signal repeats, in case the first one comes just before the call. */
#define REPEAT_USEC 2000

static struct sigaction previous_action;
static sigset_t previous_mask;
static sigjmp_buf abandon;
static volatile sig_atomic_t attempting;

static void interrupt(int signal)
{
	(void)signal;
	if (attempting) {
		attempting = false;
		siglongjmp(abandon, 1);
	}
}

/* With these arguments none of the calls below can fail. */
void alarm_start(int64_t nanoseconds)
{
	struct itimerval timer = { { 0, REPEAT_USEC },
				   { nanoseconds / SECOND, nanoseconds % SECOND / 1000 } };
	sigset_t alarm;

	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, &previous_action);
	sigprocmask(SIG_UNBLOCK, &alarm, &previous_mask);
	setitimer(ITIMER_REAL, &timer, NULL);
}

void alarm_stop(void)
{
	int saved = errno;

	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	sigprocmask(SIG_SETMASK, &previous_mask, NULL);
	sigaction(SIGALRM, &previous_action, NULL);
	errno = saved;
}

bool alarm_attempt(int64_t nanoseconds, void (*attempt)(void *argument), void *argument)
{
	alarm_start(nanoseconds);
	if (sigsetjmp(abandon, 1) != 0) {
		alarm_stop();
		return false;
	}
	attempting = true;
	attempt(argument);
	attempting = false;
	alarm_stop();
	return true;
}

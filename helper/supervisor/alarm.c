/* A deadline for system calls that have no timeout of their own. */
#include "supervisor/alarm.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <sys/time.h>

#include "base/clock.h"

/* The signal repeats, in case the first one comes just before the call. */
#define REPEAT_USEC 2000

static struct sigaction previous_action;
static sigset_t previous_mask;

static void interrupt(int signal)
{
	(void)signal;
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

/* The supervisor's own children and tracees. */
#include "supervisor/logins/logins.h"

#include <sys/wait.h>

#include "supervisor/budget/follow.h"
#include "supervisor/budget/tracer.h"
#include "supervisor/output/run_report.h"

/* Tracees can stop as fast as they are restarted, and the event loop must get its turn. */
#define STOPS_IN_A_ROW 32

static void child_changed(struct sandbox *sandbox, const siginfo_t *info)
{
	bool ended = info->si_code != CLD_STOPPED;

	if (info->si_pid == sandbox->command && (ended || !tracer_holds(sandbox, info->si_pid))) {
		struct child_event event = { info->si_code, info->si_status };

		login_tell(login_find(sandbox, sandbox->command_login), WIRE_CHILD, &event);
		if (ended) {
			run_report_command_ended(sandbox,
						 login_find(sandbox, sandbox->command_login));
			sandbox->command = 0;
		}
	}
	if (ended)
		tracer_forget(sandbox, info->si_pid);
	if (ended && info->si_pid == sandbox->keeper)
		sandbox->keeper_due = 0;
}

void children_collect(struct sandbox *sandbox)
{
	for (int stops = 0; stops < STOPS_IN_A_ROW;) {
		siginfo_t info = { 0 };

		if (waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOHANG | __WALL) < 0 ||
		    info.si_pid == 0)
			return;
		if (info.si_code != CLD_TRAPPED) {
			child_changed(sandbox, &info);
			continue;
		}
		stops++;
		follow_stopped(sandbox, info.si_pid, info.si_status);
		/* A parent that also traces its child hears of job control only in this way. */
		if (tracer_is_job_stop(info.si_status)) {
			info.si_code = CLD_STOPPED;
			info.si_status &= 0xff;
			child_changed(sandbox, &info);
		}
	}
	(void)kill(getpid(), SIGCHLD);
}

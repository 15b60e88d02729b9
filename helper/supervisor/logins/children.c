/* The supervisor's own children and tracees. */
#include "supervisor/logins/logins.h"

#include <string.h>
#include <sys/wait.h>

#include "supervisor/budget/follow.h"
#include "supervisor/budget/room.h"
#include "supervisor/budget/tracer.h"
#include "supervisor/output/run_report.h"

/* Tracees can stop as fast as they are restarted, and the event loop must get its turn. */
#define TIME_FOR_STOPS (2 * MSEC)

static void child_changed(struct sandbox *sandbox, const siginfo_t *info)
{
	bool ended = info->si_code != CLD_STOPPED;

	if (info->si_pid == sandbox->command && (ended || !tracer_holds(sandbox, info->si_pid))) {
		struct child_event event = { info->si_code, info->si_status };

		/* `sandlock run` hears of nothing after this. */
		room_look(sandbox);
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

static void tracee_stopped(struct sandbox *sandbox, struct tracee_stop stop)
{
	siginfo_t info = { .si_code = CLD_STOPPED };

	follow_stopped(sandbox, stop.tid, stop.status);
	/* A parent that also traces its child hears of job control only in this way. */
	if (tracer_is_job_stop(stop.status)) {
		info.si_pid = stop.tid;
		info.si_status = stop.status & 0xff;
		child_changed(sandbox, &info);
	}
}

/* waitid() prefers the newest tracees, so without a queue a few busy ones would starve the rest. */
void children_collect(struct sandbox *sandbox)
{
	struct tracer *tracer = &sandbox->tracer;
	int64_t deadline;

	for (;;) {
		siginfo_t info = { 0 };
		struct tracee_stop stop;

		if (waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOHANG | __WALL) < 0 ||
		    info.si_pid == 0)
			break;
		stop = (struct tracee_stop){ info.si_pid, info.si_status };
		if (info.si_code != CLD_TRAPPED)
			child_changed(sandbox, &info);
		else if (ARRAY_GROW(tracer->stops, tracer->stop_count))
			tracer->stops[tracer->stop_count++] = stop;
		else
			tracee_stopped(sandbox, stop);
	}
	for (deadline = clock_now() + TIME_FOR_STOPS; tracer->stop_count > 0;) {
		struct tracee_stop oldest = tracer->stops[0];

		memmove(tracer->stops, tracer->stops + 1, --tracer->stop_count * sizeof(oldest));
		tracee_stopped(sandbox, oldest);
		if (clock_now() >= deadline)
			break;
	}
	if (tracer->stop_count > 0)
		(void)kill(getpid(), SIGCHLD);
}

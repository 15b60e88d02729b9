/*
 * The keeper. It sleeps on a socket whose other end is the supervisor's. If that closes without a
 * word, nobody meters the sandbox any more, and so the sandbox must not go on.
 */
#include "supervisor/keeper/keeper.h"

#include <sys/prctl.h>

#include "lib/base/child.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/sandbox/purge.h"
#include "lib/wire/wire.h"
#include "supervisor/output/notice.h"
#include "supervisor/output/recorder.h"

static _Noreturn void keep(const struct sandbox *sandbox, int line)
{
	struct purge_cgroup cgroup = sandbox->keeper_cgroup;
	/* With the socket held open, new logins wait until the old processes are gone. */
	int kept[] = { line,	    sandbox->dir, sandbox->control.socket.fd, recorder_events_fd(),
		       cgroup.work, cgroup.stop };
	struct message word = { 0 };
	struct purge purge = { .sandbox = sandbox->id,
			       .account = sandbox->address.uid,
			       .deadline = NEVER };
	bool all_ended;

	(void)prctl(PR_SET_NAME, "sandlock-keeper");
	if (fd_close_others(kept, ARRAY_SIZE(kept)) < 0)
		_exit(EXIT_FAILURE);
	/* A message brings the cgroup, or else dismisses it. */
	while (message_receive(line, &word, NEVER) == 0) {
		if (word.fd_count != 2)
			_exit(EXIT_SUCCESS);
		cgroup = (struct purge_cgroup){ word.fds[0], word.fds[1] };
	}
	all_ended = purge_sandbox(&purge, cgroup);
	notice_log(sandbox, LOG_ERR, "failure", "reason=supervisor-died processes=%d", purge.ended);
	if (all_ended && sandbox->dir >= 0)
		(void)unlinkat(sandbox->dir, sandbox->address.file, 0);
	_exit(EXIT_FAILURE);
}

int keeper_start(struct sandbox *sandbox)
{
	fd_close(&sandbox->keeper_pipe);
	sandbox->keeper = child_fork(&sandbox->keeper_pipe);
	if (sandbox->keeper == 0)
		keep(sandbox, sandbox->keeper_pipe);
	return sandbox->keeper < 0 ? -1 : 0;
}

int keeper_give_cgroup(struct sandbox *sandbox, struct purge_cgroup cgroup)
{
	struct message message = { .type = WIRE_OK,
				   .fds = { cgroup.work, cgroup.stop },
				   .fd_count = 2 };

	/* If it has died, the next one inherits them. */
	sandbox->keeper_cgroup = cgroup;
	return sandbox->keeper <= 0 || message_send(sandbox->keeper_pipe, &message, 0) == 0 ||
			       errno == ECONNRESET
		       ? 0
		       : -1;
}

void keeper_dismiss(struct sandbox *sandbox)
{
	if (sandbox->keeper > 0 &&
	    message_send_data(sandbox->keeper_pipe, WIRE_OK, NULL, 0, 0) == 0)
		(void)child_wait(sandbox->keeper);
}

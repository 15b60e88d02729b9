/*
 * The keeper. It sleeps on a pipe whose other end is the supervisor's. If that closes without a
 * word, nobody meters the sandbox any more, and so the sandbox must not go on.
 */
#include "supervisor/keeper.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/protocol/purge.h"
#include "supervisor/state/notice.h"
#include "supervisor/state/recorder.h"

static _Noreturn void keep(const struct sandbox *sandbox, int pipe)
{
	/* With the socket held open, new logins wait until the old processes are gone. */
	int kept[] = { pipe, sandbox->dir, sandbox->control.socket.fd, recorder_events_fd() };
	char word;

	(void)prctl(PR_SET_NAME, "sandlock-keeper");
	if (fd_close_others(kept, ARRAY_SIZE(kept)) < 0)
		_exit(EXIT_FAILURE);
	if (TEMP_FAILURE_RETRY(read(pipe, &word, 1)) == 1)
		_exit(EXIT_SUCCESS);
	notice_log(sandbox, LOG_ERR, "failure", "reason=supervisor-died processes=%d",
		   purge_sandbox(sandbox->id, 0));
	if (sandbox->dir >= 0)
		(void)unlinkat(sandbox->dir, sandbox->address.file, 0);
	_exit(EXIT_FAILURE);
}

int keeper_start(struct sandbox *sandbox)
{
	int ends[2];

	fd_close(&sandbox->keeper_pipe);
	sandbox->keeper = -1;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;
	sandbox->keeper = fork();
	if (sandbox->keeper == 0)
		keep(sandbox, ends[0]);
	fd_close(&ends[0]);
	sandbox->keeper_pipe = ends[1];
	return sandbox->keeper < 0 ? -1 : 0;
}

void keeper_dismiss(struct sandbox *sandbox)
{
	if (sandbox->keeper > 0 && write(sandbox->keeper_pipe, "", 1) == 1)
		(void)waitpid(sandbox->keeper, NULL, 0);
}

/*
 * sandlock-supervisor: holds one sandbox to its budget and its deadlines, for as long as it has a
 * login. The helper or `sandlock run` executes it, with a socket as its standard input.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "lib/base/caps.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/wire/supervisor_setup.h"
#include "supervisor/budget/backend.h"
#include "supervisor/harden.h"
#include "supervisor/inputs/inputs.h"
#include "supervisor/keeper/keeper.h"
#include "supervisor/logins/logins.h"
#include "supervisor/loop.h"
#include "supervisor/output/notice.h"
#include "supervisor/output/recorder.h"

static int receive_setup(struct supervisor_setup *setup, int starter, struct error *err)
{
	if (fields_expect(starter, WIRE_SETUP, messages_fields(WIRE_SETUP), setup, FIELDS_TO_OBEY,
			  "the supervisor's caller", 0, err) < 0)
		return -1;
	if (strcmp(setup->release, SANDLOCK_VERSION) != 0)
		return fail(err,
			    "sandlock-supervisor is of release " SANDLOCK_VERSION
			    ", and its caller of "
			    "%s; try again, and if this goes on, install sandlock again",
			    setup->release);
	return 0;
}

static int init_state(struct sandbox *sandbox, const struct supervisor_setup *setup,
		      struct error *err)
{
	*sandbox = (struct sandbox){ .dir = setup->fds[SETUP_DIR],
				     .command = setup->command,
				     .began = clock_now(),
				     .began_unix = time(NULL),
				     .narrowed = BUDGET_UNLIMITED,
				     .budget = BUDGET_UNLIMITED,
				     .keeper_pipe = -1 };
	if (!address_parse(&sandbox->address, setup->dir, setup->file))
		return fail(err, "%s is no name for a supervisor's socket", setup->file);
	text_format(sandbox->user, sizeof(sandbox->user), "%s", setup->user);
	sandbox->account.state_dir = sandbox_is_run(sandbox) ? NULL : setup->state_dir;
	sandbox->can_throttle = sandbox_is_run(sandbox) || caps_have(CAP_SYS_PTRACE);
	for (size_t i = 0; i < SHARED_MAX_FDS; i++)
		sandbox->shared.fds[i] = -1;
	/* An unnamed run may have no socket. */
	if (sandbox->dir < 0 ? getrandom(&sandbox->id, sizeof(sandbox->id), 0) < 0
			     : address_sandbox(&sandbox->address, sandbox->dir, &sandbox->id) < 0)
		return fail_errno(err, "cannot give the sandbox a number");
	/* With `run --user` the socket is root's, and the processes are the account's. */
	sandbox->address.uid = setup->uid;
	return 0;
}

static int set_up(struct sandbox *sandbox, const struct supervisor_setup *setup, int starter,
		  struct error *err)
{
	int kept[] = { setup->fds[SETUP_DIR], setup->fds[SETUP_SOCKET], starter };

	if (init_state(sandbox, setup, err) < 0 || harden_detach(err) < 0)
		return -1;
	/* One of the host's would keep ssh from returning for as long as the sandbox lives. */
	if (fd_close_others(kept, ARRAY_SIZE(kept)) < 0)
		return fail_errno(err, "the supervisor cannot close its caller's descriptors");
	if (setup->keeps_history)
		recorder_open(setup->state_dir, setup->user);
	traps_setup();
	if (sandbox_overrides_open(sandbox, setup->system_gid, setup->has_cpu_burst, err) < 0 ||
	    loop_setup(sandbox, err) < 0)
		return -1;
	if (control_setup(sandbox, setup->fds[SETUP_SOCKET], starter) < 0)
		return fail_errno(err, "the supervisor cannot listen");
	if (harden_drop_privileges(setup, !sandbox_is_run(sandbox), err) < 0 ||
	    harden_filter(err) < 0)
		return -1;
	if (keeper_start(sandbox) == 0)
		return 0;
	if (errno != EAGAIN)
		return fail_errno(err, "cannot start the keeper");
	return fail(err, "cannot start the keeper: there are too many processes; if limits.conf "
			 "sets `nproc`, use max_tasks in its place");
}

static void finish_log(const struct sandbox *sandbox)
{
	size_t lost = log_finish();
	char pairs[32];

	text_format(pairs, sizeof(pairs), "records=%zu", lost);
	if (lost > 0)
		recorder_event(sandbox, "log-loss", pairs);
}

static void finish(struct sandbox *sandbox)
{
	sandbox_overrides_close(sandbox);
	network_end();
	ending_report_outcome(sandbox);
	/* Refusals have records of their own, whose rate is limited. */
	if (sandbox->command_login)
		notice_log(sandbox, LOG_INFO, "exit",
			   "seconds=%" PRId64 " peak_memory=%" PRId64
			   " peak_processes=%zu cpu_seconds=%.2f",
			   (clock_now() - sandbox->began) / SECOND, sandbox->memory.peak,
			   sandbox->members.peak, (double)sandbox->cpu.total / SECOND);
	sandbox->backend->close();
	keeper_dismiss(sandbox);
	if (sandbox->dir >= 0 && unlinkat(sandbox->dir, sandbox->address.file, 0) < 0)
		log_system(LOG_WARNING, "cannot remove %s: %s", sandbox->address.socket.sun_path,
			   strerror(errno));
	finish_log(sandbox);
}

int main(void)
{
	static struct supervisor_setup setup;
	static struct sandbox sandbox;
	socklen_t size = sizeof(int);
	struct error err;
	int type, starter;

	if (getsockopt(STDIN_FILENO, SOL_SOCKET, SO_TYPE, &type, &size) < 0 && errno == ENOTSOCK) {
		log_stderr("this program is run by sandlock itself; the command is `sandlock`");
		return 2;
	}
	log_defer();
	starter = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (starter < 0) {
		log_system(LOG_ERR, "the supervisor cannot start: %s", strerror(errno));
		return EXIT_FAILURE;
	}
	if (receive_setup(&setup, starter, &err) < 0 ||
	    set_up(&sandbox, &setup, starter, &err) < 0) {
		if (wire_send_error(starter, &err, 0) < 0)
			log_system(LOG_ERR, "%s", err.text);
		return EXIT_FAILURE;
	}
	/* After a failure here the keeper ends the sandbox. */
	if (message_send_data(starter, WIRE_OK, NULL, 0, 0) < 0 || loop_run(&sandbox) < 0) {
		log_system(LOG_ERR, "the supervisor cannot go on: %s", strerror(errno));
		return EXIT_FAILURE;
	}
	finish(&sandbox);
	return EXIT_SUCCESS;
}

/* account_tools: starting a login's broker. */
#include "launch/supervisor.h"

#include <sys/prctl.h>

#include "lib/base/caps.h"
#include "lib/base/child.h"
#include "lib/base/fd.h"
#include "lib/base/identity.h"
#include "lib/base/log.h"
#include "lib/state/turns.h"
#include "lib/wire/broker.h"
#include "lib/wire/wire.h"

#define MAX_TOOLS 2

/* A broker can do without the file, but must not find another in its place. */
static int pass_turns(uid_t uid)
{
	int file = turns_open(DEFAULT_STATE_DIR, uid);

	if (file >= 0)
		return child_pass_fd(file, BROKER_TURNS_FD);
	return close(BROKER_TURNS_FD) < 0 && errno != EBADF ? -1 : 0;
}

static _Noreturn void become_broker(const struct spec *spec, const char *service,
				    const struct rights *system, int socket)
{
	const struct setting_value *tools = spec_value(spec, SET_ACCOUNT_TOOLS);
	const struct rights user = account_rights(&spec->account);
	const char *argv[MAX_TOOLS + 3] = { "sandlock-broker", service };

	for (size_t i = 0; i < MIN(tools->count, MAX_TOOLS); i++)
		argv[i + 2] = tools->strings[i];
	if (setsid() >= 0 && child_pass_fd(socket, BROKER_SOCKET_FD) == 0 &&
	    pass_turns(user.uid) == 0 &&
	    fd_close_others((int[]){ BROKER_SOCKET_FD, BROKER_TURNS_FD }, 2) == 0 &&
	    identity_become_guarded(&user, system->uid) == 0 && caps_set(&(struct caps){ 0 }) == 0)
		execve(SANDLOCK_BROKER, (char *const *)argv, (char *const[]){ NULL });
	log_system(LOG_ERR, "account_tools: cannot start " SANDLOCK_BROKER ": %m");
	_exit(EXIT_FAILURE);
}

int broker_start(const struct spec *spec, const char *service, struct ticket *ticket,
		 int64_t deadline, struct error *err)
{
	struct message message = { .type = WIRE_BROKER, .fd_count = 1 };
	AUTO_CLOSE int socket = -1;
	struct rights system;
	pid_t pid;

	if (!spec_has_broker(spec))
		return 0;
	if (prctl(PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L) != 0)
		return ticket_cannot_enforce(
			ticket, spec, SET_ACCOUNT_TOOLS,
			"the program that opened the session runs with no_new_privs", err);
	if (access(SANDLOCK_BROKER, X_OK) < 0)
		return fail_errno(
			err, "account_tools: reinstall sandlock, which lacks " SANDLOCK_BROKER);
	if (system_account_find(&system, err) < 0)
		return -1;
	if ((pid = child_fork(&socket)) < 0)
		return fail_errno(err, "account_tools: cannot start the broker");
	if (pid == 0)
		become_broker(spec, service, &system, socket);
	message.fds[0] = socket;
	return message_send(ticket->fds[TICKET_SESSION], &message, deadline) < 0
		       ? fail_errno(err, "cannot write to the supervisor")
		       : 0;
}

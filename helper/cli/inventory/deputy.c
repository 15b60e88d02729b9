/* Asking the deputy. All that it sends is written here, inside the manager's walls and budget. */
#include "cli/inventory/caller.h"

#include <poll.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/wire/client.h"

#define PEER "the deputy"
#define CONNECT_TIME (5 * SECOND)

/* With a broken policy the deputy can do nothing, while running supervisors still answer. */
static int connect_to_deputy(const struct cli *cli)
{
	AUTO_PROBLEMS struct problems problems = { 0 };
	struct policy *policy = policy_load(cli->conf, POLICY_OPTIONAL, &problems);
	struct address address;
	struct error ignored;
	bool found = policy && address_make(&address, policy_runtime_dir(policy), geteuid(), NULL,
					    &ignored) == 0;

	policy_free(policy);
	if (!found)
		return -1;
	address = address_of_deputy(&address);
	return client_connect(&address, clock_now() + CONNECT_TIME, &ignored);
}

static int send_words(int deputy, int argc, char **argv, struct error *err)
{
	char bytes[DEPUTY_MAX_SIZE];
	size_t size = 0;

	for (int i = 0; i < argc; size += strlen(argv[i++]) + 1)
		if (size == sizeof(bytes) ||
		    !text_format(bytes + size, sizeof(bytes) - size, "%s", argv[i]))
			return fail(err, "the command is longer than %s; use --group",
				    text_size(sizeof(bytes)).text);
	if (message_send_data(deputy, WIRE_MANAGE, bytes, size, NEVER) < 0)
		return fail_errno(err, "cannot write to " PEER);
	return 0;
}

/* Copies the two pipes to standard output and standard error, until both have ended. */
static int copy_output(const int pipes[2], struct error *err)
{
	struct pollfd waits[] = { { pipes[0], POLLIN, 0 }, { pipes[1], POLLIN, 0 } };
	char block[64 * KIB];

	while (waits[0].fd >= 0 || waits[1].fd >= 0) {
		if (TEMP_FAILURE_RETRY(poll(waits, ARRAY_SIZE(waits), -1)) < 0)
			return fail_errno(err, "cannot wait for " PEER);
		for (int i = 0; i < 2; i++) {
			ssize_t size = waits[i].revents ? read(pipes[i], block, sizeof(block)) : 0;

			if (size < 0 || fd_write_all(STDOUT_FILENO + i, block, (size_t)size) < 0)
				return fail_errno(err, "cannot write the output");
			if (size == 0 && waits[i].revents)
				waits[i].fd = -1;
		}
	}
	return 0;
}

static int converse(int deputy, int argc, char **argv, struct error *err)
{
	int status = 0;
	struct message pipes = { .fds = { -1, -1 } };
	struct message end = { .data = &status, .size = sizeof(status), .refuse_fds = true };
	bool failed = wire_expect(deputy, WIRE_OK, &pipes, PEER, NEVER, err) < 0 ||
		      send_words(deputy, argc, argv, err) < 0 || copy_output(pipes.fds, err) < 0 ||
		      wire_expect(deputy, WIRE_OK, &end, PEER, NEVER, err) < 0;

	message_close_fds(&pipes);
	if (failed)
		return -1;
	return WIFEXITED(status)
		       ? WEXITSTATUS(status)
		       : fail(err, "the command was ended: %s", strsignal(WTERMSIG(status)));
}

bool deputy_run(const struct cli *cli, int argc, char **argv, int *status)
{
	bool may_have_one = geteuid() != 0 && !cli->conf_given && tag_get(0, &(struct tag){ 0 });
	AUTO_CLOSE int deputy = may_have_one ? connect_to_deputy(cli) : -1;
	struct error err;

	if (deputy >= 0 && (*status = converse(deputy, argc, argv, &err)) < 0)
		*status = cli_fail(&err);
	return deputy >= 0;
}

const struct error *deputy_explain_absence(const char *command, struct error *err)
{
	if (!tag_get(0, &(struct tag){ 0 }))
		error_format(err, 0,
			     "only root can do this; a manager can use `sudo sandlock manage %s`",
			     command);
	else if (tag_is_sealed(0))
		error_format(err, 0, DEPUTY_NOT_IN_EXAM);
	else
		error_format(
			err, 0,
			"only root and managers can do this, under a valid policy; if you have "
			"become a manager since you logged in, log in again");
	return err;
}

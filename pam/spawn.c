/* Running our programs: by absolute path, with an empty environment, and never waited for long. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "lib/base/array.h"
#include "lib/base/child.h"
#include "lib/base/selinux.h"
#include "lib/base/text.h"
#include "lib/base/timeout.h"
#include "lib/state/holders.h"
#include "module.h"

#define ANSWER_TIME (7 * SECOND)
#define EXIT_TIME SECOND

struct program {
	const char *path, *title;
	pid_t pid;
	int socket;
	int64_t deadline;
};

static int start(struct program *program, const char *const *argv, struct error *err)
{
	AUTO_CLOSE int theirs = -1, next = open(SELINUX_EXEC_CONTEXT, O_RDWR | O_CLOEXEC);
	char context[4096];
	ssize_t chosen = read(next, context, sizeof(context)); /* -1 without SELinux */
	struct stat file;

	if (stat(program->path, &file) < 0)
		return fail(err, "cannot run %s %s: %s; reinstall sandlock", program->title,
			    program->path, strerror(errno));
	if (file.st_uid != 0 || (file.st_mode & (S_IWGRP | S_IWOTH)))
		return fail(err, "%s %s can be written by others than root; reinstall sandlock",
			    program->title, program->path);
	if (message_pair(&program->socket, &theirs) < 0)
		return fail_errno(err, "cannot make a socket for %s", program->title);
	program->deadline = clock_now() + timeout_under_load(ANSWER_TIME);
	/* pam_selinux may have chosen a context for the next program, and meant the user's shell.
	 */
	if (chosen > 0 && pwrite(next, "\n", 1, 0) != 1)
		chosen = -1;
	program->pid = child_spawn(&(struct child_program){
		.path = program->path,
		.argv = argv,
		CHILD_FDS({ theirs, WIRE_HELPER_FD }, { CHILD_NULL, STDIN_FILENO },
			  { CHILD_NULL, STDOUT_FILENO }, { CHILD_NULL, STDERR_FILENO }),
		.own_session = true,
		.reset_signals = true });
	/* Otherwise the shell would start in a domain that nobody chose for it. */
	if (chosen > 0 && pwrite(next, context, (size_t)chosen, 0) != chosen)
		abort();
	if (program->pid >= 0)
		return 0;
	fd_close(&program->socket);
	return fail_errno(err, "%scannot run %s %s",
			  chosen >= 0 && errno == EACCES ? SELINUX_LACKS_MODULE "; " : "",
			  program->title, program->path);
}

/* login ends its session when any child exits, so none may be left. Returns the wait status. */
static int reap(struct program *program, int64_t deadline)
{
	int status;

	(void)child_reap(program->pid, deadline, &status);
	fd_close(&program->socket);
	return status;
}

/* Passes the result on, with a better reason if the program died without giving one. */
static int finish(struct program *program, int result, struct error *err)
{
	bool hangs = result < 0 && err->errnum == ETIMEDOUT;
	int status = reap(program, hangs ? 0 : clock_now() + EXIT_TIME);

	if (result >= 0 || err->errnum != ECONNRESET || status == 0)
		return result;
	if (WIFSIGNALED(status))
		return fail(err, "%s %s crashed (%s); reinstall sandlock", program->title,
			    program->path, strsignal(WTERMSIG(status)));
	return fail(err, "%s (%s exited with status %d)", err->text, program->path,
		    WEXITSTATUS(status));
}

int spawn_for_policy(const char *conf, const char *user, bool last_good, bool again,
		     struct error *err)
{
	const char *const argv[] = {
		"sandlock-compiler",	conf, user, last_good ? "last_good" : "refuse",
		again ? "again" : NULL, NULL
	};
	struct program compiler = { .path = SANDLOCK_COMPILER, .title = "the policy's compiler" };
	struct message answer = { 0 };
	int result;

	if (start(&compiler, argv, err) < 0)
		return -1;
	result = wire_expect(compiler.socket, WIRE_OK, &answer, compiler.title, compiler.deadline,
			     err);
	if (result == 0)
		result = answer.fd_count == 1
				 ? take_fd(&answer.fds[0])
				 : fail(err, "the answer of %s is garbled", compiler.title);
	message_close_fds(&answer);
	return finish(&compiler, result, err);
}

__attribute__((cold)) void spawn_for_new_holder(const char *conf, const char *name)
{
	const char *const argv[] = {
		"sandlock", HOLDERS_COMMAND, "--conf", conf, "--", name, NULL
	};
	/* The helper executes the command, which under SELinux thus has the helper's domain. */
	struct program command = { .path = SANDLOCK_HELPER, .title = "the helper" };
	struct error ignored;

	if (start(&command, argv, &ignored) == 0)
		reap(&command, command.deadline);
}

static int start_helper(struct program *helper, enum wire_type type,
			const struct helper_request *request, struct error *err)
{
	*helper = (struct program){ .path = SANDLOCK_HELPER, .title = "the helper" };
	if (start(helper, (const char *const[]){ "sandlock-helper", NULL }, err) < 0)
		return -1;
	if (fields_send(helper->socket, type, helper_request_fields, request, helper->deadline) < 0)
		return finish(helper, fail_errno(err, "cannot write to the helper"), err);
	return 0;
}

static int expect(struct program *helper, enum wire_type type, const struct field *fields,
		  void *out, struct error *err)
{
	return fields_expect(helper->socket, type, fields, out, FIELDS_TO_OBEY, helper->title,
			     helper->deadline, err);
}

__attribute__((cold)) void spawn_for_refusal(const struct decision *decision, const char *service,
					     const char *reason, int64_t suppressed)
{
	const char *user = decision->account.name, *state_dir = decision->match.state_dir;
	struct helper_request request = { .fds = { -1 },
					  .uid = decision->account.uid,
					  .keep = state_dir ? decision->match.history : -1,
					  .suppressed = suppressed };
	struct program helper;
	struct error ignored;

	text_format(request.user, sizeof(request.user), "%s", user ? user : "");
	text_format(request.service, sizeof(request.service), "%s", service);
	text_format(request.reason, sizeof(request.reason), "%s", reason);
	text_format(request.state_dir, sizeof(request.state_dir), "%s",
		    state_dir ? state_dir : DEFAULT_STATE_DIR);
	if (start_helper(&helper, WIRE_REFUSAL, &request, &ignored) == 0)
		reap(&helper, clock_now() + timeout_under_load(EXIT_TIME));
}

static int receive_ticket(struct program *helper, struct ticket *ticket, struct error *err)
{
	struct helper_variable variable;

	helper->deadline = clock_now() + timeout_under_load(ANSWER_TIME);
	if (ticket_receive(helper->socket, ticket, helper->deadline, err) < 0)
		return -1;
	while (expect(helper, WIRE_VARIABLE, helper_variable_fields, &variable, err) == 0) {
		if (!variable.text[0])
			return 0;
		if (environment_add(variable.text, err) < 0)
			break;
	}
	ticket_close(ticket);
	return -1;
}

static int ask_helper(enum wire_type type, const struct helper_request *request,
		      struct helper_answer *answer, struct ticket *ticket, struct error *err)
{
	struct program helper;
	int result;

	if (start_helper(&helper, type, request, err) < 0)
		return -1;
	result = expect(&helper, WIRE_OK, helper_answer_fields, answer, err);
	if (result == 0 && ticket) {
		environment_begin(answer->clear_env);
		result = receive_ticket(&helper, ticket, err);
	}
	return finish(&helper, result, err);
}

int spawn_for_session(const struct decision *decision, const struct session *session,
		      struct helper_answer *answer, struct ticket *ticket, struct error *err)
{
	const struct account *account = &decision->account;
	const struct compiled_match *match = &decision->match;
	const struct host *host = &session->host;
	struct helper_request request = {
		.fds = { decision->policy.fd },
		.uid = account->uid,
		.gid = account->gid,
		.decided_at = decision->began,
		.batch = host->batch,
		.silent = session->silent,
		.check_only = !ticket,
		.no_env = host->no_env,
		/* An unknown host may keep its own variables there, such as HOME and DISPLAY. */
		.may_clear_env = host->forks && !host->early && !host->no_env,
		.expired = session->expired,
		.lists_too_long = MAX(account->group_count, match->rule_count) > HELPER_MAX_LIST,
	};

	if (!text_format(request.user, sizeof(request.user), "%s", account->name) ||
	    !text_format(request.home, sizeof(request.home), "%s", account->home))
		return fail(err, "this account's name or home folder is too long");
	text_format(request.service, sizeof(request.service), "%s", session->service);
	text_format(request.remote, sizeof(request.remote), "%s", session->remote);
	if (!request.lists_too_long) {
		request.group_count = (uint32_t)account->group_count;
		request.rule_count = (uint32_t)match->rule_count;
		memcpy(request.groups, account->groups, account->group_count * sizeof(gid_t));
		memcpy(request.rules, match->rules, match->rule_count * sizeof(uint32_t));
	}
	return ask_helper(WIRE_SESSION, &request, answer, ticket, err);
}

int spawn_for_attach(uid_t uid, int session, struct error *err)
{
	struct helper_request request = { .fds = { session }, .uid = uid };
	struct helper_answer answer;

	return ask_helper(WIRE_ATTACH, &request, &answer, NULL, err);
}

bool spawn_for_expiry(const char *service, bool by_password)
{
	struct helper_request request = { .fds = { -1 }, .by_password = by_password };
	struct helper_answer answer = { 0 };
	struct error ignored;

	text_format(request.service, sizeof(request.service), "%s", service);
	return ask_helper(WIRE_EXPIRY, &request, &answer, NULL, &ignored) == 0 &&
	       answer.expiry_ignored;
}

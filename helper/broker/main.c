/*
 * sandlock-broker: runs the host's passwd and crontab for one login, outside its walls, where their
 * setuid and setgid bits work. The arguments are the PAM service by which the login came, and the
 * tools that the policy allows.
 *
 * It has no capability and is not root. Its effective uid is the user's; its real and saved ones
 * are the system account's, so that the user can neither signal nor trace it. This is a trust
 * boundary: the table below is all that can be asked, and no argument, path or variable comes from
 * the user.
 */
#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/identity.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/pam/jobs.h"
#include "lib/state/turns.h"
#include "lib/wire/broker.h"
#include "lib/wire/wire.h"

#define TOOL_SECONDS 300
/* For a tool to finish writing once its login is over. */
#define LAST_SECONDS 2
/* The broker and its tools run outside the budget. These two hold for all of an account's. */
#define REQUEST_RATE ((struct rate_limit){ 20, 500 * MSEC })
#define TOOLS_AT_ONCE 4
#define TURN_SECONDS 30
#define TURN_PAUSE (100 * MSEC)
#define MAX_JOBS TURNS_QUEUE_LENGTH
#define EXIT_CANNOT_RUN 126

static const struct request {
	enum broker_request type;
	const char *tool, *argument;
} requests[] = {
	{ BROKER_PASSWD, "passwd", NULL },
	{ BROKER_CRONTAB_LIST, "crontab", "-l" },
	{ BROKER_CRONTAB_REMOVE, "crontab", "-r" },
	{ BROKER_CRONTAB_INSTALL, "crontab", "-" },
};

static const struct request *find_request(uint16_t type, char **allowed)
{
	for (const struct request *request = requests; request < requests + ARRAY_SIZE(requests);
	     request++)
		for (char **tool = allowed; *tool; tool++)
			if (request->type == type && strcmp(request->tool, *tool) == 0)
				return request;
	return NULL;
}

/* The spool is outside every limit of the user's. */
static bool is_small_for_good(int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat status;

	return seals >= 0 && (seals & BROKER_SEALS) == BROKER_SEALS && fstat(fd, &status) == 0 &&
	       status.st_size <= BROKER_MAX_CRONTAB;
}

/* Under fs_noexec the caller can make no memfd, and sends a pipe that holds the whole table. */
static int seal_if_pipe(int fd)
{
	AUTO_CLOSE int copy = -1;

	if (fcntl(fd, F_GETPIPE_SZ) < 0)
		return 0;
	copy = memfd_create("crontab", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (copy < 0 ||
	    splice(fd, NULL, copy, &(off_t){ 0 }, BROKER_MAX_CRONTAB + 1, SPLICE_F_NONBLOCK) < 0 ||
	    fcntl(copy, F_ADD_SEALS, BROKER_SEALS) < 0)
		return -1;
	return dup3(copy, fd, O_CLOEXEC);
}

/* A program that changed no id would be the user's to trace, and so a way out of the walls. */
static bool changes_id(const char *path)
{
	struct statvfs mount;
	struct stat file;

	return statvfs(path, &mount) == 0 && !(mount.f_flag & ST_NOSUID) &&
	       stat(path, &file) == 0 && file.st_uid == 0 &&
	       !(file.st_mode & (S_IWGRP | S_IWOTH)) &&
	       (file.st_mode & S_ISUID || (file.st_mode & S_ISGID && file.st_gid != getegid()));
}

/* The sender shares the offset, and by winding it back could feed the spool without end. */
static int reopen_input(void)
{
	AUTO_CLOSE int own = open(path_of_fd(STDIN_FILENO).text, O_RDONLY | O_CLOEXEC);

	return own < 0 ? -1 : dup2(own, STDIN_FILENO);
}

/* The stacks are read anew each time, as cron reads them for each job. */
static int require_confined_jobs(const char *service, struct error *err)
{
	AUTO_STACKS struct stacks stacks = { 0 };
	const struct stack_line *logins;
	struct account account;
	struct job_gap gap;
	bool confined;

	if (stacks_read(&stacks, err) < 0 || account_by_uid(&account, geteuid(), err) < 0)
		return -1;
	logins = stack_our_line(stacks_in_force(&stacks, service));
	confined = jobs_are_confined(&stacks, SCHEDULER_CRON,
				     logins ? stack_line_arguments(logins).conf : SANDLOCK_CONF,
				     &account, &gap);
	account_free(&account);
	if (confined)
		return 0;
	log_system(LOG_WARNING, "refused the crontab of uid %u: %s", geteuid(), gap.cause);
	return fail(err,
		    "the crontab is not installed, as its jobs could run unconfined: %s; the "
		    "administrator should %s",
		    gap.cause, gap.fix);
}

/* Any line but a blank one, a comment or a variable. Cron also ends a command at a NUL. */
static int require_few_jobs(int table, struct error *err)
{
	AUTO_FREE char *text = calloc(1, BROKER_MAX_CRONTAB + 1);
	ssize_t size = text ? pread(table, text, BROKER_MAX_CRONTAB, 0) : -1;
	size_t jobs = 0;

	if (size < 0)
		return fail_errno(err, "cannot read the crontab");
	for (const char *line = text; line < text + size; line += strcspn(line, "\n") + 1) {
		unsigned char first = line[strspn(line, " \t")];

		jobs += !isalpha(first) && !strchr("\n#_'\"", first);
	}
	if (jobs <= MAX_JOBS)
		return 0;
	return fail(err,
		    "the crontab is not installed: it has %zu jobs, and may have at most %d; "
		    "remove some, or run several from one script",
		    jobs, MAX_JOBS);
}

static int admit_crontab(int table, const char *service, struct error *err)
{
	if (seal_if_pipe(table) < 0)
		return fail_errno(err, "cannot copy the crontab");
	if (!is_small_for_good(table))
		return fail(err, "a crontab may hold at most %s",
			    text_size(BROKER_MAX_CRONTAB).text);
	return require_few_jobs(table, err) < 0 ? -1 : require_confined_jobs(service, err);
}

static _Noreturn void become(const struct request *request, const char *path, const int *fds)
{
	const char *const argv[] = { request->tool, request->argument, NULL };
	const char *const environment[] = {
		"PATH=/usr/sbin:/usr/bin:/sbin:/bin",
		request->type == BROKER_PASSWD ? NULL : "XDG_CACHE_HOME=" BROKER_NO_CACHE, NULL
	};
	uid_t user = geteuid();

	for (int fd = BROKER_STDIN; fd <= BROKER_STDERR; fd++)
		if (dup2(fds[fd], fd) < 0)
			_exit(EXIT_CANNOT_RUN);
	/* A change of the real uid alone does not open this process to tracing, nor does the exec.
	 */
	if ((request->type != BROKER_CRONTAB_INSTALL || reopen_input() >= 0) &&
	    fd_close_others(NULL, 0) == 0 && identity_set_uids(user, user, user) == 0)
		execve(path, (char *const *)argv, (char *const *)environment);
	log_stderr("cannot run %s: %s", path, strerror(errno));
	_exit(EXIT_CANNOT_RUN);
}

/* Nothing is asked of the socket, so this ends early only when the login does. */
static void rest(void)
{
	if (fd_wait(BROKER_SOCKET_FD, 0, clock_now() + TURN_PAUSE) == 0)
		exit(EXIT_SUCCESS);
}

static int await_turn(struct error *err)
{
	int64_t deadline = clock_after(clock_now(), TURN_SECONDS), denied;

	while (!turns_take(BROKER_TURNS_FD, TURN_TOOL, TOOLS_AT_ONCE)) {
		if (clock_now() >= deadline)
			return fail(err,
				    "an account may run passwd and crontab %d at a time; end one "
				    "in another login, and try again",
				    TOOLS_AT_ONCE);
		rest();
	}
	while (!turns_rate_allows(BROKER_TURNS_FD, RATE_TOOLS, REQUEST_RATE, &denied))
		rest();
	return 0;
}

/* False if the tool has to be killed. */
static bool await_tool(int pidfd)
{
	struct pollfd ends[] = { { .fd = pidfd, .events = POLLIN }, { .fd = BROKER_SOCKET_FD } };

	return poll(ends, ARRAY_SIZE(ends), TOOL_SECONDS * 1000) > 0 &&
	       fd_wait(pidfd, POLLIN, clock_after(clock_now(), LAST_SECONDS)) == 0;
}

static int run_tool(const struct request *request, const int *fds, int *status, struct error *err)
{
	AUTO_CLOSE int pidfd = -1;
	char path[64];
	pid_t pid;

	text_format(path, sizeof(path), BROKER_TOOL_DIR "%s", request->tool);
	if (!changes_id(path))
		return fail(err, "%s is not root's, or is neither setuid nor setgid; reinstall it",
			    path);
	pid = child_fork(NULL);
	if (pid < 0)
		return fail_errno(err, "cannot start %s", request->tool);
	if (pid == 0)
		become(request, path, fds);
	pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (pidfd < 0 || !await_tool(pidfd))
		(void)kill(pid, SIGKILL);
	if ((*status = child_wait(pid)) < 0)
		return fail_errno(err, "cannot wait for %s", request->tool);
	log_system(LOG_INFO, "event=account-tool uid=%u tool=%s%s status=%d", geteuid(),
		   request->tool, request->argument ? request->argument : "", *status);
	return 0;
}

static void serve(const struct message *message, const char *service, char **allowed)
{
	const struct request *request = find_request(message->type, allowed);
	int reply = message->fds[BROKER_REPLY], status = 0, sent;
	struct error err;

	if (!request)
		error_format(&err, 0, "account_tools does not allow that");
	if (!request || await_turn(&err) < 0 ||
	    (request->type == BROKER_CRONTAB_INSTALL &&
	     admit_crontab(message->fds[BROKER_STDIN], service, &err) < 0) ||
	    run_tool(request, message->fds, &status, &err) < 0)
		sent = wire_send_error(reply, &err, 0);
	else
		sent = message_send_data(reply, WIRE_OK, &status, sizeof(status), 0);
	turns_leave(BROKER_TURNS_FD, TURN_TOOL);
	if (sent < 0)
		log_debug("a caller left before it was answered");
}

int main(int argc, char **argv)
{
	struct rate messages = { 0 };
	int64_t denied;

	if (argc < 3 || getuid() == geteuid() || geteuid() == 0) {
		log_stderr("this program is started by sandlock's helper; see account_tools");
		return 2;
	}
	/* The exec has made the saved uid the user's. */
	if (identity_set_uids(SAME_UID, SAME_UID, getuid()) < 0 || prctl(PR_SET_DUMPABLE, 0L) < 0) {
		log_system(LOG_ERR, "the broker cannot protect itself: %s", strerror(errno));
		return EXIT_FAILURE;
	}
	for (;;) {
		struct message message = { 0 };

		if (message_receive(BROKER_SOCKET_FD, &message, NEVER) < 0 && errno == ECONNRESET)
			return EXIT_SUCCESS;
		if (message.fd_count == BROKER_FD_COUNT)
			serve(&message, argv[1], argv + 2);
		message_close_fds(&message);
		while (!rate_allows(&messages, REQUEST_RATE, &denied))
			rest();
	}
}

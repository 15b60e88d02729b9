/*
 * sandlock-deputy DIR FILE: runs `sandlock manage` as root for one confined manager, in whose
 * logins sudo cannot work. The arguments name the socket of that manager's sandbox, with which it
 * ends.
 *
 * This is a trust boundary. The kernel says who is asking. Only words come from them: no descriptor
 * and no variable. `manage` has the table of what they can mean, and checks each act against the
 * policy of that moment. Its output goes back through pipes, so root writes to no file of theirs.
 */
#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/base/alarm.h"
#include "lib/base/child.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/rate.h"
#include "lib/base/text.h"
#include "lib/sandbox/tag.h"
#include "lib/wire/address.h"
#include "lib/wire/deputy.h"
#include "lib/wire/wire.h"

/* The commands run outside the manager's budget. The burst is one for each member of a class. */
#define AT_ONCE 4
#define COMMAND_RATE ((struct rate_limit){ 600, 200 * MSEC })
#define REFUSAL_PAUSE MSEC
#define REQUEST_TIME (30 * SECOND)

struct deputy {
	struct address logins;
	struct rate commands, refusals;
	int running;
};

struct client {
	int socket, pidfd;
	pid_t pid;
};

static int admit(struct deputy *deputy, struct client *client, struct error *err)
{
	socklen_t size = sizeof(struct ucred);
	struct ucred peer;
	struct tag tag;
	int64_t denied;

	if (getsockopt(client->socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
	    (client->pidfd = (int)syscall(SYS_pidfd_open, peer.pid, 0)) < 0)
		return fail_errno(err, "cannot tell who is asking");
	client->pid = peer.pid;
	if (fd_wait(client->socket, POLLIN, 0) == 0)
		return fail(err, "the request came before the deputy's greeting");
	if (peer.uid != deputy->logins.uid || !tag_get(peer.pid, &tag) ||
	    tag.sandbox != address_login_sandbox(&deputy->logins))
		return fail(err, "a deputy serves only the confined logins of its manager");
	if (tag_is_nested(peer.pid))
		return fail(err, DEPUTY_NOT_IN_RUN);
	if (tag_is_sealed(peer.pid))
		return fail(err, DEPUTY_NOT_IN_EXAM);
	if (deputy->running >= AT_ONCE)
		return fail(err,
			    "a manager may run %d such commands at a time; wait for one to end",
			    AT_ONCE);
	if (!rate_allows(&deputy->commands, COMMAND_RATE, &denied))
		return fail(err, "too many commands; try again, and name several accounts in one");
	return 0;
}

/*
 * A run could connect and exit, so that its pid has passed to a process of the login when admit()
 * looks. So the request, which came later, must be from the process that was admitted.
 */
static int await_request(const struct client *client, struct error *err)
{
	union {
		struct cmsghdr head;
		char bytes[CMSG_SPACE(sizeof(struct ucred))];
	} control = { .bytes = { 0 } };
	struct msghdr packet = { .msg_control = &control, .msg_controllen = sizeof(control) };
	struct ucred sender;

	if (fd_wait(client->socket, POLLIN, clock_now() + REQUEST_TIME) < 0 ||
	    recvmsg(client->socket, &packet, MSG_PEEK | MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0 ||
	    setsockopt(client->socket, SOL_SOCKET, SO_PASSCRED, &(int){ 0 }, sizeof(int)) < 0)
		return fail_errno(err, "the deputy cannot read the request");
	memcpy(&sender, control.bytes + CMSG_LEN(0), sizeof(sender));
	if (control.head.cmsg_type != SCM_CREDENTIALS || sender.pid != client->pid ||
	    fd_wait(client->pidfd, POLLIN, 0) == 0)
		return fail(err, "the request is not from the process that connected");
	return 0;
}

static int receive_words(int client, const char *words[DEPUTY_MAX_WORDS], struct error *err)
{
	static char bytes[DEPUTY_MAX_SIZE];
	struct message request = { .data = bytes, .size = sizeof(bytes), .refuse_fds = true };
	size_t count = 0;

	if (message_receive(client, &request, 0) < 0)
		return fail_errno(err, "the deputy cannot read the request");
	if (request.type != WIRE_MANAGE || request.size == 0 || bytes[request.size - 1] != '\0')
		return fail(err, "the request is garbled");
	for (const char *word = bytes; word < bytes + request.size; word += strlen(word) + 1) {
		if (count == DEPUTY_MAX_WORDS)
			return fail(err, "the command has more than %d words; use --group",
				    DEPUTY_MAX_WORDS);
		words[count++] = word;
	}
	return 0;
}

/* Returns the end to write to, and adds the other to the message. */
static int add_pipe(struct message *message)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;
	message->fds[message->fd_count++] = ends[0];
	return ends[1];
}

static int serve(const struct client *client, uid_t manager, struct error *err)
{
	const char *argv[2 + DEPUTY_MAX_WORDS + 1] = { "sandlock", "manage" };
	struct message pipes = { .type = WIRE_OK };
	AUTO_CLOSE int out = add_pipe(&pipes), errors = add_pipe(&pipes);
	char variable[32], command[32];
	int status;

	if (out < 0 || errors < 0 ||
	    setsockopt(client->socket, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) < 0 ||
	    message_send(client->socket, &pipes, 0) < 0)
		return fail_errno(err, "the deputy cannot hand its pipes over");
	message_close_fds(&pipes);
	if (await_request(client, err) < 0 || receive_words(client->socket, argv + 2, err) < 0)
		return -1;
	text_format(variable, sizeof(variable), "SUDO_UID=%u", manager);
	status = child_wait(child_spawn(&(struct child_program){
		SANDLOCK_COMMAND, argv, (char *const[]){ variable, NULL },
		CHILD_FDS({ out, STDOUT_FILENO }, { errors, STDERR_FILENO }), .only_stdio = true,
		.reset_signals = true }));
	if (status < 0)
		return fail_errno(err, "the deputy cannot run " SANDLOCK_COMMAND);
	log_system(LOG_INFO, "event=manage by_uid=%u command=%s status=%d", manager,
		   text_quote(command, sizeof(command), argv[2]), status);
	if (message_send_data(client->socket, WIRE_OK, &status, sizeof(status), 0) < 0)
		return fail_errno(err, "the deputy cannot answer");
	return 0;
}

static int refuse(int client, const struct error *err)
{
	if (wire_send_error(client, err, 0) < 0)
		log_debug("a caller left before it was answered");
	return EXIT_FAILURE;
}

static int start_serving(struct deputy *deputy, const struct client *client, struct error *err)
{
	pid_t pid = child_fork(NULL);

	if (pid < 0)
		return fail_errno(err, "the deputy cannot fork");
	if (pid == 0)
		_exit(close(DEPUTY_SOCKET_FD) < 0 || serve(client, deputy->logins.uid, err) < 0
			      ? refuse(client->socket, err)
			      : EXIT_SUCCESS);
	deputy->running++;
	return 0;
}

static void take_client(struct deputy *deputy)
{
	struct client client = { accept4(DEPUTY_SOCKET_FD, NULL, NULL, SOCK_CLOEXEC), .pidfd = -1 };
	struct error err;
	char reason[256];
	int64_t denied;

	/* If accept4() has failed, so does admit(). */
	if (admit(deputy, &client, &err) < 0 || start_serving(deputy, &client, &err) < 0) {
		if (rate_allows(&deputy->refusals, REFUSAL_RATE, &denied))
			log_system(LOG_NOTICE, "event=manage by_uid=%u refused=%s",
				   deputy->logins.uid,
				   text_quote(reason, sizeof(reason), err.text));
		(void)refuse(client.socket, &err);
		clock_pause(REFUSAL_PAUSE);
	}
	fd_close(&client.pidfd);
	/* Unread messages may carry descriptors, and dropping a lingering socket can take long. */
	alarm_start(MSEC);
	fd_close(&client.socket);
	alarm_stop();
}

static int serve_until_end(struct deputy *deputy)
{
	AUTO_CLOSE int children = -1;
	sigset_t exits;

	if (sigemptyset(&exits) < 0 || sigaddset(&exits, SIGCHLD) < 0 ||
	    sigprocmask(SIG_BLOCK, &exits, NULL) < 0 ||
	    (children = signalfd(-1, &exits, SFD_CLOEXEC)) < 0)
		return -1;
	for (;;) {
		struct pollfd waits[] = { { DEPUTY_SUPERVISOR_FD, POLLIN, 0 },
					  { children, POLLIN, 0 },
					  { DEPUTY_SOCKET_FD, POLLIN, 0 } };
		struct signalfd_siginfo info;

		if (TEMP_FAILURE_RETRY(poll(waits, ARRAY_SIZE(waits), -1)) < 0 ||
		    (waits[1].revents && read(children, &info, sizeof(info)) < 0))
			return -1;
		if (waits[0].revents)
			return 0;
		while (waitpid(-1, NULL, WNOHANG) > 0)
			deputy->running--;
		if (waits[2].revents)
			take_client(deputy);
	}
}

/* The account's next sandbox may have put the socket of its own deputy there by now. */
static void remove_socket(const struct address *logins, ino_t own)
{
	AUTO_UNLOCK struct address_lock lock = ADDRESS_LOCK_INIT;
	const struct address address = address_of_deputy(logins);
	struct stat file;
	struct error err;

	if (address_lock(&lock, logins, clock_now() + REQUEST_TIME, &err) == 0 &&
	    fstatat(lock.dir, address.file, &file, AT_SYMLINK_NOFOLLOW) == 0 && file.st_ino == own)
		(void)unlinkat(lock.dir, address.file, 0);
}

int main(int argc, char **argv)
{
	struct deputy deputy = { 0 };
	struct stat socket;
	int result;

	if (argc != 3 || getuid() != 0 || !address_parse(&deputy.logins, argv[1], argv[2]) ||
	    lstat(address_of_deputy(&deputy.logins).socket.sun_path, &socket) < 0) {
		log_stderr("this program is started by sandlock's helper; see `sandlock manage`");
		return 2;
	}
	result = fd_close_others((int[]){ DEPUTY_SOCKET_FD, DEPUTY_SUPERVISOR_FD }, 2) < 0
			 ? -1
			 : serve_until_end(&deputy);
	if (result < 0)
		log_system(LOG_ERR, "the deputy of uid %u has failed: %s", deputy.logins.uid,
			   strerror(errno));
	remove_socket(&deputy.logins, socket.st_ino);
	return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

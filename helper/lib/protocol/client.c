/* Talking to a supervisor from outside. */
#include "lib/protocol/client.h"

#include <fcntl.h>
#include <poll.h>
#include <stddef.h>
#include <sys/socket.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/protocol/purge.h"

#define PEER "the supervisor"
#define ANSWER_TIMEOUT (5 * SECOND)
#define END_STRING(array) ((array)[sizeof(array) - 1] = '\0')

int client_connect(const struct address *address, int64_t deadline, struct error *err)
{
	int timeout_ms = clock_timeout_ms(deadline);
	struct timeval timeout = { timeout_ms / 1000, timeout_ms % 1000 * 1000L };
	AUTO_CLOSE int fd = socket(
		AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | (timeout_ms ? 0 : SOCK_NONBLOCK), 0);
	struct ucred peer;
	socklen_t size = sizeof(peer);

	/* The send timeout is what bounds the wait for room in a full backlog. */
	if (fd < 0 || fd_move_above_stdio(&fd) < 0 ||
	    (timeout_ms > 0 &&
	     setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0))
		return fail_errno(err, "cannot make a socket");
	if (connect(fd, (const void *)&address->socket, sizeof(address->socket)) < 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0) {
		if (errno == EAGAIN)
			errno = ETIMEDOUT;
		return fail_errno(err, "cannot reach the supervisor at %s",
				  address->socket.sun_path);
	}
	/*
	 * The socket of a login's sandbox is made by root, and that of a run by its owner. Inside a
	 * user namespace root has no uid, but there the caller can only be asking about itself.
	 */
	if (peer.uid != (address->name[0] ? address->uid : 0) && geteuid() != address->uid)
		return fail(err, "%s is served by uid %u, not by a supervisor; remove it",
			    address->socket.sun_path, peer.uid);
	return take_fd(&fd);
}

int client_send(int socket, enum wire_type type, const void *data, size_t size, int64_t deadline,
		struct error *err)
{
	if (message_send_data(socket, type, data, size, deadline) < 0)
		return fail_errno(err, "cannot write to " PEER);
	return 0;
}

int client_expect_ok(int socket, int64_t deadline, struct error *err)
{
	struct message message = { .refuse_fds = true };

	return wire_expect(socket, WIRE_OK, &message, PEER, deadline, err);
}

/* An ordinary user's supervisor is theirs to replace, so root trusts nothing in its report. */
static bool tidy_report(struct report *report, size_t size)
{
	const size_t fixed = offsetof(struct report, listed);

	if (size < fixed || report->listed_count > REPORT_MAX_PROCESSES ||
	    size != fixed + report->listed_count * sizeof(report->listed[0]) ||
	    report->event_count > REPORT_MAX_EVENTS || report->state > STATE_STOPPING ||
	    report->terms.on_exec_count > ON_EXEC_MAX)
		return false;
	END_STRING(report->name);
	END_STRING(report->user);
	for (size_t i = 0; i < report->terms.on_exec_count; i++)
		END_STRING(report->terms.on_exec[i].program);
	for (size_t i = 0; i < report->listed_count; i++)
		END_STRING(report->listed[i].command);
	for (size_t i = 0; i < report->event_count; i++) {
		END_STRING(report->events[i].command);
		END_STRING(report->events[i].action);
		END_STRING(report->events[i].text);
		if (report->events[i].setting < 0 || report->events[i].setting >= SET_COUNT)
			return false;
	}
	return true;
}

int client_expect_report(int socket, struct report *report, int64_t deadline, struct error *err)
{
	struct message message = { .data = report, .size = sizeof(*report), .refuse_fds = true };

	if (wire_expect(socket, WIRE_REPORT, &message, PEER, deadline, err) < 0)
		return -1;
	return tidy_report(report, message.size) ? 0 : fail(err, PEER "'s report is garbled");
}

int client_expect_outcome(int socket, struct outcome *outcome, int64_t deadline, struct error *err)
{
	struct message message = { .data = outcome, .size = sizeof(*outcome), .refuse_fds = true };

	if (wire_expect(socket, WIRE_OUTCOME, &message, PEER, deadline, err) < 0)
		return -1;
	END_STRING(outcome->reason);
	return message.size == sizeof(*outcome) ? 0 : fail(err, PEER "'s answer is garbled");
}

int client_stop(const struct address *address, struct error *err)
{
	AUTO_FREE struct report *report = malloc(sizeof(*report));
	int64_t deadline = clock_now() + ANSWER_TIMEOUT;
	struct stop_request stop = { .scope = STOP_ALL };
	struct status_request status = { 0 };
	AUTO_CLOSE int socket = -1;
	struct outcome outcome;

	if (!report)
		return fail_errno(err, "cannot stop the sandbox");
	socket = client_connect(address, deadline, err);
	if (socket < 0)
		return err->errnum == ENOENT || err->errnum == ECONNREFUSED ? 0 : -1;
	/* The report says how long the stop may take. */
	if (client_send(socket, WIRE_STATUS, &status, sizeof(status), deadline, err) < 0 ||
	    client_expect_report(socket, report, deadline, err) < 0)
		return err->errnum == ECONNRESET ? 0 : -1;
	deadline = clock_after(clock_now() + ANSWER_TIMEOUT, MAX(report->terms.stop_grace, 0));
	if (client_send(socket, WIRE_STOP, &stop, sizeof(stop), deadline, err) < 0 ||
	    client_expect_outcome(socket, &outcome, deadline, err) < 0)
		return err->errnum == ECONNRESET ? 0 : -1;
	return fd_wait(socket, POLLIN, deadline) < 0 ? fail_errno(err, PEER " did not exit") : 0;
}

int client_clear_dead(const struct address *address, const struct address_lock *lock,
		      struct error *err)
{
	int ended = address->name[0] ? 0 : purge_sandbox(address_login_sandbox(address));

	if (unlinkat(lock->dir, address->file, 0) < 0 && errno != ENOENT)
		return fail_errno(err, "cannot remove %s", address->socket.sun_path);
	return ended;
}

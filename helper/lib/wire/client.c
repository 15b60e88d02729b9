/* Talking to a supervisor from outside. */
#include "lib/wire/client.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/wire/protocol.h"

#define PEER "the supervisor"
#define ANSWER_TIMEOUT (5 * SECOND)
#define RACE_TIME SECOND

/*
 * When a flood fills the backlog, each free place goes to a caller that is running on another core
 * before one that sleeps can wake. So this races for a moment, and only then sleeps.
 */
static int connect_by(int fd, const struct sockaddr_un *to, int64_t deadline)
{
	int64_t race_ends = MIN(deadline, clock_now() + RACE_TIME);
	struct timeval timeout;
	int result, left;

	do
		result = connect(fd, (const void *)to, sizeof(*to));
	while (result < 0 && errno == EAGAIN && clock_now() < race_ends);
	left = clock_timeout_ms(deadline);
	if ((result < 0 && errno != EAGAIN) || left == 0)
		return result;
	/* The send timeout is what bounds that sleep. */
	timeout = (struct timeval){ left / 1000, left % 1000 * 1000L };
	if (fcntl(fd, F_SETFL, 0) < 0 ||
	    (left > 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0))
		return -1;
	return result == 0 ? 0 : connect(fd, (const void *)to, sizeof(*to));
}

int client_connect(const struct address *address, int64_t deadline, struct error *err)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (fd < 0 || fd_move_above_stdio(&fd) < 0)
		return fail_errno(err, "cannot make a socket");
	if (connect_by(fd, &address->socket, deadline) < 0 ||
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
	if (peer.uid != address_owner(address) && geteuid() != address->uid)
		return fail(err, "%s is served by uid %u, not by a supervisor; remove it",
			    address->socket.sun_path, peer.uid);
	return take_fd(&fd);
}

int client_send(int socket, enum wire_type type, const void *request, int64_t deadline,
		struct error *err)
{
	if (messages_send(socket, type, request, deadline) < 0)
		return fail_errno(err, "cannot write to " PEER);
	return 0;
}

/* An ordinary user's supervisor is theirs to replace, so root trusts nothing in its report. */
static int tidy_report(struct report *report, struct error *err)
{
	uint32_t kept = 0;

	/* A newer supervisor may tell of a limit that has no name here. */
	for (size_t i = 0; i < report->event_count; i++)
		if (report->events[i].setting >= 0 && report->events[i].setting < SET_COUNT)
			report->events[kept++] = report->events[i];
	report->event_count = kept;
	return report->state > STATE_STOPPING ? fail(err, PEER "'s report is garbled") : 0;
}

int client_receive(int socket, enum wire_type type, void *answer, int64_t deadline,
		   struct error *err)
{
	enum fields_reading reading = type == WIRE_WELCOME ? FIELDS_TO_OBEY : FIELDS_TO_SHOW;

	if (fields_expect(socket, type, messages_fields(type), answer, reading, PEER, deadline,
			  err) == 0)
		return type == WIRE_REPORT ? tidy_report(answer, err) : 0;
	if (err->errnum == EPROTONOSUPPORT) {
		error_format(err, 0,
			     "the running sandbox belongs to another version of sandlock; root can "
			     "end it with `sandlock stop`");
		err->errnum = EPROTONOSUPPORT;
	}
	return -1;
}

enum wire_type client_answer_type(enum wire_type request)
{
	if (request == WIRE_JOIN || request == WIRE_SHARED)
		return WIRE_WELCOME;
	if (request == WIRE_STOP || request == WIRE_SWEEP || request == WIRE_ANNOUNCE)
		return WIRE_OUTCOME;
	return request == WIRE_STATUS ? WIRE_REPORT : WIRE_OK;
}

int client_call(int socket, enum wire_type type, const void *request, void *answer,
		int64_t deadline, struct error *err)
{
	if (client_send(socket, type, request, deadline, err) < 0)
		return -1;
	return client_receive(socket, client_answer_type(type), answer, deadline, err);
}

int client_stop(const struct address *address, struct error *err)
{
	AUTO_FREE struct report *report = malloc(sizeof(*report));
	int64_t deadline = clock_now() + ANSWER_TIMEOUT;
	AUTO_CLOSE int socket = client_connect(address, deadline, err);
	struct stop_request stop = { .scope = STOP_ALL };
	struct status_request status = { 0 };
	struct outcome outcome;

	if (!report)
		return fail_errno(err, "cannot stop the sandbox");
	/* The report says how long the stop may take. */
	if (socket < 0 || client_call(socket, WIRE_STATUS, &status, report, deadline, err) < 0)
		return client_found_none(err) ? 0 : -1;
	deadline =
		clock_add(clock_now() + ANSWER_TIMEOUT, MAX(report->terms.of[SET_STOP_GRACE], 0));
	if (client_call(socket, WIRE_STOP, &stop, &outcome, deadline, err) < 0)
		return err->errnum == ECONNRESET ? 0 : -1;
	return fd_wait(socket, POLLIN, deadline) < 0 ? fail_errno(err, PEER " did not exit") : 0;
}

/* Talking to a supervisor from outside. */
#include "lib/protocol/client.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/protocol/messages.h"
#include "lib/protocol/v1.h"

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

int client_expect_ok(int socket, int64_t deadline, struct error *err)
{
	struct message message = { .refuse_fds = true };

	return wire_expect(socket, WIRE_OK, &message, PEER, deadline, err);
}

void client_disconnect(struct connection *connection)
{
	fd_close(&connection->socket);
	free(connection->request);
	*connection = CONNECTION_INIT;
}

static int transmit(struct connection *connection, const struct address *address, int64_t deadline,
		    struct error *err)
{
	if (connection->socket < 0 &&
	    (connection->socket = client_connect(address, deadline, err)) < 0)
		return -1;
	if (connection->v1)
		return v1_send(connection->socket, connection->type, connection->request, deadline,
			       err);
	if (messages_send(connection->socket, connection->type, connection->request, deadline) < 0)
		return fail_errno(err, "cannot write to " PEER);
	return 0;
}

int client_send(struct connection *connection, const struct address *address, enum wire_type type,
		const void *request, int64_t deadline, struct error *err)
{
	size_t size = messages_size(type);

	free(take_ptr(connection->request));
	connection->type = type;
	if (size > 0) {
		connection->request = malloc(size);
		if (!connection->request)
			return fail_errno(err, "cannot write to " PEER);
		memcpy(connection->request, request, size);
	}
	return transmit(connection, address, deadline, err);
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

static int receive(const struct connection *connection, enum wire_type type, void *answer,
		   int64_t deadline, struct error *err)
{
	enum fields_reading reading = type == WIRE_WELCOME ? FIELDS_TO_OBEY : FIELDS_TO_SHOW;
	int result = connection->v1 ? v1_expect(connection->socket, type, answer, deadline, err)
				    : fields_expect(connection->socket, type, messages_fields(type),
						    answer, reading, PEER, deadline, err);

	return result == 0 && type == WIRE_REPORT ? tidy_report(answer, err) : result;
}

int client_receive(struct connection *connection, const struct address *address,
		   enum wire_type type, void *answer, int64_t deadline, struct error *err)
{
	if (receive(connection, type, answer, deadline, err) == 0)
		return 0;
	if (connection->v1 || err->errnum != EPROTONOSUPPORT)
		return -1;
	/* That is how the first release answers named fields. It has done nothing, and hung up. */
	connection->v1 = true;
	fd_close(&connection->socket);
	if (transmit(connection, address, deadline, err) < 0)
		return -1;
	if (deadline != 0)
		return receive(connection, type, answer, deadline, err);
	err->errnum = EINPROGRESS;
	return -1;
}

int client_stop(const struct address *address, struct error *err)
{
	AUTO_DISCONNECT struct connection connection = CONNECTION_INIT;
	AUTO_FREE struct report *report = malloc(sizeof(*report));
	int64_t deadline = clock_now() + ANSWER_TIMEOUT;
	struct stop_request stop = { .scope = STOP_ALL };
	struct status_request status = { 0 };
	struct outcome outcome;

	if (!report)
		return fail_errno(err, "cannot stop the sandbox");
	/* The report says how long the stop may take. */
	if (client_send(&connection, address, WIRE_STATUS, &status, deadline, err) < 0 ||
	    client_receive(&connection, address, WIRE_REPORT, report, deadline, err) < 0)
		return client_found_none(err) ? 0 : -1;
	deadline =
		clock_after(clock_now() + ANSWER_TIMEOUT, MAX(report->terms.of[SET_STOP_GRACE], 0));
	if (client_send(&connection, address, WIRE_STOP, &stop, deadline, err) < 0 ||
	    client_receive(&connection, address, WIRE_OUTCOME, &outcome, deadline, err) < 0)
		return err->errnum == ECONNRESET ? 0 : -1;
	return fd_wait(connection.socket, POLLIN, deadline) < 0
		       ? fail_errno(err, PEER " did not exit")
		       : 0;
}

/*
 * A supervisor's own event loop, fed requests on several connections. The input is a series of
 * records: a byte of flags, a message type, a length of two bytes, and that much data.
 */
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "fuzz.h"
#include "lib/wire/protocol.h"
#include "supervisor/inputs/inputs.h"
#include "supervisor/loop.h"

#define CONNECTIONS 4
#define RECORD_HEAD 4
#define MAX_RECORDS 24
/* The low bits of the flags pick the connection. */
#define FLAG_ALTER 0x80 /* lay the data over a sound message of that type */

/* Linked in the place of log_system(), to spare the machine's log. */
void __wrap_log_system(int priority, const char *format, ...);
void __wrap_log_system(int priority, const char *format, ...)
{
	(void)priority;
	(void)format;
}

/* The first connection is the starter's. The others come through the socket, and are root's. */
static void set_up(struct sandbox *sandbox, bool run, int connections[CONNECTIONS])
{
	const struct sockaddr_un address = { AF_UNIX, "\0control" };
	int listening = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0), starter;
	struct error err;

	*sandbox = (struct sandbox){ .address = { .uid = 5000, .name = { run ? 'r' : '\0' } },
				     .user = "ann",
				     .id = 1,
				     .dir = -1,
				     .began = clock_now(),
				     .narrowed = BUDGET_UNLIMITED,
				     .budget = BUDGET_UNLIMITED,
				     .keeper_pipe = -1,
				     .can_throttle = true };
	memset(sandbox->shared.fds, -1, sizeof(sandbox->shared.fds));
	require(listening >= 0 && bind(listening, (const void *)&address, sizeof(address)) == 0);
	require(listen(listening, CONNECTIONS) == 0 && message_pair(connections, &starter) == 0);
	require(loop_setup(sandbox, &err) == 0 && control_setup(sandbox, listening, starter) == 0);
	for (size_t i = 1; i < CONNECTIONS; i++) {
		connections[i] = socket(AF_UNIX, SOCK_SEQPACKET, 0);
		require(connections[i] >= 0 &&
			connect(connections[i], (const void *)&address, sizeof(address)) == 0);
	}
}

/* Chance would hardly ever get terms past their check. The caller frees the message's data. */
static void make_sound(struct message *message)
{
	enum wire_type type = message->type % WIRE_TYPE_COUNT;
	AUTO_FREE void *request = calloc(1, MAX(messages_size(type), 1));
	struct spec spec;

	require(request);
	spec_init(&spec, SPEC_LOGIN);
	/* Both start with their terms. */
	if (type == WIRE_JOIN || type == WIRE_RELOAD)
		terms_from_spec(request, &spec);
	require(fields_encode(messages_fields(type), request, message) == 0);
	message->fd_count = 0;
}

/* A request that does not fit in the socket's buffer is left out. */
static void queue_requests(const int connections[CONNECTIONS], const uint8_t *data, size_t size)
{
	for (int count = 0; count < MAX_RECORDS && size >= RECORD_HEAD; count++) {
		size_t given = MIN((size_t)(data[2] | data[3] << 8), size - RECORD_HEAD);
		struct message message = { .type = data[1] };
		AUTO_FREE uint8_t *body = NULL;

		make_sound(&message);
		body = message.data;
		if (!(data[0] & FLAG_ALTER))
			message.size = 0;
		for (size_t i = 0; i < given; i++)
			body[i] = data[RECORD_HEAD + i] ^ (i < message.size ? body[i] : 0);
		message.size = MAX(message.size, given);
		require(message_send(connections[data[0] % CONNECTIONS], &message, 0) == 0 ||
			errno == ETIMEDOUT);
		data += RECORD_HEAD + given;
		size -= RECORD_HEAD + given;
	}
	for (size_t i = 0; i < CONNECTIONS; i++)
		require(shutdown(connections[i], SHUT_WR) == 0);
}

/* The loop returns whenever no login is open, though some clients may not have been heard yet. */
static void serve(struct sandbox *sandbox)
{
	for (;;) {
		struct epoll_event event;
		struct source *source;

		require(loop_run(sandbox) == 0);
		if (epoll_wait(sandbox->epoll, &event, 1, 0) <= 0)
			return;
		source = event.data.ptr;
		source->ready(sandbox, source, event.events);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct sandbox sandbox;
	int connections[CONNECTIONS], first_free = dup(STDERR_FILENO);

	/* A supervisor searches /proc for its members and signals them, so it must be alone. */
	require(getppid() == 1 && first_free >= 0);
	set_up(&sandbox, size % 2, connections);
	queue_requests(connections, data, size);
	serve(&sandbox);
	require(LIST_EMPTY(&sandbox.logins) && LIST_EMPTY(&sandbox.control.clients));
	free(sandbox.account.timeline);
	require(close_range(first_free, ~0U, 0) == 0);
	return 0;
}

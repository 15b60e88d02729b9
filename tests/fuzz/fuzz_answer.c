/*
 * A supervisor's answers, as the command reads them. The owner of a run can send root anything.
 * The input is a message type, and then the data. With the type's high bit set, it is from a
 * supervisor of the first release, and is padded.
 */
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>

#include "fuzz.h"
#include "lib/protocol/client.h"
#include "lib/protocol/v1_layout.h"

#define FLAG_V1 0x80

/* Nothing listens there, so a request that is put again fails. */
static const struct address nowhere = { .socket = { AF_UNIX, "/nonexistent" } };

static void read_report(struct connection *peer, struct error *err)
{
	static struct report report;

	if (client_receive(peer, &nowhere, WIRE_REPORT, &report, 0, err) < 0)
		return;
	require(report.event_count <= REPORT_MAX_EVENTS);
	require(report.listed_count <= REPORT_MAX_PROCESSES);
	require(report.terms.on_exec_count <= ON_EXEC_MAX);
	require(report.state <= STATE_STOPPING);
	require_ended(report.name);
	require_ended(report.user);
	for (size_t i = 0; i < report.event_count; i++) {
		require(report.events[i].setting >= 0 && report.events[i].setting < SET_COUNT);
		require_ended(report.events[i].command);
		require_ended(report.events[i].action);
		require_ended(report.events[i].text);
	}
	for (size_t i = 0; i < report.listed_count; i++)
		require_ended(report.listed[i].command);
}

static void read_outcome(struct connection *peer, struct error *err)
{
	struct outcome outcome;

	if (client_receive(peer, &nowhere, WIRE_OUTCOME, &outcome, 0, err) == 0)
		require_ended(outcome.reason);
}

static void read_ok(struct connection *peer, struct error *err)
{
	require(client_receive(peer, &nowhere, WIRE_OK, NULL, 0, err) == 0 || err->text[0]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static void (*const readers[])(struct connection *,
				       struct error *) = { read_report, read_outcome, read_ok };
	static uint8_t body[2 * sizeof(struct report)];
	size_t length;

	if (size == 0 || size > sizeof(body))
		return 0;
	length = MAX(size - 1, data[0] & FLAG_V1 ? offsetof(struct v1_report, listed) : 0);
	memset(body, 0, length);
	memcpy(body, data + 1, size - 1);
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++) {
		AUTO_DISCONNECT struct connection peer = { .v1 = data[0] & FLAG_V1,
							   .type = WIRE_SWEEP };
		struct message message = { data[0] & ~FLAG_V1, body, length, .named = !peer.v1 };
		AUTO_CLOSE int theirs = -1;
		struct error err = { 0 };

		require(message_pair(&peer.socket, &theirs) == 0 &&
			message_send(theirs, &message, 0) == 0);
		readers[i](&peer, &err);
		require_ended(err.text);
	}
	return 0;
}

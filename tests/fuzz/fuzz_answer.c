/*
 * A supervisor's answers, as the command reads them. The owner of a run can send root anything.
 * The input is a message type, and then the data.
 */
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>

#include "fuzz.h"
#include "lib/wire/client.h"
#include "lib/wire/fields.h"

static void read_report(int peer, struct error *err)
{
	static struct report report;

	if (client_receive(peer, WIRE_REPORT, &report, 0, err) < 0)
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

static void read_outcome(int peer, struct error *err)
{
	struct outcome outcome;

	if (client_receive(peer, WIRE_OUTCOME, &outcome, 0, err) == 0)
		require_ended(outcome.reason);
}

static void read_ok(int peer, struct error *err)
{
	require(client_receive(peer, WIRE_OK, NULL, 0, err) == 0 || err->text[0]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static void (*const readers[])(int, struct error *) = { read_report, read_outcome,
								read_ok };

	if (size == 0 || size > FIELDS_MAX_SIZE)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++) {
		struct message message = { .type = data[0],
					   .data = (void *)(data + 1),
					   .size = size - 1 };
		AUTO_CLOSE int peer = -1, theirs = -1;
		struct error err = { 0 };

		require(message_pair(&peer, &theirs) == 0 &&
			message_send(theirs, &message, 0) == 0);
		readers[i](peer, &err);
		require_ended(err.text);
	}
	return 0;
}

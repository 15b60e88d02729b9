/*
 * A supervisor's answers, as the command reads them. The owner of a run can send root anything.
 * The input is a message type, and then the data, which is padded if the type's high bit is set.
 */
#include <stddef.h>
#include <string.h>

#include "fuzz.h"
#include "lib/protocol/client.h"

#define FLAG_PAD 0x80

static void read_report(int socket, struct error *err)
{
	static struct report report;

	if (client_expect_report(socket, &report, 0, err) < 0)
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

static void read_outcome(int socket, struct error *err)
{
	struct outcome outcome;

	if (client_expect_outcome(socket, &outcome, 0, err) == 0)
		require_ended(outcome.reason);
}

static void read_ok(int socket, struct error *err)
{
	require(client_expect_ok(socket, 0, err) == 0 || errno != EBADF);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static void (*const readers[])(int, struct error *) = { read_report, read_outcome,
								read_ok };
	static uint8_t body[2 * sizeof(struct report)];
	AUTO_CLOSE int ours = -1, theirs = -1;
	size_t length;

	if (size == 0 || size > sizeof(body))
		return 0;
	length = MAX(size - 1, data[0] & FLAG_PAD ? offsetof(struct report, listed) : 0);
	memset(body, 0, length);
	memcpy(body, data + 1, size - 1);
	require(message_pair(&ours, &theirs) == 0);
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++) {
		struct error err = { 0 };

		require(message_send_data(theirs, data[0] & ~FLAG_PAD, body, length, 0) == 0);
		readers[i](ours, &err);
		require_ended(err.text);
	}
	return 0;
}

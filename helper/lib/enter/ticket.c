/* The ticket's life: making, annotating, sending and closing it. */
#include "lib/enter/ticket.h"

#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include "lib/protocol/wire.h"

void ticket_init(struct ticket *ticket)
{
	/* The room for the filter is most of it, and is mostly never touched. */
	memset(ticket, 0, offsetof(struct ticket, filter));
	for (size_t i = 0; i < TICKET_FD_COUNT; i++)
		ticket->fds[i] = -1;
}

void ticket_close(struct ticket *ticket)
{
	for (size_t i = 0; i < TICKET_FD_COUNT; i++)
		fd_close(&ticket->fds[i]);
}

void ticket_warn(struct ticket *ticket, const char *format, ...)
{
	va_list args;

	if (ticket->warning_count == TICKET_MAX_WARNINGS) {
		strcpy(ticket->warnings[TICKET_MAX_WARNINGS - 1], "more warnings were left out");
		return;
	}
	va_start(args, format);
	(void)vsnprintf(ticket->warnings[ticket->warning_count++], TICKET_TEXT_SIZE, format, args);
	va_end(args);
}

int ticket_cannot_enforce(struct ticket *ticket, const struct spec *spec, enum setting_id id,
			  const char *lack, struct error *err)
{
	if (!spec_best_effort(spec, id))
		return fail(err,
			    "this host cannot enforce %s: %s; remove the setting or list it in "
			    "best_effort",
			    setting_name(id), lack);
	ticket_warn(ticket, "%s is not enforced (best_effort): %s", setting_name(id), lack);
	return 0;
}

static size_t size_in_use(const struct ticket *ticket)
{
	return offsetof(struct ticket, filter) + ticket->filter_length * sizeof(ticket->filter[0]);
}

int ticket_send(int socket, const struct ticket *ticket, int64_t deadline)
{
	struct message message = { .type = WIRE_TICKET,
				   .data = (void *)ticket,
				   .size = size_in_use(ticket) };

	wire_pack_fds(&message, ticket->fds, TICKET_FD_COUNT);
	return message_send(socket, &message, deadline);
}

static bool is_whole(const struct ticket *ticket, size_t size)
{
	return ticket->filter_length <= BPF_MAXINSNS && size == size_in_use(ticket) &&
	       ticket->limit_count <= TICKET_MAX_LIMITS && ticket->env_count <= TICKET_MAX_ENV &&
	       ticket->warning_count <= TICKET_MAX_WARNINGS;
}

int ticket_receive(int socket, struct ticket *ticket, int64_t deadline, struct error *err)
{
	struct message message = { .data = ticket, .size = sizeof(*ticket) };

	ticket_init(ticket);
	if (wire_expect(socket, WIRE_TICKET, &message, "the helper", deadline, err) < 0)
		return -1;
	if (wire_unpack_fds(&message, ticket->fds, TICKET_FD_COUNT) < 0 ||
	    !is_whole(ticket, message.size)) {
		ticket_close(ticket);
		return fail(err, "the helper's answer is garbled");
	}
	for (size_t i = 0; i < ticket->env_count; i++)
		ticket->env[i][TICKET_TEXT_SIZE - 1] = '\0';
	for (size_t i = 0; i < ticket->warning_count; i++)
		ticket->warnings[i][TICKET_TEXT_SIZE - 1] = '\0';
	return 0;
}

/* The ticket's life: making, annotating, sending and closing it. */
#include "lib/enter/ticket.h"

#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include "lib/wire/fields.h"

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

void ticket_lack(struct ticket *ticket, const char *setting, enum lack_origin origin,
		 const char *format, ...)
{
	char cause[TICKET_TEXT_SIZE];
	va_list args;

	va_start(args, format);
	(void)vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	lacks_add(&ticket->lacks, setting, origin, cause);
	ticket_warn(ticket, "%s", cause);
}

int ticket_go_without(struct ticket *ticket, const struct spec *spec, enum setting_id id,
		      enum lack_origin origin, const char *cause, struct error *err)
{
	if (!spec_best_effort(spec, id) && origin == LACK_FAILURE)
		return fail(err, "this host cannot enforce %s for now: %s; try again",
			    setting_name(id), cause);
	if (!spec_best_effort(spec, id))
		return fail(err,
			    "this host cannot enforce %s: %s; remove the setting or list it in "
			    "best_effort",
			    setting_name(id), cause);
	lacks_add(&ticket->lacks, setting_name(id), origin, cause);
	ticket_warn(ticket, "%s is not enforced (best_effort): %s", setting_name(id), cause);
	return 0;
}

/* A module from before an upgrade must leave out no wall, so all but the warnings is essential. */
/* clang-format off */
static const struct field ticket_limit_fields[] = {
	{ FIELD(ticket_limit, resource, FIELD_SIGNED), .essential = true },
	{ FIELD(ticket_limit, setting, FIELD_TEXT) },
	{ FIELD(ticket_limit, value, FIELD_UNSIGNED), .essential = true },
	{ 0 },
};

static const struct field ticket_fields[] = {
	{ FIELD(ticket, fds, FIELD_FDS), .essential = true },
	{ FIELD(ticket, tag.sandbox, FIELD_UNSIGNED), .essential = true },
	{ FIELD(ticket, tag.login, FIELD_UNSIGNED), .essential = true },
	{ FIELD(ticket, attach, FIELD_BOOLEAN), .essential = true },
	{ FIELD_LIST(ticket, limits, limit_count, FIELD_RECORD),
	  .fields = ticket_limit_fields, .essential = true },
	{ FIELD(ticket, set_nice, FIELD_BOOLEAN), .essential = true },
	{ FIELD(ticket, set_cores, FIELD_BOOLEAN), .essential = true },
	{ FIELD(ticket, no_new_privs, FIELD_BOOLEAN), .essential = true },
	{ FIELD(ticket, drop_capabilities, FIELD_BOOLEAN), .essential = true },
	{ FIELD(ticket, yields_memory, FIELD_BOOLEAN) },
	{ FIELD(ticket, needs_profile, FIELD_BOOLEAN) },
	{ FIELD(ticket, nice, FIELD_SIGNED), .essential = true },
	{ FIELD(ticket, cores, FIELD_BYTES), .essential = true },
	{ FIELD(ticket, pin_key, FIELD_BYTES), .essential = true },
	{ FIELD_LIST(ticket, env, env_count, FIELD_TEXT), .essential = true },
	{ FIELD_LIST(ticket, filter, filter_length, FIELD_ARRAY), .essential = true },
	{ FIELD_LIST(ticket, warnings, warning_count, FIELD_TEXT) },
	{ 0 },
};
/* clang-format on */

int ticket_send(int socket, const struct ticket *ticket, int64_t deadline)
{
	return fields_send(socket, WIRE_TICKET, ticket_fields, ticket, deadline);
}

static bool is_whole(const struct ticket *ticket)
{
	struct tag outer;

	/* Only a run inside a sandbox has no session of its own. */
	return ticket->fds[TICKET_SESSION] >= 0 ? ticket->filter_length > 0 : tag_get(0, &outer);
}

int ticket_receive(int socket, struct ticket *ticket, int64_t deadline, struct error *err)
{
	ticket_init(ticket);
	if (fields_expect(socket, WIRE_TICKET, ticket_fields, ticket, FIELDS_TO_OBEY, "the helper",
			  deadline, err) < 0)
		return -1;
	if (is_whole(ticket))
		return 0;
	ticket_close(ticket);
	return fail(err, "the helper's answer is garbled");
}

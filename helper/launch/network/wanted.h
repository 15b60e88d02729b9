/* Which of the network walls a specification asks for. */
#pragma once

#include "lib/enter/ticket.h"

static inline bool net_has_lists(const struct spec *spec)
{
	return spec_number(spec, SET_NETWORK) != NETWORK_NONE &&
	       (spec_value(spec, SET_NET_ALLOW)->given || spec_value(spec, SET_NET_DENY)->count);
}

/* On the host's network the lists bind a uid, and a run shares its uid with its caller. */
static inline bool net_needs_relay(const struct spec *spec)
{
	return spec_number(spec, SET_NETWORK) == NETWORK_PRIVATE ||
	       (spec->kind == SPEC_RUN && net_has_lists(spec));
}

/* ticket_cannot_enforce() for each list that is in use. */
static inline int net_cannot_enforce_lists(struct ticket *ticket, const struct spec *spec,
					   const char *lack, struct error *err)
{
	if (spec_value(spec, SET_NET_ALLOW)->given &&
	    ticket_cannot_enforce(ticket, spec, SET_NET_ALLOW, lack, err) < 0)
		return -1;
	return spec_value(spec, SET_NET_DENY)->count
		       ? ticket_cannot_enforce(ticket, spec, SET_NET_DENY, lack, err)
		       : 0;
}

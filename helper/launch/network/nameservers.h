/* The host's DNS servers. */
#pragma once

#include <resolv.h>

#include "lib/base/destination.h"

struct nameservers {
	size_t count;
	struct destination of[MAXNS]; /* port 53, with no protocol */
	/* The one on the host's loopback to which a relay passes questions on, or NULL. */
	const struct destination *relayed;
};

MUST_CHECK int nameservers_read(struct nameservers *servers, struct error *err);

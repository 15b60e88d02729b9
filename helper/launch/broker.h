/* account_tools: starting a login's broker. */
#pragma once

#include "lib/enter/ticket.h"

/* Does nothing unless the setting is in use. The ticket's session is open. */
MUST_CHECK int broker_start(const struct spec *spec, const char *service, struct ticket *ticket,
			    int64_t deadline, struct error *err);

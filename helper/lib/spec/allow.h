/* The names that `allow` takes. Each opens one thing that is otherwise closed. */
#pragma once

#include "lib/spec/settings.h"

enum allow_id {
	ALLOW_HOST_IPC,
	ALLOW_CRON,
	ALLOW_MAIL_FORWARDING,
	ALLOW_COUNT
};

MUST_CHECK int allow_check(const char *name, struct error *err);
bool settings_allow(const struct settings *settings, enum allow_id id);

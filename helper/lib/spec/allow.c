/* The names that `allow` takes. */
#include "lib/spec/settings.h"

#include <string.h>

#include "lib/spec/suggest.h"

static const char *const names[ALLOW_COUNT] = {
	[ALLOW_HOST_IPC] = "host_ipc",
	[ALLOW_CRON] = "cron",
	[ALLOW_MAIL_FORWARDING] = "mail_forwarding",
};

int allow_check(const char *name, struct error *err)
{
	struct suggestion suggestion = { .typed = name };

	for (enum allow_id id = 0; id < ALLOW_COUNT; id++) {
		if (strcmp(name, names[id]) == 0)
			return 0;
		suggest_offer(&suggestion, names[id]);
	}
	return fail(err, "\"%.64s\" is not a name that it takes%s; sandlock.conf(5) lists them",
		    name, suggestion.hint);
}

bool settings_allow(const struct settings *settings, enum allow_id id)
{
	const struct setting_value *allow = &settings->values[SET_ALLOW];

	for (size_t i = 0; i < allow->count; i++)
		if (strcmp(allow->strings[i], names[id]) == 0)
			return true;
	return false;
}

/*
 * The setting `env`. Hosts give the user's process PAM's environment, but so do other modules to
 * the programs that they run as root. So the variables go in only in the confined child, unless the
 * host reads them before it forks: then they are taken out again wherever they do not belong.
 */
#include "lib/base/array.h"
#include "lib/base/path.h"
#include "module.h"

static struct {
	char **wanted, **replaced; /* NAME=value; a bare NAME removes one */
	size_t wanted_count, replaced_count;
} variables;

void environment_forget(void)
{
	strings_free(variables.wanted, variables.wanted_count);
	strings_free(variables.replaced, variables.replaced_count);
	memset(&variables, 0, sizeof(variables));
}

int environment_keep(const struct spec *spec, struct error *err)
{
	const struct setting_value *value = spec_value(spec, SET_ENV);

	const char *folder = spec_value(spec, SET_START_IN)->text;
	char start_in[PATH_MAX + 32];

	environment_forget();
	/* For /etc/profile.d/sandlock.sh. */
	if (folder && text_format(start_in, sizeof(start_in), "SANDLOCK_START_IN=%s", folder) &&
	    strings_add(&variables.wanted, &variables.wanted_count, start_in, err) < 0)
		return -1;
	for (size_t i = 0; i < value->count; i++)
		if (strings_add(&variables.wanted, &variables.wanted_count, value->strings[i],
				err) < 0)
			return -1;
	return 0;
}

static int remember(pam_handle_t *pamh, const char *variable, struct error *err)
{
	AUTO_FREE char *name = strndup(variable, strcspn(variable, "="));
	const char *before = name ? pam_getenv(pamh, name) : NULL;
	char *text;
	int result;

	if (!name || asprintf(&text, "%s%s%s", name, before ? "=" : "", before ? before : "") < 0)
		return fail_memory(err);
	result = strings_add(&variables.replaced, &variables.replaced_count, text, err);
	free(text);
	return result;
}

int environment_apply(pam_handle_t *pamh, struct error *err)
{
	for (size_t i = variables.replaced_count; i < variables.wanted_count; i++) {
		const char *variable = variables.wanted[i];

		if (!pamh)
			return fail(err,
				    "env: this program ended PAM before it started the command");
		if (remember(pamh, variable, err) < 0)
			return -1;
		if (pam_putenv(pamh, variable) != PAM_SUCCESS)
			return fail(err, "env: cannot set %s", variable);
	}
	return 0;
}

int environment_withdraw(pam_handle_t *pamh, struct error *err)
{
	for (size_t i = 0; pamh && i < variables.replaced_count; i++) {
		int status = pam_putenv(pamh, variables.replaced[i]);

		/* PAM_BAD_ITEM: it has been removed already. */
		if (status != PAM_SUCCESS && status != PAM_BAD_ITEM)
			return fail(err, "env: cannot take back %s", variables.wanted[i]);
	}
	environment_forget();
	return 0;
}

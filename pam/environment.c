/*
 * The setting `env`. Hosts give the user's process PAM's environment, but so do other modules to
 * the programs that they run as root. So the variables go in only in the confined child, unless the
 * host reads them before it forks: then they are taken out again wherever they do not belong.
 */
#include <sys/stat.h>

#include "lib/base/array.h"
#include "lib/base/path.h"
#include "lib/spec/admission.h"
#include "module.h"

/* Room for the name of a locale, and not for a note. */
#define LONGEST_LANG 32

static struct {
	char **wanted, **replaced; /* NAME=value; a bare NAME removes one */
	size_t wanted_count, replaced_count;
	bool distrusted; /* PAM's variables are to go first */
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

static bool is_wanted(const char *variable)
{
	for (size_t i = 0; i < variables.wanted_count; i++)
		if (strncmp(variables.wanted[i], variable, strcspn(variable, "=") + 1) == 0)
			return true;
	return false;
}

/*
 * Debian has pam_env read this file for sshd, outside the walls, so it would bring in notes and
 * commands. Which variables came from it cannot be told afterwards.
 */
int environment_distrust(const struct spec *spec, struct ticket *ticket, struct error *err)
{
	char path[PATH_MAX];
	struct stat file;

	if (!admission_is_sealed(spec) || !spec_number(spec, SET_ENFORCE) ||
	    (text_format(path, sizeof(path), "%s/.pam_environment", spec->account.home) &&
	     lstat(path, &file) < 0 && (errno == ENOENT || errno == ENOTDIR)))
		return 0;
	variables.distrusted = true;
	ticket_warn(ticket,
		    "PAM's variables are left out, as ~/.pam_environment may have set them");
	for (size_t i = 0; i < ticket->env_count; i++)
		if (!is_wanted(ticket->env[i]) &&
		    strings_add(&variables.wanted, &variables.wanted_count, ticket->env[i], err) <
			    0)
			return -1;
	return 0;
}

static int clear(pam_handle_t *pamh, struct error *err)
{
	char **list = pamh ? pam_getenvlist(pamh) : NULL;
	int result = list ? 0 : fail(err, "cannot list PAM's variables");

	for (char **variable = list; list && *variable; variable++) {
		bool stays = strncmp(*variable, "LANG=", strlen("LANG=")) == 0 &&
			     strlen(*variable) <= LONGEST_LANG;

		(*variable)[strcspn(*variable, "=")] = '\0';
		if (!stays && pam_putenv(pamh, *variable) != PAM_SUCCESS)
			result = fail(err, "cannot take %s out of PAM's variables", *variable);
		free(*variable);
	}
	free(list);
	return result;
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
	if (variables.distrusted && clear(pamh, err) < 0)
		return -1;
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

/*
 * The setting `env`. Hosts give the user's process PAM's environment, but so do other modules to
 * the programs that they run as root. So the variables go in only in the confined child, unless the
 * host reads them before it forks: then they are taken out again wherever they do not belong.
 */
#include <fnmatch.h>
#include <stdio.h>

#include "lib/base/array.h"
#include "module.h"

/* What other modules set for a session, in forms that leave room for a few characters at most. */
#define DIGIT "?([0-9])"
#define ID DIGIT DIGIT DIGIT DIGIT DIGIT DIGIT DIGIT DIGIT DIGIT DIGIT
static const char *const harmless[] = {
	"XDG_RUNTIME_DIR=/run/user/" ID,
	"XDG_SESSION_ID=?(c)" ID,
	"XDG_@(VTNR=|SEAT=seat)" DIGIT DIGIT,
	"XDG_SESSION_@(TYPE|CLASS)=@(tty|x11|wayland|unspecified|user|background)",
	"KRB5CCNAME=?(FILE:)/tmp/krb5cc_" ID "?(_?????[[:alnum:]])",
	"KRB5CCNAME=@(KEYRING:persistent|KCM):" ID,
};
#define LONGEST_HARMLESS 48

static struct {
	char **wanted, **replaced; /* NAME=value; a bare NAME removes one */
	size_t wanted_count, replaced_count;
	bool clear; /* PAM's other variables are to go first */
} variables;

void environment_forget(void)
{
	strings_free(variables.wanted, variables.wanted_count);
	strings_free(variables.replaced, variables.replaced_count);
	memset(&variables, 0, sizeof(variables));
}

void environment_begin(bool clear)
{
	environment_forget();
	variables.clear = clear;
}

int environment_add(const char *variable, struct error *err)
{
	return strings_add(&variables.wanted, &variables.wanted_count, variable, err);
}

static bool is_harmless(const char *variable)
{
	for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
		if (strlen(variable) <= LONGEST_HARMLESS &&
		    fnmatch(harmless[i], variable, FNM_EXTMATCH) == 0)
			return true;
	return false;
}

static int clear_variables(pam_handle_t *pamh, struct error *err)
{
	char **list = pamh ? pam_getenvlist(pamh) : NULL;
	int result = list ? 0 : fail(err, "cannot list PAM's variables");

	for (char **variable = list; list && *variable; variable++) {
		bool stays = is_harmless(*variable);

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
	if (variables.clear && clear_variables(pamh, err) < 0)
		return -1;
	variables.clear = false;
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

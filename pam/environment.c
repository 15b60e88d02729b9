/*
 * The setting `env`. Hosts give the user's process PAM's environment, but so do other modules to
 * the programs that they run as root. So the variables go in only in the confined child, unless the
 * host reads them before it forks: then they are taken out again wherever they do not belong.
 */
#include <fnmatch.h>
#include <stdio.h>

#include "lib/base/array.h"
#include "lib/spec/admission.h"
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

/* Where pam_env finds the host's own variables. */
static const char *const host_files[] = { "/etc/environment", "/etc/default/locale" };

static struct {
	char **wanted, **replaced; /* NAME=value; a bare NAME removes one */
	size_t wanted_count, replaced_count;
	bool distrusted; /* PAM's variables are to go first, and these take their place: */
	char **trusted;
	size_t trusted_count;
} variables;

void environment_forget(void)
{
	strings_free(variables.wanted, variables.wanted_count);
	strings_free(variables.replaced, variables.replaced_count);
	strings_free(variables.trusted, variables.trusted_count);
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

static int trust(const char *variable, struct error *err)
{
	return strings_add(&variables.trusted, &variables.trusted_count, variable, err);
}

/* Lines of NAME=value. As for pam_env, `export` and quotes are optional, and # starts a comment. */
static int trust_file(const char *path, struct error *err)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	if (!file)
		return errno == ENOENT ? 0 : fail_errno(err, "cannot read %s", path);
	while (getline(&line, &size, file) > 0) {
		char *name = line + strspn(line, " \t"), *value;

		name[strcspn(name, "#\n")] = '\0';
		if (strncmp(name, "export ", strlen("export ")) == 0)
			name += strlen("export ");
		value = name + strcspn(name, "= \t");
		if (value == name || *value++ != '=')
			continue;
		if (*value == '"' || *value == '\'') {
			size_t length = (size_t)(strchrnul(value + 1, *value) - (value + 1));

			memmove(value, value + 1, length);
			value[length] = '\0';
		}
		if (trust(name, err) < 0)
			return -1;
	}
	return ferror(file) ? fail_errno(err, "cannot read %s", path) : 0;
}

/*
 * Debian has pam_env read ~/.pam_environment for sshd, outside the walls, so it would bring in
 * notes and commands. Which variables came from there cannot be told afterwards.
 */
int environment_distrust(const struct spec *spec, struct ticket *ticket, struct error *err)
{
	if (!admission_is_sealed(spec) || !spec_number(spec, SET_ENFORCE))
		return 0;
	variables.distrusted = true;
	for (size_t i = 0; i < ARRAY_SIZE(host_files); i++)
		if (trust_file(host_files[i], err) < 0)
			return -1;
	for (size_t i = 0; i < ticket->env_count; i++)
		if (trust(ticket->env[i], err) < 0)
			return -1;
	return 0;
}

static bool is_harmless(const char *variable)
{
	for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
		if (strlen(variable) <= LONGEST_HARMLESS &&
		    fnmatch(harmless[i], variable, FNM_EXTMATCH) == 0)
			return true;
	return false;
}

static int reset(pam_handle_t *pamh, struct error *err)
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
	for (size_t i = 0; result == 0 && i < variables.trusted_count; i++)
		if (pam_putenv(pamh, variables.trusted[i]) != PAM_SUCCESS)
			result = fail(err, "cannot set %s", variables.trusted[i]);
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
	if (variables.distrusted && reset(pamh, err) < 0)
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

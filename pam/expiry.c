/*
 * Passwords that have expired. sshd has one changed only if its account stack asked for that, and
 * PAM does not tell a session module what that stack returned. So this reads what it would return.
 */
#include <limits.h>
#include <security/pam_modutil.h>
#include <shadow.h>
#include <string.h>
#include <time.h>

#include "lib/base/array.h"
#include "lib/base/text.h"
#include "module.h"

#define SECONDS_PER_DAY 86400
#define BLANKS " \t\r\n"
/* It ends a loop of includes. */
#define MAX_FILES 64

static bool password_has_expired(pam_handle_t *pamh, const char *user)
{
	const struct spwd *entry = pam_modutil_getspnam(pamh, user);
	long today = time(NULL) / SECONDS_PER_DAY;

	return entry && (entry->sp_lstchg == 0 ||
			 (entry->sp_lstchg > 0 && entry->sp_max >= 0 &&
			  today - entry->sp_lstchg - PASSWORD_GRACE >= entry->sp_max));
}

static FILE *open_service(const char *name)
{
	static const char *const folders[] = { "/etc/pam.d/", "/usr/lib/pam.d/" };
	char path[PATH_MAX];
	FILE *file = NULL;

	for (size_t i = 0; !file && i < ARRAY_SIZE(folders); i++)
		if (text_format(path, sizeof(path), "%s%s", name[0] == '/' ? "" : folders[i], name))
			file = fopen(path, "re");
	return file;
}

struct search {
	char **files; /* those read, and those still to read */
	size_t count;
	bool by_password;
};

/* True if the line makes pam_unix mind the expiry, or if that cannot be told. */
static bool line_minds_expiry(struct search *search, char *line)
{
	char *rest = NULL, *type = strtok_r(strsep(&line, "#"), BLANKS, &rest), *word;
	bool includes = type && strcmp(type, "@include") == 0, is_unix = false;
	struct error ignored;

	if (!type || (!includes && strcasecmp(type + (type[0] == '-'), "account") != 0))
		return false;
	while ((word = strtok_r(NULL, BLANKS, &rest))) {
		if (includes)
			return strings_add(&search->files, &search->count, word, &ignored) < 0;
		if (is_unix && strcmp(word, "no_pass_expiry") == 0)
			return search->by_password;
		includes = strcasecmp(word, "include") == 0 || strcasecmp(word, "substack") == 0;
		is_unix |= strcmp(basename(word), "pam_unix.so") == 0;
	}
	return is_unix;
}

bool expiry_forces_change(pam_handle_t *pamh, const char *service, const char *user)
{
	const char *methods = pam_getenv(pamh, "SSH_AUTH_INFO_0");
	struct search search = { 0 };
	AUTO_FREE char *line = NULL;
	struct error ignored;
	size_t room = 0;
	bool minds;

	if (!password_has_expired(pamh, user))
		return false;
	/* sshd lists the methods that succeeded, a line each. */
	search.by_password = methods && (strncmp(methods, "password\n", 9) == 0 ||
					 strstr(methods, "\npassword\n"));
	minds = strings_add(&search.files, &search.count, service, &ignored) < 0;
	for (size_t i = 0; !minds && i < MIN(search.count, MAX_FILES); i++) {
		AUTO_FCLOSE FILE *file = open_service(search.files[i]);

		minds = !file;
		while (!minds && getline(&line, &room, file) > 0)
			minds = line_minds_expiry(&search, line);
	}
	strings_free(search.files, search.count);
	return minds;
}

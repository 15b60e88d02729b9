/* The files in a home from which a mail server takes commands. `check` and the walls share this. */
#include "launch/builder/mail_files.h"

#include <fcntl.h>

#include "launch/builder/lookup.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/spec/allow.h"

#define MAX_SIZE (64 * KIB)
#define INCLUDE ":include:"

const struct mail_file mail_files[] = {
	{ ".forward", NULL },
	{ ".procmailrc", "/usr/bin/procmail" },
	{ ".mailfilter", "/usr/bin/maildrop" },
	{ NULL, NULL },
};

bool mail_has_server(void)
{
	static const char *const relays[] = { "msmtp", "ssmtp", "esmtp", "dma" };
	char program[PATH_MAX];

	if (!realpath("/usr/sbin/sendmail", program))
		return errno != ENOENT;
	for (size_t i = 0; i < ARRAY_SIZE(relays); i++)
		if (strcmp(basename(program), relays[i]) == 0)
			return false;
	return access("/usr/sbin/nullmailer-send", F_OK) < 0;
}

bool mail_file_is_read(const struct mail_file *file)
{
	return !file->agent || access(file->agent, F_OK) == 0;
}

bool mail_file_is_guarded(const struct spec *spec, const struct mail_file *file)
{
	return file->agent || !spec_allows(spec, ALLOW_MAIL_FORWARDING);
}

static bool holds(const char *folder, const char *home)
{
	char real[PATH_MAX];

	path_resolve(folder, real);
	return path_within(home, real);
}

bool mail_home_is_writable(const struct spec *spec)
{
	const struct setting_value *writable = spec_value(spec, SET_FS_WRITABLE);
	char home[PATH_MAX];
	struct bind bind;

	if (!spec_has_allow_list(spec))
		return true;
	path_resolve(spec->account.home, home);
	for (size_t i = 0; i < writable->count; i++)
		if (holds(writable->strings[i], home))
			return true;
	for (size_t i = 0; lookup_bind(spec, i, &bind); i++)
		if (bind.writable && holds(bind.source, home))
			return true;
	return false;
}

char *mail_read(int fd)
{
	AUTO_FREE char *text = malloc(MAX_SIZE + 1);
	ssize_t size = text ? fd_read_file(AT_FDCWD, path_of_fd(fd).text, text, MAX_SIZE + 1) : -1;

	if (size < 0)
		return NULL;
	if (size == MAX_SIZE || strlen(text) != (size_t)size) {
		errno = EFBIG;
		return NULL;
	}
	return take_ptr(text);
}

bool mail_next_include(const char **text, char path[PATH_MAX])
{
	const char *start = strcasestr(*text, INCLUDE);
	size_t length;

	if (!start)
		return false;
	start += strlen(INCLUDE);
	start += strspn(start, " \t\"");
	length = strcspn(start, ",\"\r\n");
	*text = start + length;
	while (length > 0 && strchr(" \t", start[length - 1]))
		length--;
	text_format(path, PATH_MAX, "%.*s", (int)length, start);
	return true;
}

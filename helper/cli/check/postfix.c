/* What Postfix's settings let an account's own files do, as postconf gives them. */
#include "cli/check/postfix.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "lib/base/child.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"

#define POSTCONF "/usr/sbin/postconf"
#define SEPARATORS ", \t"

enum {
	TRANSPORT,
	COMMANDS,
	FILES,
	FORWARD_PATH,
	DELIMITER,
	VALUE_COUNT
};

bool postfix_is_installed(void)
{
	return access(POSTCONF, F_OK) == 0;
}

/* It prints the values in this order, one on each line. */
static int run_postconf(int output, struct error *err)
{
	static const char *const argv[] = { "postconf",
					    "-xh",
					    "local_transport",
					    "allow_mail_to_commands",
					    "allow_mail_to_files",
					    "forward_path",
					    "recipient_delimiter",
					    NULL };
	int status = child_wait(child_spawn(
		&(struct child_program){ POSTCONF, argv, CHILD_FDS({ output, STDOUT_FILENO }) }));

	if (status < 0)
		return fail_errno(err, "cannot run " POSTCONF);
	return status == 0 ? 0 : fail(err, POSTCONF " failed");
}

/* A forwarding file can include another. */
static bool names_users_files(const char *sources)
{
	return strcasestr(sources, "forward") || strcasestr(sources, "include");
}

/* Postfix skips an entry that names the extension if addresses have none. */
static bool has_more_files(char *forward_path, bool extensions)
{
	const char *entry;

	while ((entry = strsep(&forward_path, SEPARATORS)))
		if (strstr(entry, "home") && strcmp(entry, "$home/.forward") != 0 &&
		    strcmp(entry, "${home}/.forward") != 0 &&
		    (extensions || !strstr(entry, "${extension}")))
			return true;
	return false;
}

int postfix_ask(struct postfix *postfix, struct error *err)
{
	AUTO_CLOSE int output = memfd_create("postconf", MFD_CLOEXEC);
	char text[8192], *rest = text, *values[VALUE_COUNT];

	if (output < 0)
		return fail_errno(err, "cannot make a file for the output of " POSTCONF);
	if (run_postconf(output, err) < 0)
		return -1;
	if (fd_read_file(AT_FDCWD, path_of_fd(output).text, text, sizeof(text)) < 0)
		return fail_errno(err, "cannot read the output of " POSTCONF);
	for (size_t i = 0; i < VALUE_COUNT; i++)
		if (!(values[i] = strsep(&rest, "\n")) || !rest)
			return fail(err, POSTCONF " left out a setting");
	*postfix = (struct postfix){
		.delivers = !text_starts(values[TRANSPORT], "error"),
		.commands = names_users_files(values[COMMANDS]),
		.files = names_users_files(values[FILES]),
		.more_files = has_more_files(values[FORWARD_PATH], values[DELIMITER][0]),
	};
	return 0;
}

/* Whether the mail server would run a command of a confined account's, outside the walls. */
#include <fcntl.h>
#include <sys/mman.h>

#include "cli/check/parts.h"
#include "launch/builder/mail_files.h"
#include "lib/base/child.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"

#define LONGEST_COMMENT 500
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

/* What Postfix's settings let an account's own files do. */
struct postfix {
	bool delivers;	 /* to this host's accounts */
	bool commands;	 /* a forwarding file can name a command */
	bool files;	 /* or a file to append to */
	bool more_files; /* it reads other forwarding files in a home than ~/.forward */
};

enum server_kind {
	SERVER_NONE,
	SERVER_POSTFIX,
	SERVER_EXIM,
	SERVER_UNKNOWN
};

struct mail_server {
	enum server_kind kind;
	struct postfix postfix;
	bool has_agent;
};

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

static int postfix_ask(struct postfix *postfix, struct error *err)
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

static struct mail_server *find_server(struct check *check)
{
	struct mail_server *server = calloc(1, sizeof(*server));
	struct error err;

	if (!server || !mail_has_server())
		return server;
	for (const struct mail_file *file = mail_files; file->name; file++)
		server->has_agent |= file->agent && mail_file_is_read(file);
	server->kind = SERVER_UNKNOWN;
	if (access(POSTCONF, F_OK) < 0) {
		if (access("/usr/sbin/exim", F_OK) == 0 || access("/usr/sbin/exim4", F_OK) == 0)
			server->kind = SERVER_EXIM;
	} else if (postfix_ask(&server->postfix, &err) < 0) {
		add_finding(check, check_host_level(check),
			    "the mail server's settings cannot be read: %s", err.text);
	} else {
		server->kind = server->postfix.delivers ? SERVER_POSTFIX : SERVER_NONE;
	}
	return server;
}

/* Mail that is appended to a delivery agent's file becomes that agent's commands. */
static bool forwarding_is_harmless(const struct mail_server *server)
{
	return server->kind == SERVER_POSTFIX && !server->postfix.commands &&
	       !(server->postfix.files && server->has_agent);
}

/*
 * True if some line has that text, other than as a comment. An empty text is in any line. Postfix
 * reads a long line in pieces, of which only the first is a comment.
 */
static bool has_line_with(const char *text, const char *wanted)
{
	for (size_t length; *(text += strspn(text, "\n")); text += length) {
		length = strcspn(text, "\n");
		if ((*text != '#' || length > LONGEST_COMMENT) &&
		    memmem(text, length, wanted, strlen(wanted)))
			return true;
	}
	return false;
}

/* Such a filter starts with the comment "# Exim filter", and can compute what it runs. */
static bool is_exim_filter(const char *text)
{
	const char *word = strcasestr(text, "exim");

	return word && text[strspn(text, " \t\r\n")] == '#' &&
	       strncasecmp(word + 4 + strspn(word + 4, " \t"), "filter", strlen("filter")) == 0;
}

/* Returns what is wrong with the file, or NULL. `includes` is NULL for a delivery agent's. */
static const char *judge(const char *path, int *includes)
{
	AUTO_CLOSE int file = open(path, O_PATH | O_CLOEXEC);
	const char *fault = NULL;
	AUTO_FREE char *text = NULL;
	char included[PATH_MAX];
	struct stat status;

	if (file < 0 || fstat(file, &status) < 0)
		return errno == EACCES ? "cannot be examined" : "leads to a file that is missing";
	if (!S_ISREG(status.st_mode))
		return NULL;
	if (status.st_nlink > 1)
		return "has another name, by which it can be changed";
	if (!(text = mail_read(file)))
		return "cannot be examined";
	if (has_line_with(text, includes ? "|" : "") || (includes && is_exim_filter(text)))
		return "can hold a command";
	for (const char *rest = text; includes && !fault && mail_next_include(&rest, included);)
		if (included[0] == '/')
			fault = (*includes)-- > 0 ? judge(included, includes)
						  : "cannot be examined";
	return fault;
}

static const char *judge_in_home(const char *home, const struct mail_file *file)
{
	char path[PATH_MAX], target[sizeof(MAIL_NO_FILE) + 1] = "";
	int includes = MAIL_MAX_INCLUDES;
	struct stat status;

	text_format(path, sizeof(path), "%s/%s", home, file->name);
	if (lstat(path, &status) < 0)
		return stat(home, &status) == 0 && !(status.st_mode & S_IXUSR)
			       ? "cannot be examined"
			       : NULL;
	if (readlink(path, target, sizeof(target) - 1) > 0 && strcmp(target, MAIL_NO_FILE) == 0)
		return NULL;
	return judge(path, file->agent ? NULL : &includes);
}

/* With the account's rights: the home may be closed to root, and its links lead anywhere. */
static void check_file(struct check *check, const struct account *account,
		       const struct mail_file *file)
{
	struct rights rights = account_rights(account);
	const char *fault = "cannot be examined";

	if (geteuid() != 0 && geteuid() != account->uid)
		return;
	if (!check_may_look(account->home)) {
		add_warning(
			check,
			"~/%s is not examined in homes on a file server, and the mail server "
			"runs its commands outside the sandbox, whichever host it was written on",
			file->name);
		return;
	}
	if (rights_borrow(&rights) == 0)
		fault = judge_in_home(account->home, file);
	if (rights_return(&rights) < 0)
		fault = "cannot be examined";
	if (fault)
		finding_fix(add_finding(check, check_host_level(check),
					"~/%s %s, and the mail server runs its commands outside "
					"the sandbox",
					file->name, fault),
			    "run `sandlock stop NAME` for each account, then rename its ~/%s%s",
			    file->name, file->agent ? "" : ", or put only addresses there");
}

/* Why the account can write the file; NULL if its logins make that read-only. */
static const char *why_open(const struct check *check, const struct spec *spec,
			    const struct mail_file *file)
{
	if (!mail_file_is_guarded(spec, file))
		return "allow has \"mail_forwarding\"";
	if (check->lacking[FEATURE_MOUNT_NS] && geteuid() == 0)
		return "this host has no mount namespaces";
	return spec_number(spec, SET_NO_NEW_PRIVS) ? NULL : "no_new_privs is false";
}

static void check_writing(struct check *check, const struct spec *spec,
			  const struct mail_file *file)
{
	const struct mail_server *server = check->mail;
	const char *why = why_open(check, spec, file);

	if (!file->agent && server->kind == SERVER_POSTFIX && (why || server->postfix.more_files))
		finding_fix(
			add_finding(check, check_host_level(check),
				    "Postfix runs the commands in ~/.forward%s outside the "
				    "sandbox, and the account can write %s%s",
				    why ? "" : "+NAME and the rest of its forward_path",
				    why ? "it, as " : "such a file", why ? why : ""),
			"run `postconf -e allow_mail_to_commands=alias allow_mail_to_files=alias`, "
			"and reload Postfix; forwarding to addresses goes on working");
	else if (why)
		finding_fix(add_warning(check,
					"the account can write ~/%s, as %s, and the mail server "
					"may run its commands outside the sandbox",
					file->name, why),
			    "unless the account is trusted, %s",
			    file->agent ? "uninstall the delivery agent that reads that file"
					: "forbid those commands in the server's settings");
	else if (!file->agent && server->kind == SERVER_UNKNOWN)
		add_warning(check, "the mail server is neither Postfix nor Exim: make sure that it "
				   "takes commands from no other file in a home than ~/.forward");
}

void check_mail(struct check *check, const struct spec *spec)
{
	if (!spec_number(spec, SET_ENFORCE) || !check_is_enabled(check))
		return;
	if (!check->mail && !(check->mail = find_server(check))) {
		add_problem(check, "out of memory");
		return;
	}
	if (check->mail->kind == SERVER_NONE)
		return;
	for (const struct mail_file *file = mail_files; file->name; file++) {
		if (!mail_file_is_read(file) ||
		    (!file->agent && forwarding_is_harmless(check->mail)))
			continue;
		check_file(check, &spec->account, file);
		if (mail_home_is_writable(spec))
			check_writing(check, spec, file);
	}
}

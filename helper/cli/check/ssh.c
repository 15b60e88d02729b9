/*
 * SSH servers that would get around the module. The configuration is read here because `sshd -T`
 * needs root and shows a Match block only for a connection that it matches.
 */
#include <glob.h>
#include <string.h>
#include <strings.h>

#include "cli/check/parts.h"
#include "lib/policy/file.h"

#define SSH_DIR "/etc/ssh"
#define SSHD_CONFIG SSH_DIR "/sshd_config"
#define BLANKS " \t\r"
/* Both end a file that includes itself. */
#define MAX_DEPTH 16
#define MAX_FILES 1024

struct sshd {
	struct check *check;
	unsigned int depth, files;
	/* Outside a Match block, the first value wins. */
	bool use_pam, service_named;
	char use_pam_at[PATH_MAX];
};

static bool read_config(struct sshd *sshd, const char *path, bool in_match);

/* The next word, without its quotes. Empty at the end of the line. */
static char *next_word(char **rest)
{
	char *word = *rest + strspn(*rest, BLANKS "=");
	bool quoted = *word == '"';
	char *end;

	if (*word == '#')
		*word = '\0';
	word += quoted;
	end = word + strcspn(word, quoted ? "\"" : BLANKS "=");
	*rest = end + (*end != '\0');
	*end = '\0';
	return word;
}

static void include(struct sshd *sshd, char *rest, bool in_match)
{
	for (const char *name = next_word(&rest); *name; name = next_word(&rest)) {
		char pattern[PATH_MAX];
		glob_t found = { 0 };

		text_format(pattern, sizeof(pattern), "%s%s", name[0] == '/' ? "" : SSH_DIR "/",
			    name);
		if (glob(pattern, 0, NULL, &found) == 0)
			for (size_t i = 0; i < found.gl_pathc; i++)
				read_config(sshd, found.gl_pathv[i], in_match);
		globfree(&found);
	}
}

/* libpam gives a service with no file of its own the stack of "other". */
static bool has_module(const struct check *check, const char *service)
{
	const struct stack *stack = stacks_find(&check->stacks, service);

	return stack_our_line(stack ? stack : stacks_find(&check->stacks, "other"));
}

/* With the module in sshd's stack, the administrator believes that ssh is covered. */
static enum level severity(const struct check *check)
{
	return has_module(check, "sshd") ? LEVEL_PROBLEM : LEVEL_WARNING;
}

static void check_service(struct check *check, const char *place, const char *service)
{
	if (has_module(check, service))
		add_ok(check, "%s: PAMServiceName %s has the module", place, service);
	else
		finding_fix(add_finding(check, severity(check),
					"%s: PAMServiceName %s picks a stack that lacks the module",
					place, service),
			    "add `%s` to /etc/pam.d/%s",
			    stacks_advised_line(&check->stacks, check->conf, NULL).text, service);
}

static void read_line(struct sshd *sshd, const char *place, char *rest, bool *in_match)
{
	const char *keyword = next_word(&rest);

	if (strcasecmp(keyword, "Include") == 0) {
		include(sshd, rest, *in_match);
	} else if (strcasecmp(keyword, "Match") == 0) {
		*in_match = strcasecmp(next_word(&rest), "all") != 0;
	} else if (strcasecmp(keyword, "UsePAM") == 0 && !sshd->use_pam_at[0]) {
		const char *value = next_word(&rest);

		sshd->use_pam = strcasecmp(value, "yes") == 0 || strcasecmp(value, "true") == 0;
		text_format(sshd->use_pam_at, sizeof(sshd->use_pam_at), "%s", place);
	} else if (strcasecmp(keyword, "PAMServiceName") == 0) {
		if (*in_match || !sshd->service_named)
			check_service(sshd->check, place, next_word(&rest));
		sshd->service_named |= !*in_match;
	}
}

/* A Match block ends with its file. Returns false if the file cannot be read. */
static bool read_config(struct sshd *sshd, const char *path, bool in_match)
{
	AUTO_FREE char *text = NULL;
	unsigned int number = 0;
	char place[PATH_MAX];
	struct error err;
	size_t size;

	if (sshd->depth == MAX_DEPTH || sshd->files++ >= MAX_FILES)
		return false;
	text = file_read(path, &size, &err);
	if (!text && err.errnum != ENOENT)
		add_note(sshd->check, "%s is not checked: %s", path, err.text);
	sshd->depth++;
	for (char *rest = text; rest;) {
		text_format(place, sizeof(place), "%s:%u", path, ++number);
		read_line(sshd, place, strsep(&rest, "\n"), &in_match);
	}
	sshd->depth--;
	return text;
}

static void check_use_pam(struct check *check, const struct sshd *sshd)
{
	if (sshd->use_pam)
		add_ok(check, "%s: UsePAM yes", sshd->use_pam_at);
	else
		finding_fix(add_finding(check, severity(check),
					"%s: UsePAM no%s: sshd opens no PAM session, so nothing "
					"confines its logins",
					sshd->use_pam_at[0] ? sshd->use_pam_at : SSHD_CONFIG,
					sshd->use_pam_at[0] ? "" : " (the default)"),
			    "set `UsePAM yes`, and reload sshd");
}

/* sshd opens one PAM session for a connection, and MaxSessions bounds only those at one time. */
static void note_shared_connections(struct check *check)
{
	if (check->policy && check->policy->rule_count && has_module(check, "sshd"))
		finding_fix(
			add_note(check,
				 "a session on a shared connection (ControlMaster) passes PAM by: "
				 "it misses a change of policy until a reload or a new login, "
				 "pam_access, pam_time and account expiry, and the rescue reserve; "
				 "the connection's forwarding keeps its old walls"),
			"after a change of policy, run `sandlock reload`, then `sandlock stop "
			"--all --stale`");
}

void check_ssh(struct check *check)
{
	struct sshd sshd = { .check = check };

	check->report.area = AREA_SSH;
	if (read_config(&sshd, SSHD_CONFIG, false))
		check_use_pam(check, &sshd);
	if (!sshd.service_named)
		check_pam_service(check, "sshd", "ssh logins");
	note_shared_connections(check);
	if (access("/usr/sbin/dropbear", X_OK) == 0 ||
	    access("/usr/local/sbin/dropbear", X_OK) == 0)
		finding_fix(add_warning(check, "dropbear is installed; it opens no PAM session, so "
					       "nothing confines its logins"),
			    "serve logins with OpenSSH, and keep dropbear stopped");
}

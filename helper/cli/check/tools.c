/* What no_new_privs disables, and the schedulers that an account can reach. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "cli/check/parts.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/pam/jobs.h"

static bool is_privileged(const char *tool)
{
	struct stat status;
	char path[64];

	text_format(path, sizeof(path), "/usr/bin/%s", tool);
	return stat(path, &status) == 0 && ((status.st_mode & (S_ISUID | S_ISGID)) ||
					    getxattr(path, "security.capability", NULL, 0) > 0);
}

/* The broker installs no crontab then, but those from before still run. */
static void check_jobs(struct check *check, const struct spec *spec, const char *tool,
		       enum scheduler scheduler)
{
	bool brokered = spec_lists(spec, SET_ACCOUNT_TOOLS, tool);
	enum setting_id cause = brokered ? SET_ACCOUNT_TOOLS : SET_NO_NEW_PRIVS;
	struct job_gap gap;

	if ((!brokered && spec_number(spec, SET_NO_NEW_PRIVS)) || !is_privileged(tool) ||
	    jobs_are_confined(&check->stacks, scheduler, check->conf, &spec->account, &gap) ||
	    !check_is_enabled(check))
		return;
	finding_fix(
		add_finding(check, check_host_level(check),
			    "%s: %s opens %s, but %s, so a job of %s is a way out of the sandbox",
			    check_source(spec, cause),
			    brokered ? "account_tools" : "no_new_privs = false", tool, gap.cause,
			    gap.service),
		"%s%s", gap.fix, brokered ? ", or take \"crontab\" out of account_tools" : "");
}

static void check_account_tools(struct check *check, const struct spec *spec)
{
	static const char *const tools[] = { "passwd", "crontab" };

	for (size_t i = 0; i < ARRAY_SIZE(tools); i++)
		if (is_privileged(tools[i]) && !spec_lists(spec, SET_ACCOUNT_TOOLS, tools[i]))
			finding_fix(add_note(check, "no_new_privs disables %s", tools[i]),
				    "add \"%s\" to account_tools", tools[i]);
}

static bool is_empty(const char *range)
{
	char *last;
	long long first = strtoll(range, &last, 10);

	return first > strtoll(last, NULL, 10);
}

/* ping needs no privilege in the groups that this range has. */
static void check_ping(struct check *check)
{
	char range[64];

	if (access("/usr/bin/ping", X_OK) == 0 &&
	    fd_read_file(AT_FDCWD, "/proc/sys/net/ipv4/ping_group_range", range, sizeof(range)) >
		    0 &&
	    is_empty(range))
		finding_fix(add_note(check, "no_new_privs disables ping"),
			    "run `sysctl -w net.ipv4.ping_group_range='0 2147483647'`, and put "
			    "that setting in /etc/sysctl.d");
}

/* Fedora has the second. */
static void check_snaps(struct check *check)
{
	AUTO_CLOSEDIR DIR *folder = opendir("/snap/bin") ?: opendir("/var/lib/snapd/snap/bin");
	char names[256] = "";

	for (struct dirent *entry; folder && (entry = path_next(folder));)
		add_to_list(names, "%s", entry->d_name);
	if (names[0])
		finding_fix(
			add_warning(check,
				    "snaps need a privileged launcher, so these do not start in a "
				    "sandbox: %s",
				    names),
			"install those that the accounts need from a package, or in /usr/local");
}

void check_setuid_tools(struct check *check, const struct spec *spec)
{
	static const char *const tools[] = { "chsh",	  "chfn",  "newgrp", "at",
					     "su",	  "sudo",  "doas",   "fusermount3",
					     "newuidmap", "write", "pkexec" };
	char names[256] = "";

	check_snaps(check);
	check_jobs(check, spec, "crontab", SCHEDULER_CRON);
	check_jobs(check, spec, "at", SCHEDULER_AT);
	if (!spec_number(spec, SET_NO_NEW_PRIVS))
		return;
	check_account_tools(check, spec);
	check_ping(check);
	for (size_t i = 0; i < ARRAY_SIZE(tools); i++)
		if (is_privileged(tools[i]))
			add_to_list(names, "%s", tools[i]);
	if (access("/usr/sbin/sendmail", X_OK) == 0)
		add_to_list(names, "%s", "sendmail (and so the mail of cron jobs)");
	if (names[0])
		finding_fix(add_note(check,
				     "no_new_privs disables these setuid or privileged tools: %s",
				     names),
			    "for accounts that need them, set no_new_privs and drop_capabilities "
			    "to false, and give them no allow-list");
}

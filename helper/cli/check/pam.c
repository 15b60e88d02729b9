/* Whether each way in passes through the module, and whether its refusal would count. */
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "cli/check/parts.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"

static const struct {
	const char *service, *what;
} ways_in[] = {
	{ "login", "console logins" },
	{ "remote", "remote logins" },
	{ "su", "su" },
	{ "su-l", "su -" },
	{ "runuser", "runuser" },
	{ "runuser-l", "runuser -l" },
	{ "sudo", "sudo -u" },
	{ "sudo-i", "sudo -i -u" },
	{ "doas", "doas" },
	{ "cron", "cron jobs" },
	{ "crond", "cron jobs" },
	{ "atd", "at jobs" },
	{ "systemd-user", "systemd user services" },
};

static void check_before(struct check *check, const struct stack_line *line,
			 const struct stack_line *ours)
{
	/* This one is how administrators spare some sessions on purpose. */
	bool chosen = stack_line_loads(line, "pam_succeed_if.so");

	if (stack_line_can_skip(line, ours))
		finding_fix(add_finding(check, chosen ? LEVEL_WARNING : LEVEL_PROBLEM,
					"%s: harmful order: %s %s, and then " MODULE_NAME
					" at %s does not run",
					line->place, line->module,
					stack_line_reach(line) == SIZE_MAX
						? "is sufficient to end the stack"
						: "can jump ahead",
					ours->place),
			    "move the line of " MODULE_NAME " above it");
}

static void check_after(struct check *check, const struct stack_line *line,
			const struct stack_line *ours)
{
	/* They make folders and mounts, which the walls must find in place. */
	static const char *const earlier[] = { "pam_mkhomedir.so", "pam_oddjob_mkhomedir.so",
					       "pam_namespace.so", "pam_mount.so",
					       "pam_systemd.so",   "pam_systemd_home.so" };

	for (size_t i = 0; i < ARRAY_SIZE(earlier); i++)
		if (stack_line_loads(line, earlier[i]))
			finding_fix(
				add_warning(check,
					    "%s: wrong order: %s runs after " MODULE_NAME
					    " at %s, too late for the sandbox to see what it makes",
					    line->place, earlier[i], ours->place),
				"move the line of " MODULE_NAME " below it");
	if (stack_line_loads(line, MODULE_NAME))
		finding_fix(add_warning(check,
					"%s: " MODULE_NAME " is in the same stack already, at %s",
					line->place, ours->place),
			    "take one of the two out");
}

struct exempts {
	struct check *check;
	const char *place;
	bool named;  /* anyone at all */
	bool anyone; /* who exists */
};

static bool check_exempt_name(const char *name, void *context)
{
	bool known = name[0] == '@' ? getgrnam(name + 1) != NULL : getpwnam(name) != NULL;
	struct exempts *exempts = context;

	exempts->named = true;
	exempts->anyone |= known;
	if (!known)
		finding_fix(add_warning(exempts->check, "%s: exempt= names the unknown %s %s",
					exempts->place, name[0] == '@' ? "group" : "account", name),
			    "correct the name; a group is written @NAME");
	return false;
}

static void report_nobody_exempt(const struct exempts *exempts, const char *conf)
{
	struct check *check = exempts->check;
	struct line_text usual = stacks_advised_line(&check->stacks, conf, NULL);
	struct finding *finding = add_warning(
		check,
		"%s: no administrator is exempt, so if the policy breaks only root can log in",
		exempts->place);

	/* A line that was added without the other stacks' arguments lacks more than exempt=. */
	if (strstr(usual.text, " exempt=") && !exempts->named)
		finding_fix(finding, "make it `%s`", usual.text);
	else
		finding_fix(finding, "add exempt=@%s to the line",
			    getgrnam("wheel") ? "wheel" : "sudo");
}

static void check_arguments(struct check *check, const struct stack_line *ours)
{
	struct arguments arguments = stack_line_arguments(ours);
	struct exempts exempts = { .check = check, .place = ours->place };

	if (!stack_line_reads(ours, check->conf))
		finding_fix(add_warning(check,
					"%s: the module reads %s, not the policy checked here",
					ours->place, arguments.conf),
			    "run `sandlock check --conf %s` too", arguments.conf);
	if (arguments.bad)
		finding_fix(add_problem(check, "%s: bad argument \"%s\", so logins are refused",
					ours->place, arguments.bad),
			    ARGUMENTS_HINT);
	arguments_find_exempt(&arguments, check_exempt_name, &exempts);
	if (!exempts.anyone)
		report_nobody_exempt(&exempts, arguments.conf);
}

/* authselect writes its files anew from a profile, and its own profiles lack our line. */
static void check_authselect(struct check *check, const char *place)
{
	char file[PATH_MAX], real[PATH_MAX], profile[sizeof("custom/")];

	text_format(file, sizeof(file), "%.*s", (int)strcspn(place, ":"), place);
	if (realpath(file, real) && path_within(real, "/etc/authselect") &&
	    fd_read_file(AT_FDCWD, "/etc/authselect/authselect.conf", profile, sizeof(profile)) >
		    0 &&
	    strcmp(profile, "custom/") != 0)
		finding_fix(
			add_warning(check, "%s: authselect can drop this line", place),
			"put it in a profile from `authselect create-profile`, and select that");
}

static void check_stack(struct check *check, const struct stack *stack,
			const struct stack_line *ours)
{
	if (!stack_line_refusal_counts(ours))
		finding_fix(add_problem(check,
					"%s: " MODULE_NAME " is optional or sufficient, so a login "
					"that it refuses goes on unconfined",
					ours->place),
			    "make it `%s`",
			    stacks_advised_line(&check->stacks, check->conf, ours).text);
	for (const struct stack_line *line = stack->lines; line < ours; line++)
		check_before(check, line, ours);
	/* In that stack pam_systemd comes last by design, and makes nothing. */
	if (strcmp(stack->service, "systemd-user") != 0)
		for (const struct stack_line *line = ours + 1; line < stack->lines + stack->count;
		     line++)
			check_after(check, line, ours);
	check_arguments(check, ours);
	check_authselect(check, ours->place);
}

void check_pam_service(struct check *check, const char *service, const char *what)
{
	const struct stack *stack = stacks_find(&check->stacks, service);
	const struct stack_line *ours = stack_our_line(stack);

	if (ours)
		add_ok(check, "%s has the module, at %s", service, ours->place);
	else if (stack)
		finding_fix(add_warning(check, "%s lacks the module: no confinement for %s",
					stack->file, what),
			    "add `%s` at the end of %s, or of a file that it includes",
			    stacks_advised_line(&check->stacks, check->conf, NULL).text,
			    path_within(stack->file, "/etc") ? "it" : "a copy in /etc/pam.d");
}

void check_pam(struct check *check)
{
	check->report.area = AREA_PAM;
	if (check->stacks.count == 0)
		finding_fix(add_warning(check, "no PAM stack can be read in /etc/pam.d"),
			    "run this as root, on a host that uses PAM");
	for (size_t i = 0; i < ARRAY_SIZE(ways_in); i++)
		check_pam_service(check, ways_in[i].service, ways_in[i].what);
	for (size_t i = 0; i < check->stacks.count; i++) {
		const struct stack *stack = &check->stacks.items[i];
		const struct stack_line *ours = stack_our_line(stack);

		if (ours)
			check_stack(check, stack, ours);
	}
}

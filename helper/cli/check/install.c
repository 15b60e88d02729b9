/* Whether the module, its programs and the system account are where a login will look for them. */
#include <glob.h>
#include <libgen.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "cli/check/parts.h"
#include "lib/base/selinux.h"

#define REINSTALL "install sandlock again (`make install`, or the package)"

static bool is_enabled(const struct check *check)
{
	for (size_t i = 0; i < check->stacks.count; i++)
		if (stack_our_line(&check->stacks.items[i]))
			return true;
	return false;
}

/* libpam does not say where it looks; these are the places that distributions use. */
static bool module_exists(const char *module)
{
	glob_t found = { 0 };
	bool exists;

	if (module[0] == '/')
		return access(module, F_OK) == 0;
	exists = glob("{/usr,}/lib{,64,/*-linux-*}/security/" MODULE_NAME, GLOB_BRACE, NULL,
		      &found) == 0;
	globfree(&found);
	return exists;
}

static void check_module(struct check *check)
{
	for (size_t i = 0; i < check->stacks.count; i++) {
		const struct stack_line *ours = stack_our_line(&check->stacks.items[i]);

		if (ours && !module_exists(ours->module))
			finding_fix(
				add_problem(
					check,
					"%s: %s is not installed, so every login fails, root's too",
					ours->place, ours->module),
				REINSTALL ", or take the line out");
	}
	if (module_exists(MODULE_NAME))
		add_ok(check, "the module " MODULE_NAME);
	else if (!is_enabled(check))
		finding_fix(add_warning(check, MODULE_NAME " is not installed"),
			    "run `make install` before you add it to a PAM stack");
}

static const char *program_fault(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return errno == ENOENT ? "is missing" : "cannot be examined";
	if (!S_ISREG(status.st_mode) || !(status.st_mode & S_IXUSR))
		return "is not executable";
	if (status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)))
		return "can be written by others than root";
	return NULL;
}

/* Returns true if it is sound. */
static bool check_program(struct check *check, enum level level, const char *role, const char *path,
			  const char *effect)
{
	const char *fault = program_fault(path);

	if (fault)
		finding_fix(add_finding(check, level, "%s %s %s, so %s", role, path, fault, effect),
			    REINSTALL);
	return !fault;
}

/* A file that is missing, or closed to the caller, is passed over. NULL if its label is right. */
static struct finding *check_label(struct check *check, enum level level, const char *path,
				   const char *type)
{
	char label[256] = "";
	ssize_t size = getxattr(path, "security.selinux", label, sizeof(label) - 1);

	if ((size < 0 && errno != ENODATA) || strstr(label, type))
		return NULL;
	return add_finding(check, selinux_is_enforcing() ? level : LEVEL_WARNING,
			   "the SELinux policy module is missing, or %s lacks its label, %s", path,
			   type);
}

/* Without the module no file can have these labels. */
static void check_selinux(struct check *check, enum level level)
{
	static const char *const labels[][2] = {
		{ SANDLOCK_HELPER, "sandlock_exec_t" },
		{ SANDLOCK_COMPILER, "sandlock_compiler_exec_t" },
		{ SANDLOCK_SUPERVISOR, "sandlock_supervisor_exec_t" },
		{ SANDLOCK_BROKER, "sandlock_broker_exec_t" },
		{ SANDLOCK_FIREWALL, "sandlock_firewall_exec_t" },
		{ DEFAULT_STATE_DIR, "sandlock_var_lib_t" },
		{ DEFAULT_RUNTIME_DIR, "sandlock_runtime_t" },
	};
	const char *state = check->policy ? check->policy->state_dir : NULL;
	struct finding *found = NULL;

	for (size_t i = 0; !found && i < ARRAY_SIZE(labels); i++)
		found = check_label(check, level, labels[i][0], labels[i][1]);
	if (found)
		finding_fix(found, "run `%s/selinux-module install`",
			    dirname((char[]){ SANDLOCK_HELPER }));
	else if (state && (found = check_label(check, level, state, "sandlock_var_lib_t")))
		finding_fix(found, "run `semanage fcontext -a -e %s %s && restorecon -R %s`",
			    DEFAULT_STATE_DIR, state, state);
	else
		add_ok(check, "the SELinux policy module");
}

void check_install(struct check *check)
{
	enum level level = is_enabled(check) ? LEVEL_PROBLEM : LEVEL_WARNING;
	const char *refused = "confined logins are refused";
	const struct passwd *account;

	check->report.area = AREA_INSTALL;
	check_module(check);
	if (check_program(check, level, "the helper", SANDLOCK_HELPER, refused))
		add_ok(check, "the helper " SANDLOCK_HELPER);
	check_program(check, level, "the policy's compiler", SANDLOCK_COMPILER,
		      "logins are refused");
	check_program(check, level, "the supervisor", SANDLOCK_SUPERVISOR, refused);
	check_program(check, LEVEL_WARNING, "the program", SANDLOCK_EXPIRE,
		      "the history may never expire");
	if (selinux_is_on())
		check_selinux(check, level);
	account = getpwnam(SANDLOCK_ACCOUNT);
	if (account && account->pw_uid != 0)
		add_ok(check, "the system account " SANDLOCK_ACCOUNT);
	else
		finding_fix(add_finding(check, level,
					"the system account " SANDLOCK_ACCOUNT
					" %s, so confined logins are refused",
					account ? "has uid 0" : "is missing"),
			    "create it with `useradd --system --user-group " SANDLOCK_ACCOUNT "`");
}

/* Who the command is: --user, --clear-env and the setting env. */
#include <linux/keyctl.h>
#include <string.h>
#include <sys/syscall.h>

#include "cli/run/run.h"
#include "lib/base/identity.h"
#include "lib/spec/allow.h"
#include "lib/spec/units.h"

/* A container may run under a uid that has no account. */
int run_find_caller(struct account *account, struct error *err)
{
	const char *home = getenv("HOME");

	if (account_by_uid(account, getuid(), err) == 0)
		return 0;
	if (err->errnum != ENOENT)
		return -1;
	account_free(account);
	*account = (struct account){ .uid = getuid(), .gid = getgid(), .group_count = 1 };
	account->home = strdup(home && home[0] == '/' ? home : "/");
	account->groups = malloc(sizeof(gid_t));
	if (!account->home || !account->groups || asprintf(&account->name, "%u", getuid()) < 0)
		return fail_errno(err, "cannot describe the caller");
	account->groups[0] = account->gid;
	return 0;
}

int run_find_user(struct account *account, const char *user, struct error *err)
{
	int result = account_by_name(account, user, err);
	int64_t uid;
	struct error ignored;

	if (result < 0 && err->errnum == ENOENT && units_integer(user, &uid, &ignored) == 0 &&
	    uid >= 0 && uid < UINT32_MAX) {
		account_free(account);
		result = account_by_uid(account, (uid_t)uid, err);
	}
	if (result == 0 && getuid() != 0 && account->uid != getuid())
		return fail(err, "only root can use --user");
	return result;
}

int run_adopt_path(const struct run *run, struct error *err)
{
	const struct setting_value *env = spec_value(run->spec, SET_ENV);

	for (size_t i = 0; i < env->count; i++)
		if (strncmp(env->strings[i], "PATH=", 5) == 0 && putenv(env->strings[i]) != 0)
			return fail_errno(err, "cannot set PATH");
	return 0;
}

int run_leave_caller(const struct run *run, struct error *err)
{
	/* What root has open is not the account's to use. */
	if (close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) < 0 ||
	    terminal_enter(&run->terminal) < 0)
		return fail_errno(err, "cannot keep root's terminal and descriptors from %s",
				  run->spec->account.name);
	return 0;
}

int run_become_user(const struct run *run, struct error *err)
{
	const struct account *account = &run->spec->account;
	const struct rights user = account_rights(account);

	if (identity_become(&user) < 0)
		return fail_errno(err, "cannot become %s", account->name);
	/* Whoever inherits a session keyring can read its keys, and root's tickets are among them.
	 */
	if (spec_allows(run->spec, ALLOW_KERBEROS) &&
	    syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) < 0 && errno != ENOSYS &&
	    errno != EPERM)
		return fail_errno(err, "cannot give %s a session keyring", account->name);
	return 0;
}

static int fill_environment(const struct run *run, struct ticket *ticket)
{
	const struct setting_value *env = spec_value(run->spec, SET_ENV);
	const struct account *account = &run->spec->account;

	if (run->other_user && !run->clear_env &&
	    (setenv("HOME", account->home, 1) < 0 || setenv("USER", account->name, 1) < 0 ||
	     setenv("LOGNAME", account->name, 1) < 0))
		return -1;
	for (size_t i = 0; i < env->count; i++)
		if (putenv(env->strings[i]) != 0)
			return -1;
	for (size_t i = 0; i < ticket->env_count; i++)
		if (putenv(ticket->env[i]) != 0)
			return -1;
	return 0;
}

void run_exec(const struct run *run, struct ticket *ticket)
{
	static char *nothing[] = { NULL }, *path[2];
	char **commands;

	/* The command is looked up along the caller's PATH, even if it does not inherit that. */
	if (getenv("PATH") && asprintf(path, "PATH=%s", getenv("PATH")) < 0)
		return;
	if (run->clear_env)
		environ = nothing;
	if (fill_environment(run, ticket) < 0)
		return;
	commands = environ;
	environ = path;
	execvpe(run->argv[0], run->argv, commands);
}

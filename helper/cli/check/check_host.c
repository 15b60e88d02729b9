/* Settings and programs of the host with which a sandbox works badly. */
#include "cli/check/check_host.h"

#include <fcntl.h>
#include <mntent.h>
#include <string.h>

#include "lib/base/fd.h"
#include "lib/base/path.h"

#define MOSH_SERVER "/usr/bin/mosh-server"

static void check_yama(struct check *check)
{
	char scope[16];

	if (fd_read_file(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", scope, sizeof(scope)) <=
		    0 ||
	    scope[0] < '2')
		return;
	if (scope[0] == '2')
		finding_fix(
			report_add(&check->report, LEVEL_WARNING,
				   "kernel.yama.ptrace_scope is 2: gdb, strace and `sandlock "
				   "why` fail for all but root, and an ordinary user's `sandlock "
				   "run` can neither read its calls nor throttle it unseen"),
			"run `sysctl -w kernel.yama.ptrace_scope=1`, and put that setting in "
			"/etc/sysctl.d");
	else
		finding_fix(
			report_add(&check->report, LEVEL_WARNING,
				   "kernel.yama.ptrace_scope is 3: no supervisor can read a "
				   "call, which on_exec, max_terminals, cpu_cores and the smaller "
				   "machine need; without cgroups max_cpu stops jobs with "
				   "SIGSTOP; gdb, strace and `sandlock why` fail"),
			"put `kernel.yama.ptrace_scope = 1` in /etc/sysctl.d, and reboot");
}

/* Of several mounts in one place, the last is the one that shows. */
static void check_hidepid(struct check *check)
{
	AUTO_FCLOSE FILE *mounts = fopen("/proc/self/mounts", "re");
	const struct mntent *entry;
	bool hidden = false;

	while (mounts && (entry = getmntent(mounts)))
		if (strcmp(entry->mnt_dir, "/proc") == 0)
			hidden = hasmntopt(entry, "hidepid");
	if (hidden)
		finding_fix(
			report_add(&check->report, LEVEL_WARNING,
				   "/proc is mounted with hidepid: under file or port rules, `ps` "
				   "in one login misses the jobs of the account's other logins"),
			"run `mount -o remount,hidepid=0 /proc`, and take the option out of "
			"/etc/fstab; hide_processes hides them for chosen accounts");
}

void check_host_settings(struct check *check)
{
	check->report.area = AREA_KERNEL;
	check_yama(check);
	check_hidepid(check);
}

static bool can_run_mosh(const struct spec *spec)
{
	const struct setting_value *denied = spec_value(spec, SET_FS_DENIED);

	for (size_t i = 0; i < denied->count; i++)
		if (path_within(MOSH_SERVER, denied->strings[i]))
			return false;
	return spec_number(spec, SET_NETWORK) == NETWORK_HOST && access(MOSH_SERVER, X_OK) == 0;
}

/* mosh starts its server through ssh, and then closes that login. */
void check_mosh(struct check *check, const struct spec *spec)
{
	if (!can_run_mosh(spec))
		return;
	if (spec_number(spec, SET_ON_LOGOUT) == ON_LOGOUT_STOP)
		finding_fix(report_add(&check->report, LEVEL_WARNING,
				       "%s: mosh is installed, and on_logout = \"stop\" ends it "
				       "together with the ssh login that starts it",
				       check_source(spec, SET_ON_LOGOUT)),
			    "set on_logout = \"keep\", and let idle_timeout end what is left");
	else if (spec_limited(spec, SET_MAX_LOGINS) &&
		 spec_number(spec, SET_MAX_LOGINS) <= MOST_SEATS)
		finding_fix(report_add(&check->report, LEVEL_WARNING,
				       "%s: mosh is installed, and max_logins does not count its "
				       "sessions, which outlive their login as tmux does",
				       check_source(spec, SET_MAX_LOGINS)),
			    "max_processes bounds them; to turn mosh off, add \"" MOSH_SERVER
			    "\" to fs_denied");
}

/* What the kernel offers, found by trying, and which settings need what it lacks. */
#include <fcntl.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <mntent.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "cli/check/parts.h"
#include "launch/builder/containers.h"
#include "launch/builder/userns.h"
#include "launch/filter/filter.h"
#include "launch/rlimits.h"
#include "lib/base/child.h"
#include "lib/base/fd.h"
#include "lib/base/landlock.h"
#include "lib/base/selinux.h"
#include "lib/enter/enter.h"
#include "lib/sandbox/traps.h"
#include "lib/spec/allow.h"
#include "lib/state/workspace/image.h"

#define WAIT_KILLABLE_RECV (1L << 5) /* newer than Debian 12's libseccomp */

/* Each probe runs in a child of its own, and returns -1 with errno set if the feature is absent. */
static long probe_filter(long flags)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	struct sock_fprog program = { 1, &allow };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return -1;
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
		       SECCOMP_FILTER_FLAG_NEW_LISTENER | flags, &program);
}

static long probe_pidfd(long unused)
{
	return syscall(SYS_pidfd_open, getpid(), unused);
}

static long probe_landlock(long ports)
{
	if (ports ? landlock_offered().ports : landlock_offered().files)
		return 0;
	errno = EOPNOTSUPP;
	return -1;
}

static long probe_namespace(long kind)
{
	return unshare((int)kind);
}

static long probe_overlay(long flags)
{
	return syscall(SYS_fsopen, "overlay", flags);
}

static long probe_image(long unused)
{
	(void)unused;
	if (!image_lack())
		return 0;
	errno = ENOENT;
	return -1;
}

static const struct {
	const char *name;
	long (*probe)(long argument);
	long argument;
	bool needs_root;
	const char *without, *fix;
} features[FEATURE_COUNT] = {
	[FEATURE_LISTENER] = { "seccomp notification", probe_filter, 0, false,
			       "no login can be confined",
			       "use Linux 5.13 or later, outside any sandbox that listens itself" },
	[FEATURE_KILLABLE] = { "seccomp killable waits", probe_filter, WAIT_KILLABLE_RECV, false,
			       "signals interrupt counted calls more often",
			       "use Linux 5.19 or later" },
	[FEATURE_RESTART] = { "seccomp restarts", probe_filter,
			      SECCOMP_FILTER_FLAG_RESTART_BEFORE_RECV, false,
			      "a signal can fail a trapped call, such as a fork without a cgroup",
			      "use cgroup v2, or Linux 7.4 or later" },
	[FEATURE_PIDFD] = { "pidfd", probe_pidfd, 0, false, "no login can be confined",
			    "use Linux 5.13 or later" },
	[FEATURE_LANDLOCK] = { "Landlock file rules", probe_landlock, false, false,
			       "fs_readable, fs_writable, fs_denied, fs_noexec and gpu_devices "
			       "cannot be enforced",
			       "use Linux 5.13 or later, with landlock in the lsm= boot option" },
	[FEATURE_PORTS] = { "Landlock port rules", probe_landlock, true, false,
			    "tcp_connect and tcp_bind cannot be enforced",
			    "use Linux 6.7 or later" },
	[FEATURE_MOUNT_NS] = { "mount namespaces", probe_namespace, CLONE_NEWNS, true,
			       "private_tmp, hide_processes, fs_denied and workdir cannot be "
			       "enforced, and sandboxes share the host's /dev/shm",
			       "give this container CAP_SYS_ADMIN" },
	[FEATURE_NET_NS] = { "network namespaces", probe_namespace, CLONE_NEWNET, true,
			     "network = \"none\" closes the loopback too",
			     "give this container CAP_SYS_ADMIN" },
	[FEATURE_IPC_NS] = { "IPC namespaces", probe_namespace, CLONE_NEWIPC, true,
			     "sandboxes share the host's System V objects and message queues",
			     "give this container CAP_SYS_ADMIN" },
	[FEATURE_USER_NS] = { "user namespaces", userns_probe, 0, false,
			      "an ordinary user's `sandlock run` cannot make mounts, and shares "
			      "the host's IPC",
			      "raise the sysctl user.max_user_namespaces" },
	[FEATURE_OVERLAY] = { "overlayfs", probe_overlay, 0, true, "workdir cannot be enforced",
			      "load the overlay module" },
	[FEATURE_LOOP] = { "loop devices with mke2fs", probe_image, 0, true,
			   "max_disk cannot be enforced",
			   "install e2fsprogs, and provide /dev/loop-control" },
};

static bool can_probe(enum feature feature)
{
	return !features[feature].needs_root || geteuid() == 0;
}

static int run_probe(enum feature feature)
{
	pid_t child = child_fork(NULL);
	int status;

	if (child == 0)
		_exit(features[feature].probe(features[feature].argument) < 0 ? errno : 0);
	if ((status = child_wait(child)) < 0)
		return errno;
	return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

void check_probe_kernel(struct check *check)
{
	for (enum feature feature = 0; feature < FEATURE_COUNT; feature++)
		check->lacking[feature] = can_probe(feature) ? run_probe(feature) : 0;
	/* Logins lose nothing by that, except containers, which name their own obstacle. */
	check->userns_withheld = check->lacking[FEATURE_USER_NS] == EACCES ||
				 proc_sysctl("kernel/unprivileged_userns_clone") == 0;
	if (check->userns_withheld)
		check->lacking[FEATURE_USER_NS] = 0;
}

static void advise_profile(struct finding *finding, const char *profile, const char *consequence)
{
	finding_fix(finding,
		    "under the sysctl " USERNS_SYSCTL
		    ", run `cp -r %s/%s/* /etc/apparmor.d && systemctl reload apparmor`; %s",
		    SANDLOCK_PROFILES, profile, consequence);
}

static void report_withheld(struct check *check)
{
	struct finding *finding = add_note(check, "no user namespaces for ordinary accounts: %s",
					   features[FEATURE_USER_NS].without);

	if (proc_sysctl("kernel/unprivileged_userns_clone") == 0)
		finding_fix(finding, "set the sysctl kernel.unprivileged_userns_clone to 1");
	else if (!selinux_is_enforcing())
		advise_profile(finding, "sandlock-run",
			       "every account can then get around that restriction");
}

static void report_feature(struct check *check, enum feature feature)
{
	bool essential = feature == FEATURE_LISTENER || feature == FEATURE_PIDFD;
	const char *name = features[feature].name;

	if (!can_probe(feature))
		add_note(check, "%s: only root can tell", name);
	else if (feature == FEATURE_USER_NS && check->userns_withheld)
		report_withheld(check);
	else if (!check->lacking[feature])
		add_ok(check, "%s", name);
	else
		finding_fix(add_finding(check, essential ? LEVEL_PROBLEM : LEVEL_NOTE,
					"no %s (%s): %s", name, strerror(check->lacking[feature]),
					features[feature].without),
			    "%s", features[feature].fix);
}

static void check_yama(struct check *check)
{
	long scope = proc_sysctl("kernel/yama/ptrace_scope");

	if (scope == 2)
		finding_fix(
			add_warning(check,
				    "kernel.yama.ptrace_scope is 2: gdb, strace and `sandlock why` "
				    "fail for all but root, and an ordinary user's `sandlock run` "
				    "can neither read its calls nor throttle it unseen"),
			"run `sysctl -w kernel.yama.ptrace_scope=1`, and put that setting in "
			"/etc/sysctl.d");
	else if (scope > 2)
		finding_fix(add_warning(check,
					"kernel.yama.ptrace_scope is 3: no supervisor can read a "
					"call, which on_exec, max_terminals, cpu_cores and the "
					"smaller machine need; without cgroups max_cpu stops jobs "
					"with SIGSTOP; gdb, strace and `sandlock why` fail"),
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
			add_warning(check,
				    "/proc is mounted with hidepid: under file or port rules, `ps` "
				    "in one login misses the jobs of the account's other logins"),
			"run `mount -o remount,hidepid=0 /proc`, and take the option out of "
			"/etc/fstab; hide_processes hides them for chosen accounts");
}

void check_kernel(struct check *check)
{
	static const struct {
		uint64_t right, scope;
		const char *what, *kernel;
	} rights[] = {
		{ FS_REFER, 0, "moves and links between folders fail under an allow-list", "5.19" },
		{ FS_TRUNCATE, 0, "an allow-list does not stop the truncation of files", "6.2" },
		{ FS_IOCTL_DEV, 0, "an allow-list does not stop ioctl on readable devices",
		  "6.10" },
		{ FS_RESOLVE_UNIX, 0, "an allow-list does not stop connections to Unix sockets",
		  "7.1" },
		{ 0, SCOPE_SIGNALS,
		  "unless it is graded, a run can signal its account's other processes", "6.12" },
		{ 0, SCOPE_ABSTRACT_SOCKETS,
		  "a graded run on the host's network can reach abstract sockets", "6.12" },
	};
	struct landlock_handled offered = landlock_offered();
	long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
	struct utsname host;

	check->report.area = AREA_KERNEL;
	if (uname(&host) == 0)
		add_ok(check, "Linux %s, Landlock ABI %ld", host.release, MAX(abi, 0));
	for (enum feature feature = 0; feature < FEATURE_COUNT; feature++)
		report_feature(check, feature);
	for (size_t i = 0; offered.files && i < ARRAY_SIZE(rights); i++)
		if (!(offered.files & rights[i].right) && !(offered.scopes & rights[i].scope))
			finding_fix(add_note(check, "%s", rights[i].what), "use Linux %s or later",
				    rights[i].kernel);
	check_yama(check);
	check_hidepid(check);
}

static bool is_used(const struct spec *spec, enum setting_id id)
{
	const struct setting_value *value = spec_value(spec, id);

	if (id == SET_FS_DENIED)
		return value->count > 0;
	if (id == SET_HIDE_PROCESSES)
		return value->number;
	if (id == SET_GPU_DEVICES && value->number == GPUS_ALL)
		return false;
	return value->given && value->number != SETTING_OFF;
}

static void report_lack(struct check *check, const struct spec *spec, enum setting_id id,
			enum feature feature)
{
	bool dropped = spec_best_effort(spec, id);

	finding_fix(add_finding(check, dropped ? LEVEL_WARNING : LEVEL_PROBLEM,
				"%s: this host cannot enforce %s without %s, so %s",
				check_source(spec, id), setting_name(id), features[feature].name,
				dropped ? "best_effort drops it" : "logins are refused"),
		    "%s%s", features[feature].fix,
		    dropped ? "" : "; or name the setting in best_effort");
}

static void check_needs(struct check *check, const struct spec *spec)
{
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		for (enum feature feature = 0; feature < FEATURE_COUNT; feature++)
			if (setting_info(id)->needs & 1U << feature && check->lacking[feature] &&
			    is_used(spec, id))
				report_lack(check, spec, id, feature);
}

static void check_containers(struct check *check, const struct spec *spec)
{
	const char *obstacle = containers_obstacle(spec);
	bool dropped = spec_best_effort(spec, SET_ALLOW);
	struct finding *finding = NULL;

	if (!obstacle && (check->lacking[FEATURE_MOUNT_NS] || check->lacking[FEATURE_USER_NS] ||
			  check->lacking[FEATURE_IPC_NS]))
		obstacle = "containers cannot be opened without mount, user and IPC namespaces";
	if (obstacle)
		finding = add_finding(check, dropped ? LEVEL_WARNING : LEVEL_PROBLEM,
				      "%s: %s, so %s", check_source(spec, SET_ALLOW), obstacle,
				      dropped ? "they stay closed" : "logins are refused");
	if (obstacle == containers_no_profile)
		advise_profile(finding, ENTER_PROFILE,
			       "only kernel.apparmor_restrict_unprivileged_unconfined=1 keeps "
			       "other accounts from using it");
	else if (obstacle)
		finding_fix(finding,
			    dropped ? "take containers out of allow"
				    : "take containers out of allow, or name allow in best_effort");
	else if (spec_value(spec, SET_FS_READABLE)->count)
		add_note(check,
			 "%s: with containers, only their modes close the named pipes beneath "
			 "fs_readable, and the sockets that are made there after a login",
			 check_source(spec, SET_ALLOW));
}

/* The steps of a login that change nothing can simply be run. */
static int rehearse(const struct spec *spec, struct ticket *ticket, struct error *err)
{
	bool as_root = spec_number(spec, SET_NO_NEW_PRIVS) == 0 ||
		       (spec_limited(spec, SET_NICE) && spec_number(spec, SET_NICE) < 0);
	const struct walls none = { 0 };

	if ((!as_root || geteuid() == 0) && rlimits_plan(spec, ticket, err) < 0)
		return -1;
	if (spec_value(spec, SET_DENY_SYSCALLS)->count ||
	    spec_value(spec, SET_ALLOW_SYSCALLS)->count)
		return filter_build(spec, &none, ticket, NULL, err);
	return 0;
}

/* arm64 has only the newer twin of many calls, and libc uses that. */
static void check_denied_calls(struct check *check, const struct spec *spec)
{
	const struct setting_value *list = spec_value(spec, SET_DENY_SYSCALLS);

	for (size_t i = 0; i < list->count; i++)
		if (seccomp_syscall_resolve_name(list->strings[i]) < 0 &&
		    seccomp_syscall_resolve_name_arch(SCMP_ARCH_X86_64, list->strings[i]) >= 0)
			add_warning(check,
				    "%s: this architecture has no call %s, so deny_syscalls must "
				    "name the one that does its work, as fchmodat does for chmod",
				    check_source(spec, SET_DENY_SYSCALLS), list->strings[i]);
}

void check_enforceable(struct check *check, const struct spec *spec)
{
	struct ticket ticket;
	struct error err;

	if (!spec_number(spec, SET_ENFORCE))
		return;
	check_needs(check, spec);
	if (spec_allows(spec, ALLOW_CONTAINERS))
		check_containers(check, spec);
	check_denied_calls(check, spec);
	check_budget(check, spec);
	check_network(check, spec);
	if (!spec_number(spec, SET_FS_BASE) && selinux_is_enforcing() && spec_has_allow_list(spec))
		finding_fix(add_problem(check, "%s: " SELINUX_NEEDS_BASE,
					check_source(spec, SET_FS_BASE)),
			    "set it to true");
	if (spec_allows(spec, ALLOW_CONTAINERS) && selinux_is_enforcing())
		add_note(check,
			 "%s: containers work only for accounts whose SELinux user may mount, as "
			 "unconfined_u may and user_u may not; `semanage login -l` lists them",
			 check_source(spec, SET_ALLOW));
	check_root(check, spec);
	check_sharing(check, spec);
	ticket_init(&ticket);
	if (rehearse(spec, &ticket, &err) < 0)
		add_problem(check, "logins are refused: %s", err.text);
	for (size_t i = 0; i < ticket.warning_count; i++)
		add_warning(check, "%s", ticket.warnings[i]);
	ticket_close(&ticket);
}

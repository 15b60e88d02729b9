/* deny_syscalls, and the built-in list: kernel attack surface that a shell user does not need. */
#include <linux/keyctl.h>
#include <linux/nsfs.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "launch/filter/filter.h"
#include "launch/filter/rules.h"
#include "lib/spec/value.h"

/* clang-format off */
static const char *const denied[] = {
	/* The kernel's own code and state. */
	"init_module", "finit_module", "delete_module", "kexec_load", "kexec_file_load", "reboot",
	"swapon", "swapoff", "acct", "syslog", "settimeofday", "clock_settime",
	/* Large interfaces with a long record of privilege escalation. */
	"bpf", "perf_event_open", "userfaultfd", "add_key", "request_key", "keyctl",
	/* Mounts, and ways around them. */
	"mount", "umount", "umount2", "pivot_root", "fsopen", "fsconfig", "fsmount", "fspick",
	"move_mount", "open_tree", "mount_setattr", "setns", "open_by_handle_at",
	/* Hardware access and relics. */
	"iopl", "ioperm", "modify_ldt", "vm86", "vm86old", "uselib", "lookup_dcookie",
};
/* clang-format on */

/*
 * No filter sees what io_uring does, and one account could take all of the host's fs.aio-max-nr.
 * Libraries probe for both, and most fall back on ENOSYS.
 */
static const char *const absent[] = { "io_uring_setup", "io_uring_enter", "io_uring_register",
				      "io_setup" };

/* A container's runtime does without these if they seem absent, and gives up at an EPERM. */
static const char *const absent_in_containers[] = { "fsopen",	  "fsconfig",  "fsmount", "fspick",
						    "move_mount", "open_tree", "keyctl" };

/* UNSHARE_EMPTY_MNTNS of Linux 7.1; and both OPEN_TREE_NAMESPACE and FSMOUNT_NAMESPACE. */
#define EMPTY_NAMESPACE 0x100000
#define AS_NAMESPACE 2

static void deny_each(struct rules *rules, const char *const *calls, size_t count, int errnum)
{
	for (size_t i = 0; i < count; i++)
		if (!rules_allowed(rules, calls[i]))
			rules_add(rules, SCMP_ACT_ERRNO(errnum), calls[i]);
}

void rules_add_deny_syscalls(struct rules *rules)
{
	const struct setting_value *list = spec_value(rules->spec, SET_DENY_SYSCALLS);

	for (size_t i = 0; i < list->count; i++) {
		const char *call = list->strings[i];
		/* libc falls back from clone3() on ENOSYS alone. */
		uint32_t refuse = SCMP_ACT_ERRNO(strcmp(call, "clone3") == 0 ? ENOSYS : EPERM);

		/* filter.c refuses those by number. */
		if (value_newer_syscall(call))
			continue;
		rules_add_number(rules, refuse, seccomp_syscall_resolve_name(call), call);
		rules_add_ipc(rules, refuse, call);
	}
}

/* A mount namespace that is no copy of the login's would lack what mounts/containers.c puts there.
 */
static void keep_to_copied_namespaces(struct rules *rules)
{
	const uint32_t refuse = SCMP_ACT_ERRNO(EINVAL);

	rules_add_if(rules, refuse, "unshare", ARG_BITS(0, EMPTY_NAMESPACE, EMPTY_NAMESPACE));
	/*
	 * Some kernels from 6.12 on hand out the mount namespaces of the account's containers
	 * outside, by ioctls whose numbers they hardly check. Joining one takes its user namespace
	 * too.
	 */
	rules_add_if(rules, SCMP_ACT_ERRNO(EPERM), "ioctl", ARG_INT(1, NS_GET_USERNS));
	if (rules_allowed(rules, "open_tree"))
		rules_add_if(rules, refuse, "open_tree", ARG_BITS(2, AS_NAMESPACE, AS_NAMESPACE));
	if (rules_allowed(rules, "fsmount"))
		rules_add_if(rules, refuse, "fsmount", ARG_BITS(1, AS_NAMESPACE, AS_NAMESPACE));
}

/* `allow` opens only a part of these calls, and allow_syscalls all of them. */
static void narrow_allowed(struct rules *rules)
{
	static const uint32_t gives_away[] = { KEYCTL_CHOWN, KEYCTL_SETPERM,
					       KEYCTL_SESSION_TO_PARENT };
	const uint32_t refuse = SCMP_ACT_ERRNO(EACCES);

	/* A pid of -1 is all that run on a core. The kernel lets one name only a pid that one could
	 * trace. */
	if (rules_allowed_by_name(rules, "perf_event_open")) {
		rules_add_if(rules, refuse, "perf_event_open", ARG_INT(1, UINT32_MAX));
		rules_add_if(rules, refuse, "perf_event_open",
			     ARG_BITS(4, PERF_FLAG_PID_CGROUP, PERF_FLAG_PID_CGROUP));
	}
	if (!rules_allowed_by_name(rules, "keyctl"))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(gives_away); i++)
		rules_add_if(rules, refuse, "keyctl", ARG_IS(0, SCMP_CMP_EQ, gives_away[i]));
	/* The later operations are cryptography and notifications. */
	rules_add_if(rules, refuse, "keyctl", ARG_IS(0, SCMP_CMP_GT, KEYCTL_GET_PERSISTENT));
}

/*
 * No file wall would keep a run inside a login from the tickets in its keyrings. The answer to an
 * operation that no kernel has tells whether `kerberos` has opened them, and not allow_syscalls.
 */
void rules_add_deny_keyrings(struct rules *rules)
{
	if (syscall(SYS_keyctl, KEYCTL_PROBE) == 0 || errno != EACCES)
		return;
	rules_add(rules, SCMP_ACT_ERRNO(EPERM), "add_key");
	rules_add(rules, SCMP_ACT_ERRNO(EPERM), "keyctl");
}

void rules_add_deny_list(struct rules *rules)
{
	const uint32_t refuse = SCMP_ACT_ERRNO(EPERM);

	/* Of two rules for one call, the first counts. */
	if (rules->containers) {
		deny_each(rules, absent_in_containers, ARRAY_SIZE(absent_in_containers), ENOSYS);
		keep_to_copied_namespaces(rules);
	}
	deny_each(rules, denied, ARRAY_SIZE(denied), EPERM);
	deny_each(rules, absent, ARRAY_SIZE(absent), ENOSYS);
	narrow_allowed(rules);
	/* Every other namespace needs a capability, which only a user namespace would give. */
	if (rules_deny_user_namespaces(rules)) {
		rules_add_if(rules, refuse, "unshare", ARG_BITS(0, CLONE_NEWUSER, CLONE_NEWUSER));
		rules_add_if(rules, refuse, "clone",
			     ARG_BITS(CLONE_FLAGS_ARG, CLONE_NEWUSER, CLONE_NEWUSER));
	}
	/* Both type into a terminal, which under su is the administrator's. */
	rules_add_if(rules, refuse, "ioctl", ARG_INT(1, TIOCSTI));
	rules_add_if(rules, refuse, "ioctl", ARG_INT(1, TIOCLINUX));
}

bool filter_denies_by_default(const char *call, const uint64_t *args)
{
	for (size_t i = 0; i < ARRAY_SIZE(denied) + ARRAY_SIZE(absent); i++)
		if (strcmp(call, i < ARRAY_SIZE(denied) ? denied[i]
							: absent[i - ARRAY_SIZE(denied)]) == 0)
			return true;
	return (strcmp(call, "unshare") == 0 && args[0] & CLONE_NEWUSER) ||
	       (strcmp(call, "clone") == 0 && args[CLONE_FLAGS_ARG] & CLONE_NEWUSER);
}

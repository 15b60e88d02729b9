/* The built-in deny list: kernel attack surface that a shell user has no need for. */
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>

#include "launch/filter/filter.h"
#include "launch/filter/filter_rules.h"
#include "lib/base/syscalls.h"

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

static void deny_each(struct rules *rules, const char *const *calls, size_t count, int errnum)
{
	for (size_t i = 0; i < count; i++)
		if (!rules_allowed(rules, calls[i]))
			rules_add(rules, SCMP_ACT_ERRNO(errnum), calls[i]);
}

bool rules_deny_user_namespaces(const struct rules *rules)
{
	return spec_number(rules->spec, SET_ENFORCE) &&
	       (!rules_allowed(rules, "unshare") || rules_denied(rules, "unshare"));
}

/* libseccomp takes a rule for a second architecture only by name. This number is that of all. */
int rules_deny_unnamed(const struct rules *rules, struct ticket *ticket, struct error *err)
{
	const struct sock_filter first[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_open_tree_attr, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SCMP_ACT_ERRNO(EPERM)),
	};

	/* It does what those two do together. */
	if (rules_allowed(rules, "open_tree_attr") ||
	    (rules_allowed(rules, "open_tree") && rules_allowed(rules, "mount_setattr")))
		return 0;
	if (ticket->filter_length + ARRAY_SIZE(first) > ARRAY_SIZE(ticket->filter))
		return fail(err, "the seccomp filter is too long; shorten deny_syscalls");
	memmove(ticket->filter + ARRAY_SIZE(first), ticket->filter,
		ticket->filter_length * sizeof(first[0]));
	memcpy(ticket->filter, first, sizeof(first));
	ticket->filter_length += ARRAY_SIZE(first);
	return 0;
}

void rules_add_deny_list(struct rules *rules)
{
	const uint32_t refuse = SCMP_ACT_ERRNO(EPERM);

	deny_each(rules, denied, ARRAY_SIZE(denied), EPERM);
	deny_each(rules, absent, ARRAY_SIZE(absent), ENOSYS);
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

/* Who refused a system call: the sandbox's filter, or the kernel, which then would in any case. */
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/mman.h>

#include "cli/common/cli.h"
#include "cli/trace/why.h"
#include "launch/filter/filter.h"
#include "lib/base/proc.h"

/* The kernel gives its first IPC namespace this inode. */
#define HOST_IPC_NAMESPACE 0xEFFFFFFFU
#define MOUNTING_CALLS                                                                             \
	" mount umount umount2 pivot_root fsopen fsconfig fsmount fspick move_mount open_tree "    \
	"mount_setattr "

/* The kernel keeps these for root: always, or while a setting of its own is above `most`. */
static const struct {
	const char *calls, *sysctl;
	long most;
} privileged[] = {
	{ " init_module finit_module delete_module kexec_load kexec_file_load reboot swapon "
	  "swapoff "
	  "acct settimeofday clock_settime open_by_handle_at iopl ioperm lookup_dcookie ",
	  NULL, 0 },
	{ " syslog ", "dmesg_restrict", 0 },
	{ " bpf ", "unprivileged_bpf_disabled", 0 },
	{ " perf_event_open ", "perf_event_paranoid", 2 },
	{ " io_uring_setup ", "io_uring_disabled", 0 },
};

static bool blame_kernel(struct blame *blame)
{
	char name[64];

	for (size_t i = 0; i < ARRAY_SIZE(privileged); i++) {
		if (!trace_call_is(blame->thread, privileged[i].calls))
			continue;
		if (!privileged[i].sysctl)
			return BLAME_SAY(blame, "no setting helps, since only root may do that");
		text_format(name, sizeof(name), "kernel/%s", privileged[i].sysctl);
		if (proc_sysctl(name) > privileged[i].most)
			return BLAME_SAY(blame,
					 "no setting helps while the host's kernel.%s is above %ld",
					 privileged[i].sysctl, privileged[i].most);
	}
	return false;
}

void blame_mounting(struct blame *blame)
{
	const struct spec *spec = blame->around->spec;

	if (!proc_has_own(blame->thread->tid, "ns/user")) {
		BLAME_SAY(
			blame,
			"no setting lets a login itself mount, since that takes a setuid program; "
			"run the command after `unshare -rm`, and use the mount from there");
		blame->outcome = "would allow that";
		blame->dead_end = true;
		if (spec && spec_allows(spec, ALLOW_CONTAINERS))
			return;
	}
	advise_allow(blame, ALLOW_CONTAINERS);
}

static bool limits_network(const struct spec *spec)
{
	return spec_value(spec, SET_TCP_CONNECT)->given || spec_value(spec, SET_TCP_BIND)->given ||
	       spec_value(spec, SET_NET_ALLOW)->given || spec_value(spec, SET_NET_DENY)->count;
}

static void advise_call(struct blame *blame, const char *call)
{
	const struct spec *spec = blame->around->spec;
	enum allow_id row = allow_find_call(call);

	if (row != ALLOW_COUNT) {
		advise_allow(blame, row);
	} else if (!spec && blame->around->in_run) {
		(void)advise_beyond_policy(blame, SET_ALLOW_SYSCALLS, call);
	} else if (!text_starts(call, "io_uring")) {
		advise_add(blame, SET_ALLOW_SYSCALLS, call);
	} else if (spec && limits_network(spec)) {
		BLAME_SAY(blame, "no setting helps, since io_uring would get around the rules for "
				 "ports and addresses; have the program use ordinary calls");
	} else {
		advise_add(blame, SET_ALLOW_SYSCALLS, "io_uring_setup");
		advise_add(blame, SET_ALLOW_SYSCALLS, "io_uring_enter");
		advise_add(blame, SET_ALLOW_SYSCALLS, "io_uring_register");
	}
}

/* Landlock forbids mounting under any file rule, whatever allow_syscalls says. */
static bool may_mount(const struct spec *spec, const struct traced_thread *thread, bool opened)
{
	if (!spec || !spec_number(spec, SET_NO_NEW_PRIVS))
		return opened && !spec_has_allow_list(spec);
	return spec_allows(spec, ALLOW_CONTAINERS) && proc_has_own(thread->tid, "ns/user");
}

static bool blame_filter(struct blame *blame, int errnum)
{
	const struct traced_thread *thread = blame->thread;
	const struct spec *spec = blame->around->spec;
	/* That one entry stands for both ways to a user namespace. */
	const char *call = trace_call_is(thread, " clone ") ? "unshare" : thread->call;
	bool listed = spec && spec_lists(spec, SET_DENY_SYSCALLS, thread->call);
	bool opened = spec &&
		      (spec_lists(spec, SET_ALLOW_SYSCALLS, call) || spec_allows_call(spec, call));

	if ((!listed && !filter_denies_by_default(thread->call, thread->args)) ||
	    (trace_call_is(thread, " keyctl ") && thread->args[0] == KEYCTL_PROBE))
		return false;
	/* Libraries try these and do without. libuv does so whenever it makes an event loop. */
	if ((errnum == ENOSYS && !trace_call_is(thread, " io_setup ")) ||
	    trace_call_is(thread, " keyctl "))
		blame->certainty = text_starts(thread->previous_call ?: "", "epoll") ||
						   trace_call_is(thread, " clone3 ") ||
						   trace_call_is(thread, MOUNTING_CALLS)
					   ? HARMLESS
					   : POSSIBLE;
	if (blame_kernel(blame))
		return true;
	if (listed) {
		blame_name_setting(blame, SET_DENY_SYSCALLS,
				   spec_value(spec, SET_DENY_SYSCALLS)->source);
		BLAME_SAY(blame, " has it");
		advise_remove(blame, SET_DENY_SYSCALLS, thread->call);
		if (!opened && filter_denies_by_default(thread->call, thread->args))
			advise_call(blame, call);
	} else if (trace_call_is(thread, MOUNTING_CALLS) && !may_mount(spec, thread, opened)) {
		blame_mounting(blame);
	} else if (!opened || (errnum == ENOSYS && limits_network(spec))) {
		advise_call(blame, call);
	} else if (lacks_find(&blame->around->lacks, setting_name(SET_ALLOW)) &&
		   allow_find_call(call) != ALLOW_COUNT) {
		advise_allow(blame, allow_find_call(call));
	} else if (!advise_beyond_policy(blame, SET_DENY_SYSCALLS, NULL)) {
		blame->certainty = MAX(blame->certainty, POSSIBLE);
		BLAME_SAY(blame, "the policy allows the call, so the kernel refused it");
	}
	return true;
}

static bool blame_socket(struct blame *blame, int errnum)
{
	const struct spec *spec = blame->around->spec;
	int protocol = (int)blame->thread->args[2];

	if (errnum == EACCES && (protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6))
		return BLAME_SAY(blame, "no setting helps; ping needs the account's group in the "
					"host's net.ipv4.ping_group_range");
	if (errnum == EACCES)
		return advise_beyond_policy(blame, SET_NETWORK, NULL);
	return (errnum == EAFNOSUPPORT || errnum == EPROTONOSUPPORT) && spec &&
	       limits_network(spec) &&
	       BLAME_SAY(blame,
			 "the rules for ports and addresses close MPTCP, SCTP and their like, "
			 "and no setting opens those; use plain TCP or UDP");
}

static bool has_own_ipc(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/ipc", &namespace) == 0 && namespace.st_ino != HOST_IPC_NAMESPACE;
}

bool blame_call(struct blame *blame, int errnum)
{
	const struct traced_thread *thread = blame->thread;
	const struct spec *spec = blame->around->spec;
	bool maps_code = errnum == EPERM && trace_call_is(thread, " mmap mmap2 ") &&
			 thread->args[2] & PROT_EXEC;

	if (!blame->around->confined)
		return false;
	BLAME_WHAT(blame, "call %s()", thread->call);
	if (trace_call_is(thread, " perf_event_open ") && (pid_t)thread->args[1] == -1) {
		blame->certainty = POSSIBLE;
		return BLAME_SAY(blame, "no setting lets an account profile the whole machine; "
					"profile one command, which needs \"perf\" in allow");
	}
	if ((errnum == EPERM || errnum == ENOSYS) && blame_filter(blame, errnum))
		return true;
	blame->certainty = POSSIBLE;
	if (trace_call_is(thread, " socket "))
		return blame_socket(blame, errnum);
	if (errnum == EPERM && trace_call_is(thread, " ptrace "))
		return BLAME_SAY(blame,
				 "a debugger cannot work beneath `why`, which is one itself");
	if (errnum == EXDEV && trace_call_is(thread, " link linkat rename renameat renameat2 "))
		return BLAME_SAY(blame,
				 "each path that the policy lists is a mount of its own; copy "
				 "the file instead");
	if (errnum == ENOENT && trace_call_is(thread, " shmget semget msgget mq_open ") &&
	    has_own_ipc()) {
		BLAME_WHAT(blame, "find what it asked %s() for", thread->call);
		blame->outcome = "would allow it, if the object is the host's";
		advise_allow(blame, ALLOW_HOST_IPC);
		return true;
	}
	if (!spec || !spec_number(spec, SET_FS_NOEXEC) ||
	    !(maps_code || (errnum == ENOSYS && trace_call_is(thread, " memfd_create "))))
		return false;
	blame_name_setting(blame, SET_FS_NOEXEC, spec_value(spec, SET_FS_NOEXEC)->source);
	BLAME_SAY(blame, " loads no code that the account can write");
	advise_set(blame, SET_FS_NOEXEC, false);
	return true;
}

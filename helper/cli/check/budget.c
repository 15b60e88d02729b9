/* What the budget cannot do without a cgroup, or under host_ipc. */
#include "cli/check/parts.h"
#include "launch/cgroup/tree.h"
#include "lib/spec/allow.h"

#if defined(__x86_64__) || defined(__aarch64__)
#define UNFINISHED "under a debugger"
#else
#define UNFINISHED "in any program"
#endif

void check_budget(struct check *check, const struct spec *spec)
{
	bool possible = cgroup_has_controller("cpu") && cgroup_has_controller("memory") &&
			cgroup_has_controller("pids");

	if (spec_limited(spec, SET_CPU_BURST) && !spec_limited(spec, SET_MAX_CPU))
		finding_fix(add_warning(check, "%s: cpu_burst does nothing without max_cpu",
					check_source(spec, SET_CPU_BURST)),
			    "set max_cpu, or remove cpu_burst");
	if (spec_limited(spec, SET_MAX_MEMORY) && spec_allows(spec, ALLOW_HOST_IPC))
		add_note(check,
			 "%s: with host_ipc, max_memory does not bound the semaphores, messages "
			 "and files in /dev/shm that an account leaves behind",
			 check_source(spec, SET_ALLOW));
	if (spec_limited(spec, SET_MAX_CPU) &&
	    (!possible || spec_number(spec, SET_CGROUP) == CGROUP_OFF))
		finding_fix(
			add_warning(check,
				    "%s: without a cgroup, max_cpu holds programs by ptrace, which "
				    "can make a long read or write return short " UNFINISHED
				    ", and can disturb gdb on threads that block signals",
				    check_source(spec, SET_MAX_CPU)),
			possible ? "set cgroup = \"auto\""
				 : "boot with cgroup v2 and its memory, cpu and pids controllers");
}

/*
 * The calls that go to the supervisor, and the rules that protect its bookkeeping.
 *
 * A trapped call costs a round trip and can fail with EINTR, so as little as possible is trapped.
 * Never brk(): libc would take the error for a new break.
 */
#include <linux/falloc.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/ptrace.h>

#include "launch/filter/filter.h"
#include "launch/filter/rules.h"
#include "lib/base/clock.h"
#include "lib/spec/allow.h"

/* What smaller calls free, the process's high-water mark still shows. */
#define LARGE_RELEASE (128 * KIB)
/* A write is large from this part of max_file_size on. */
#define LARGE_WRITE_RATIO 16

uint32_t filter_traps(const struct spec *spec)
{
	uint32_t traps = 0;

	/* Every part of the budget has to hear of new processes. */
	if (spec_limited(spec, SET_MAX_PROCESSES) || spec_limited(spec, SET_MAX_CPU))
		traps |= TRAP_FORK;
	/* A rule in time, or a manager, may bring a budget later. */
	if (spec->timeline)
		traps |= TRAP_FORK;
	if (spec_limited(spec, SET_MAX_MEMORY))
		traps |= TRAP_FORK | TRAP_MEMORY;
	if (spec->tallied || spec_limited(spec, SET_MAX_TOTAL_CPU_TIME) ||
	    clock_has_fraction(spec_number(spec, SET_MAX_CPU_TIME)))
		traps |= TRAP_FORK;
	if (spec_value(spec, SET_ON_EXEC)->count > 0 || spec->called_back)
		traps |= TRAP_FORK | TRAP_EXEC;
	if (spec->tallied && spec_limited(spec, SET_MAX_MEMORY))
		traps |= TRAP_RELEASE | TRAP_EXEC;
	if (spec_allows(spec, ALLOW_CONTAINERS))
		traps |= TRAP_MOUNT;
	return traps;
}

void rules_add_memory_traps(struct rules *rules)
{
	const bool compat = rules->arch == RULE_COMPAT;
	const uint64_t kind = FILTER_MAPPING_KIND;

	rules_add_if(rules, SCMP_ACT_NOTIFY, compat ? "mmap2" : "mmap",
		     ARG_IS(1, SCMP_CMP_GE, FILTER_LARGE_REQUEST),
		     ARG_BITS(2, PROT_WRITE, PROT_WRITE), ARG_BITS(3, kind, MAP_ANONYMOUS));
	rules_add_if(rules, SCMP_ACT_NOTIFY, "mremap",
		     ARG_IS(2, SCMP_CMP_GE, FILTER_LARGE_REQUEST));
	rules_add(rules, SCMP_ACT_NOTIFY, "shmget");
	if (!compat || traps_compat_arch() != SCMP_ARCH_X86 ||
	    !spec_number(rules->spec, SET_ENFORCE))
		return;
	/* i386's first mmap() keeps its arguments in memory. */
	rules_add(rules, SCMP_ACT_ERRNO(ENOSYS), "mmap");
	if (!rules_denied(rules, "shmget"))
		rules_add_ipc(rules, SCMP_ACT_NOTIFY, "shmget");
}

void rules_add_room_traps(struct rules *rules)
{
	bool memory = spec_limited(rules->spec, SET_MAX_MEMORY);

	/* One page is refused only when all is full. A 32-bit call has its length in halves. */
	if (sizeof(long) == sizeof(int64_t) &&
	    (memory || spec_limited(rules->spec, SET_PRIVATE_TMP)))
		rules_add_if(rules, SCMP_ACT_NOTIFY, "fallocate",
			     ARG_BITS(1, UINT32_MAX & ~FALLOC_FL_KEEP_SIZE, 0),
			     ARG_IS(3, SCMP_CMP_GT, (uint64_t)getpagesize()));
	if (!memory || spec_allows(rules->spec, ALLOW_HOST_IPC))
		return;
	rules_add(rules, SCMP_ACT_NOTIFY, "semget");
	rules_add(rules, SCMP_ACT_NOTIFY, "msgget");
	rules_add_if(rules, SCMP_ACT_NOTIFY, "mq_open", ARG_BITS(1, O_CREAT, O_CREAT));
}

static void trap_forks(struct rules *rules)
{
	uint64_t untrapped = CLONE_THREAD | (rules_deny_user_namespaces(rules) ? CLONE_NEWUSER : 0);

	rules_add(rules, SCMP_ACT_NOTIFY, "fork");
	rules_add(rules, SCMP_ACT_NOTIFY, "vfork");
	rules_add_if(rules, SCMP_ACT_NOTIFY, "clone", ARG_BITS(CLONE_FLAGS_ARG, untrapped, 0));
	/* So that SIGCHLD cannot make a trapped fork fail. */
	rules_add_if(rules, SCMP_ACT_NOTIFY, "rt_sigaction", ARG_INT(0, SIGCHLD),
		     ARG_IS(1, SCMP_CMP_NE, 0));
}

/* So that the supervisor can let go of a thread that it traces, as for any reported run inside. */
static void trap_debuggers(struct rules *rules)
{
	static const int attaches[] = { PTRACE_TRACEME, PTRACE_ATTACH, PTRACE_SEIZE };

	for (size_t i = 0; i < ARRAY_SIZE(attaches); i++)
		rules_add_if(rules, SCMP_ACT_NOTIFY, "ptrace", ARG_INT(0, (uint64_t)attaches[i]));
}

static void trap_releases(struct rules *rules)
{
	const struct scmp_arg_cmp large = ARG_IS(1, SCMP_CMP_GE, LARGE_RELEASE);

	rules_add_if(rules, SCMP_ACT_NOTIFY, "munmap", large);
	rules_add_if(rules, SCMP_ACT_NOTIFY, "madvise", large, ARG_INT(2, MADV_DONTNEED));
	rules_add_if(rules, SCMP_ACT_NOTIFY, "madvise", large, ARG_INT(2, MADV_FREE));
}

static void trap_threads(struct rules *rules)
{
	rules_add_if(rules, SCMP_ACT_NOTIFY, "clone",
		     ARG_BITS(CLONE_FLAGS_ARG, CLONE_THREAD | CLONE_NEWUSER, CLONE_THREAD));
}

/* Tools that set every rlimit must go on working, so a change to the tag is ignored if possible. */
static void protect_tag(struct rules *rules)
{
	rules_add_if(rules, SCMP_ACT_ERRNO(0), "setrlimit", ARG_INT(0, RLIMIT_LOCKS));
	rules_add_if(rules, SCMP_ACT_ERRNO(0), "prlimit64", ARG_INT(1, RLIMIT_LOCKS),
		     ARG_IS(2, SCMP_CMP_NE, 0), ARG_IS(3, SCMP_CMP_EQ, 0));
	rules_add_if(rules, SCMP_ACT_ERRNO(EPERM), "prlimit64", ARG_INT(1, RLIMIT_LOCKS),
		     ARG_IS(2, SCMP_CMP_NE, 0), ARG_IS(3, SCMP_CMP_NE, 0));
}

void rules_add_traps(struct rules *rules, uint32_t traps)
{
	if (traps & TRAP_FORK)
		trap_forks(rules);
	if (traps & TRAP_THREAD)
		trap_threads(rules);
	trap_debuggers(rules);
	if (traps & TRAP_RELEASE)
		trap_releases(rules);
	if (rules->spec->tallied && spec_limited(rules->spec, SET_MAX_FILE_SIZE))
		rules_add_if(rules, SCMP_ACT_NOTIFY, "write",
			     ARG_IS(2, SCMP_CMP_GT,
				    (uint64_t)MIN(spec_number(rules->spec, SET_MAX_FILE_SIZE) /
							  LARGE_WRITE_RATIO,
						  INT32_MAX)));
	if (traps & TRAP_MOUNT && rules->containers)
		rules_add_if(rules, SCMP_ACT_NOTIFY, "mount", ARG_IS(2, SCMP_CMP_NE, 0),
			     ARG_BITS(3, MS_BIND | MS_REMOUNT | MS_MOVE, 0));
	if (traps & TRAP_EXEC)
		rules_add(rules, SCMP_ACT_NOTIFY, "execve");
	if (rules->spec->called_back)
		rules_add(rules, SCMP_ACT_NOTIFY, "execveat");
	protect_tag(rules);
	/* With a listener of its own, a program could answer for a supervisor that has died. */
	rules_add_if(
		rules, SCMP_ACT_ERRNO(EBUSY), "seccomp", ARG_INT(0, SECCOMP_SET_MODE_FILTER),
		ARG_BITS(1, SECCOMP_FILTER_FLAG_NEW_LISTENER, SECCOMP_FILTER_FLAG_NEW_LISTENER));
}

/* The filter's decisions, found by running the compiled program on made-up calls. */
#include "policy_fixture.h"

#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "launch/filter/filter.h"
#include "lib/base/text.h"

#define ALLOW SECCOMP_RET_ALLOW
#define NOTIFY SECCOMP_RET_USER_NOTIF
#define REFUSE(errnum) (SECCOMP_RET_ERRNO | (errnum))
#define UPPER_HALF ((uint64_t)0xdead << 32)

static struct ticket ticket;

static void compile(const char *settings)
{
	AUTO_SPEC struct spec spec;
	struct error err;

	fixture_confine(settings, &spec);
	ticket_init(&ticket);
	assert_int_equal(filter_build(&spec, &(struct walls){ 0 }, &ticket, NULL, &err), 0);
}

/* As much of classic BPF as libseccomp emits. */
static uint32_t evaluate(const struct seccomp_data *data)
{
	uint32_t value = 0;

	for (const struct sock_filter *op = ticket.filter;; op++) {
		assert_true(op < ticket.filter + ticket.filter_length);
		switch (op->code) {
		case BPF_LD | BPF_W | BPF_ABS:
			memcpy(&value, (const char *)data + op->k, sizeof(value));
			break;
		case BPF_ALU | BPF_AND:
			value &= op->k;
			break;
		case BPF_JMP | BPF_JA:
			op += op->k;
			break;
		case BPF_JMP | BPF_JEQ:
			op += value == op->k ? op->jt : op->jf;
			break;
		case BPF_JMP | BPF_JGT:
			op += value > op->k ? op->jt : op->jf;
			break;
		case BPF_JMP | BPF_JGE:
			op += value >= op->k ? op->jt : op->jf;
			break;
		default:
			assert_int_equal(op->code, BPF_RET);
			return op->k;
		}
	}
}

static uint32_t decide_on(uint32_t arch, const char *call, const uint64_t args[6])
{
	struct seccomp_data data = { .nr = seccomp_syscall_resolve_name_arch(arch, call),
				     .arch = arch };

	assert_true(data.nr >= 0);
	memcpy(data.args, args, sizeof(data.args));
	return evaluate(&data);
}

#define decide(call, ...) decide_on(seccomp_arch_native(), call, (const uint64_t[6]){ __VA_ARGS__ })

static uint32_t decide_with_any_arguments(uint32_t arch, const char *call)
{
	uint64_t args[6];

	for (size_t i = 0; i < ARRAY_SIZE(args); i++)
		args[i] = fixture_random(2) ? fixture_random(32) : fixture_random(UINT64_MAX);
	return decide_on(arch, call, args);
}

/* Any mix of the settings that shape the filter, and leave the calls below alone. */
static void compile_any(const char *also)
{
	static const char *const choices[] = {
		"max_memory = \"1G\";",
		"max_cpu = 50;",
		"max_processes = \"unlimited\";",
		"network = \"none\";",
		"allow_syscalls = [\"unshare\"];",
		"on_exec = ({ program = \"/bin/x\"; max_cpu = 3; });",
	};
	char settings[512];

	text_format(settings, sizeof(settings), "%s", also);
	for (size_t i = 0; i < ARRAY_SIZE(choices); i++)
		if (fixture_random(2))
			text_format(strchr(settings, 0), sizeof(settings) - strlen(settings), "%s",
				    choices[i]);
	compile(settings);
}

static void denials_hold_for_any_settings_arguments_and_architecture(void **state)
{
	const uint32_t native = seccomp_arch_native(), compat = traps_compat_arch();

	(void)state;
	for (int round = 0; round < 24; round++) {
		compile_any("deny_syscalls = [\"ptrace\"];");
		for (int i = 0; i < 200; i++) {
			uint32_t arch = compat && i % 2 ? compat : native;

			assert_int_equal(decide_with_any_arguments(arch, "bpf"), REFUSE(EPERM));
			assert_int_equal(decide_with_any_arguments(arch, "mount"), REFUSE(EPERM));
			assert_int_equal(decide_with_any_arguments(arch, "ptrace"), REFUSE(EPERM));
			assert_int_equal(decide_with_any_arguments(arch, "io_uring_setup"),
					 REFUSE(ENOSYS));
			assert_int_equal(decide_with_any_arguments(arch, "read"), ALLOW);
			assert_int_equal(decide_with_any_arguments(arch, "brk"), ALLOW);
		}
	}
}

static void the_tag_and_the_listener_are_guarded_under_any_settings(void **state)
{
	(void)state;
	for (int round = 0; round < 16; round++) {
		compile_any(round % 2 ? "enforce = false;" : "");
		assert_int_equal(decide("prlimit64", 0, UPPER_HALF | RLIMIT_LOCKS, 1, 0),
				 REFUSE(0));
		assert_int_equal(decide("prlimit64", 0, RLIMIT_LOCKS, 1, 1), REFUSE(EPERM));
		assert_int_equal(decide("prlimit64", 0, RLIMIT_LOCKS, 0, 1), ALLOW);
		assert_int_equal(decide("prlimit64", 0, RLIMIT_NOFILE, 1, 0), ALLOW);
		assert_int_equal(decide("seccomp", SECCOMP_SET_MODE_FILTER,
					SECCOMP_FILTER_FLAG_NEW_LISTENER),
				 REFUSE(EBUSY));
		assert_int_equal(decide("seccomp", SECCOMP_SET_MODE_FILTER), ALLOW);
	}
}

static void conditional_denials_spare_their_neighbours(void **state)
{
	(void)state;
	compile("");
	assert_int_equal(decide("ioctl", 0, UPPER_HALF | TIOCSTI), REFUSE(EPERM));
	assert_int_equal(decide("ioctl", 0, TIOCGWINSZ), ALLOW);
	assert_int_equal(decide("unshare", CLONE_NEWUSER | CLONE_NEWNS), REFUSE(EPERM));
	assert_int_equal(decide("unshare", CLONE_FILES), ALLOW);
	assert_int_equal(decide("clone", CLONE_NEWUSER), REFUSE(EPERM));
	assert_int_equal(decide("clone3", 0), REFUSE(ENOSYS));
	assert_int_equal(evaluate(&(struct seccomp_data){ .arch = SCMP_ARCH_MIPS }),
			 REFUSE(ENOSYS));
	compile("allow_syscalls = [\"unshare\", \"bpf\"];");
	assert_int_equal(decide("unshare", CLONE_NEWUSER), ALLOW);
	assert_int_equal(decide("bpf", 0), ALLOW);
}

static void only_what_a_setting_needs_is_trapped(void **state)
{
	const uint64_t plain = MAP_PRIVATE | MAP_ANONYMOUS, large = FILTER_LARGE_REQUEST;

	(void)state;
	compile("max_processes = \"unlimited\";");
	assert_int_equal(decide("clone", 0), ALLOW);
	assert_int_equal(decide("mmap", 0, large, PROT_WRITE, plain), ALLOW);
	compile("max_memory = \"1G\";");
	assert_int_equal(decide("clone", 0), NOTIFY);
	assert_int_equal(decide("clone", CLONE_THREAD), ALLOW);
	assert_int_equal(decide("execve", 0), ALLOW);
	assert_int_equal(decide("mmap", 0, large, PROT_WRITE, plain), NOTIFY);
	assert_int_equal(decide("mmap", 0, (uint64_t)1 << 32, PROT_WRITE, plain), NOTIFY);
	assert_int_equal(decide("mmap", 0, large - 1, PROT_WRITE, plain), ALLOW);
	assert_int_equal(decide("mmap", 0, large, PROT_NONE, plain), ALLOW);
	assert_int_equal(decide("mmap", 0, large, PROT_WRITE, plain | MAP_NORESERVE), ALLOW);
}

static void in_a_cgroup_threads_are_trapped_and_forks_are_not(void **state)
{
	AUTO_SPEC struct spec spec;
	struct error err;

	(void)state;
	fixture_confine("max_memory = \"1G\"; max_cpu = 50;", &spec);
	ticket_init(&ticket);
	assert_int_equal(filter_build(&spec, &(struct walls){ .counts_in_kernel = true }, &ticket,
				      NULL, &err),
			 0);
	assert_int_equal(decide("clone", SIGCHLD), ALLOW);
	assert_int_equal(decide("rt_sigaction", SIGCHLD, 4096), ALLOW);
	assert_int_equal(decide("munmap", 0, GIB), ALLOW);
	assert_int_equal(decide("ptrace", 0), NOTIFY);
	assert_int_equal(decide("clone", CLONE_THREAD | CLONE_VM), NOTIFY);
	assert_int_equal(decide("clone3", 0), REFUSE(ENOSYS));
	assert_int_equal(decide("mmap", 0, GIB, PROT_WRITE, MAP_ANONYMOUS), NOTIFY);
}

static void only_the_key_passes_the_guard_on_affinity(void **state)
{
	static const struct {
		const char *settings;
		uint32_t without_key;
	} cases[] = { { "max_open_files = 64;", NOTIFY },
		      { "deny_syscalls = [ \"sched_setaffinity\" ];", REFUSE(EPERM) } };
	const unsigned long *key = ticket.pin_key;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_SPEC struct spec spec;
		struct error err;

		fixture_confine(cases[i].settings, &spec);
		ticket_init(&ticket);
		ticket.set_cores = true;
		assert_int_equal(filter_build(&spec, &(struct walls){ 0 }, &ticket, NULL, &err), 0);
		assert_int_equal(decide("sched_setaffinity", 0, 0, 0, key[0], key[1]), ALLOW);
		assert_int_equal(decide("sched_setaffinity", 0, 0, 0, key[0] ^ UPPER_HALF, key[1]),
				 cases[i].without_key);
		assert_int_equal(decide("sched_setaffinity", 0, 0, 0, key[0], key[1] ^ 1),
				 cases[i].without_key);
		assert_int_equal(decide("mount", 0, 0, 0, key[0], key[1]), REFUSE(EPERM));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		policy_test(only_the_key_passes_the_guard_on_affinity),
		policy_test(in_a_cgroup_threads_are_trapped_and_forks_are_not),
		policy_test(denials_hold_for_any_settings_arguments_and_architecture),
		policy_test(the_tag_and_the_listener_are_guarded_under_any_settings),
		policy_test(conditional_denials_spare_their_neighbours),
		policy_test(only_what_a_setting_needs_is_trapped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

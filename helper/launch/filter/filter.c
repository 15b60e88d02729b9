/* Assembles the seccomp filter with libseccomp and exports it as BPF for the ticket. */
#include <fcntl.h>
#include <stddef.h>
#include <sys/random.h>

#include "launch/filter/filter.h"
#include "launch/filter/rules.h"
#include "lib/base/array.h"
#include "lib/base/syscalls.h"
#include "lib/enter/enter.h"
#include "lib/sandbox/nested.h"
#include "lib/spec/value.h"
#include "lib/wire/broker.h"

#define CALL_DATA(member) offsetof(struct seccomp_data, member)

static void release_context(scmp_filter_ctx *context)
{
	seccomp_release(*context);
}

#define AUTO_CONTEXT __attribute__((cleanup(release_context)))

/* A filter for one architecture. Any other, x32 for one, gets ENOSYS. */
static scmp_filter_ctx new_context(uint32_t arch)
{
	AUTO_CONTEXT scmp_filter_ctx context = seccomp_init(SCMP_ACT_ALLOW);

	if (!context || seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, 2) < 0 ||
	    seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)) < 0)
		return NULL;
	if (arch != SCMP_ARCH_NATIVE && (seccomp_arch_remove(context, SCMP_ARCH_NATIVE) < 0 ||
					 seccomp_arch_add(context, arch) < 0))
		return NULL;
	return take_ptr(context);
}

static int add_to_context(scmp_filter_ctx context, const struct rules *rules, enum rule_arch arch,
			  struct error *err)
{
	for (size_t i = 0; i < rules->count; i++) {
		const struct filter_rule *rule = &rules->list[i];

		if (rule->arch != arch)
			continue;
		errno = -seccomp_rule_add_array(context, rule->action, rule->number,
						rule->condition_count, rule->conditions);
		/* EEXIST: the same case has a rule already. */
		if (errno && errno != EEXIST)
			return fail_errno(err, "cannot add the seccomp rule for %s", rule->name);
	}
	return 0;
}

static int merge_compat_arch(scmp_filter_ctx native, const struct rules *rules, struct error *err)
{
	AUTO_CONTEXT scmp_filter_ctx compat = new_context(traps_compat_arch());

	if (!compat)
		return fail(err, "cannot start the seccomp filter for 32-bit programs");
	if (add_to_context(compat, rules, RULE_COMPAT, err) < 0)
		return -1;
	if (seccomp_merge(native, compat) < 0)
		return fail(err, "cannot add the seccomp filter for 32-bit programs");
	compat = NULL;
	return 0;
}

/* libseccomp 2.5 exports only to a descriptor. A pipe, since RLIMIT_FSIZE binds any file. */
static int export_filter(scmp_filter_ctx context, struct ticket *ticket, struct error *err)
{
	AUTO_CLOSE int reader = -1;
	AUTO_CLOSE int writer = -1;
	int ends[2], result;
	ssize_t size;
	char more;

	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return fail_errno(err, "cannot make a pipe for the seccomp filter");
	reader = ends[0];
	writer = ends[1];
	result = seccomp_export_bpf(context, writer);
	if (result < 0) {
		errno = -result;
		return fail_errno(err, "cannot compile the seccomp filter");
	}
	size = read(reader, ticket->filter, sizeof(ticket->filter));
	if (size <= 0 || read(reader, &more, 1) > 0)
		return fail(err, "the seccomp filter is too long; shorten deny_syscalls");
	ticket->filter_length = (size_t)size / sizeof(ticket->filter[0]);
	return 0;
}

static int compile(const struct rules *rules, struct ticket *ticket, struct error *err)
{
	AUTO_CONTEXT scmp_filter_ctx context = new_context(SCMP_ARCH_NATIVE);

	if (!context)
		return fail(err, "cannot start the seccomp filter");
	if (add_to_context(context, rules, RULE_NATIVE, err) < 0 ||
	    (traps_compat_arch() && merge_compat_arch(context, rules, err) < 0) ||
	    add_to_context(context, rules, RULE_BOTH, err) < 0)
		return -1;
	return export_filter(context, ticket, err);
}

/* clone3() keeps its flags in memory, where a filter cannot look. libc then uses clone(). */
static int hide_clone3(struct rules *rules, uint32_t traps, struct error *err)
{
	if (!(traps & (TRAP_FORK | TRAP_THREAD)) && !rules_deny_user_namespaces(rules) &&
	    !rules->containers)
		return 0;
	if (rules_allowed(rules, "clone3"))
		return fail(err, "allow_syscalls cannot name clone3 while processes are counted or "
				 "namespaces are limited: it would get around both");
	rules_add(rules, SCMP_ACT_ERRNO(ENOSYS), "clone3");
	return 0;
}

static int list_rules(struct rules *rules, const struct walls *walls, bool guards_affinity,
		      struct error *err)
{
	const struct spec *spec = rules->spec;
	uint32_t traps = walls->nested ? 0 : filter_traps(spec);
	bool enforce = spec_number(spec, SET_ENFORCE);

	if (walls->counts_in_kernel && (traps & TRAP_FORK))
		traps ^= TRAP_FORK | TRAP_THREAD;

	/* Our own calls are native, and the calls for memory differ by architecture. */
	rules->arch = RULE_NATIVE;
	if (spec->kind == SPEC_LOGIN)
		rules_add_number(rules, SCMP_ACT_NOTIFY, ENTER_HELLO_CALL, "sshd's children");
	if (!walls->nested)
		rules_add_number(rules, SCMP_ACT_NOTIFY, NESTED_CALL, "runs inside");
	/* A refusal outranks the trap that a nested run inherits from its login. */
	if (spec_has_broker(spec) || walls->nested)
		rules_add_number(rules, walls->nested ? SCMP_ACT_ERRNO(EPERM) : SCMP_ACT_NOTIFY,
				 BROKER_CALL, "account_tools");
	/* A supervisor that counts no IPC would answer these with ENOSYS. */
	if (!walls->nested && !walls->ipc_uncounted && spec_number(rules->spec, SET_ENFORCE))
		rules_add_room_traps(rules);
	if (traps & TRAP_MEMORY) {
		rules_add_memory_traps(rules);
		rules->arch = RULE_COMPAT;
		rules_add_memory_traps(rules);
	}

	rules->arch = RULE_BOTH;
	if (enforce)
		rules_add_deny_syscalls(rules);
	if (enforce && walls->nested)
		rules_add_deny_keyrings(rules);
	/* A nested run inherits the rest, and a second copy would override the outer allowances. */
	if (!walls->nested) {
		if (enforce)
			rules_add_deny_list(rules);
		rules_add_traps(rules, traps);
		if (hide_clone3(rules, traps, err) < 0)
			return -1;
	}
	if (guards_affinity)
		rules_add(rules, SCMP_ACT_NOTIFY, "sched_setaffinity");
	rules_add_stream_traps(rules, walls->plan.view.traps);
	if (enforce)
		rules_add_walls(rules, walls);
	return rules->incomplete ? fail_memory(err) : 0;
}

/* A 32-bit word of struct seccomp_data, and the value that it must have. */
struct match {
	uint32_t offset, value;
};

/* Puts a rule before the compiled filter. A call that fails any of the matches goes on to that. */
static int prepend_rule(struct ticket *ticket, uint32_t action, const struct match *matches,
			size_t count, struct error *err)
{
	const size_t length = 2 * count + 1;
	struct sock_filter *code = ticket->filter;

	if (ticket->filter_length + length > ARRAY_SIZE(ticket->filter))
		return fail(err, "the seccomp filter is too long; shorten deny_syscalls");
	memmove(code + length, code, ticket->filter_length * sizeof(*code));
	ticket->filter_length += length;
	for (size_t i = 0; i < count; i++) {
		*code++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, matches[i].offset);
		*code++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, matches[i].value,
						       0, 2 * (count - i) - 1);
	}
	*code = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action);
	return 0;
}

/*
 * Entering has to call sched_setaffinity() behind the filter, whatever that does to the call later.
 * It passes a secret in two unused arguments. Each login has its own, so this rule is not stored.
 */
static int allow_pinning(struct ticket *ticket, struct error *err)
{
	struct match matches[6] = { { CALL_DATA(nr), SYS_sched_setaffinity },
				    { CALL_DATA(arch), seccomp_arch_native() } };
	union {
		uint64_t arguments[2];
		uint32_t words[4];
	} key;

	if (getrandom(ticket->pin_key, sizeof(ticket->pin_key), 0) != sizeof(ticket->pin_key))
		return fail_errno(err, "cannot get random bytes");
	key.arguments[0] = ticket->pin_key[0];
	key.arguments[1] = ticket->pin_key[1];
	for (uint32_t i = 0; i < ARRAY_SIZE(key.words); i++)
		matches[2 + i] = (struct match){ CALL_DATA(args[3]) + i * sizeof(key.words[0]),
						 key.words[i] };
	return prepend_rule(ticket, SECCOMP_RET_ALLOW, matches, ARRAY_SIZE(matches), err);
}

/*
 * libseccomp takes a rule for a second architecture only by name, and may not know this one. The
 * call has the same number everywhere, and does what open_tree() and mount_setattr() do together.
 */
static int deny_open_tree_attr(const struct rules *rules, struct ticket *ticket, struct error *err)
{
	if (!rules->containers &&
	    (rules_allowed(rules, "open_tree_attr") ||
	     (rules_allowed(rules, "open_tree") && rules_allowed(rules, "mount_setattr"))))
		return 0;
	return prepend_rule(ticket, SCMP_ACT_ERRNO(rules->containers ? ENOSYS : EPERM),
			    &(struct match){ CALL_DATA(nr), SYS_open_tree_attr }, 1, err);
}

/* Likewise for the names in deny_syscalls that libseccomp may not know. */
static int deny_newer_calls(const struct spec *spec, struct ticket *ticket, struct error *err)
{
	const struct setting_value *list = spec_value(spec, SET_DENY_SYSCALLS);

	for (size_t i = 0; i < list->count; i++) {
		struct match call = { CALL_DATA(nr),
				      (uint32_t)value_newer_syscall(list->strings[i]) };

		if (call.value && prepend_rule(ticket, SCMP_ACT_ERRNO(EPERM), &call, 1, err) < 0)
			return -1;
	}
	return 0;
}

static void free_rules(struct rules *rules)
{
	free(rules->list);
}

int filter_build(const struct spec *spec, const struct walls *walls, struct ticket *ticket,
		 const char *folder, struct error *err)
{
	__attribute__((cleanup(free_rules))) struct rules rules = {
		.spec = spec, .containers = walls->plan.containers
	};
	bool guards_affinity = !walls->nested && (ticket->set_cores ||
						  (walls->plan.view.traps & VIEW_TRAP_GETAFFINITY));

	if (list_rules(&rules, walls, guards_affinity, err) < 0)
		return -1;
	if (!folder || !stored_filter_load(folder, &rules, ticket)) {
		if (compile(&rules, ticket, err) < 0)
			return -1;
		if (folder)
			stored_filter_save(folder, &rules, ticket);
	}
	if (guards_affinity && allow_pinning(ticket, err) < 0)
		return -1;
	if (!spec_number(spec, SET_ENFORCE))
		return 0;
	if (!walls->nested && deny_open_tree_attr(&rules, ticket, err) < 0)
		return -1;
	return deny_newer_calls(spec, ticket, err);
}

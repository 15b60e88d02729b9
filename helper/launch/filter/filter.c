/* Assembles the seccomp filter with libseccomp and exports it as BPF for the ticket. */
#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "launch/filter/filter.h"
#include "launch/filter/filter_rules.h"
#include "launch/filter/stored.h"
#include "lib/enter/enter.h"
#include "lib/protocol/broker.h"
#include "lib/spec/bytes.h"

#define LAST_IPC_CALL 24
/* Filters are compiled with this and the next few numbers in place of the key's words. */
#define KEY_PLACEHOLDER 0x6b3f91c0U
#define KEY_WORDS (sizeof(((struct ticket *)0)->pin_key) / (sizeof(uint32_t)))

static bool is_listed(const struct setting_value *list, const char *call)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->strings[i], call) == 0)
			return true;
	return false;
}

bool rules_allowed(const struct rules *rules, const char *call)
{
	return is_listed(spec_value(rules->spec, SET_ALLOW_SYSCALLS), call);
}

bool rules_denied(const struct rules *rules, const char *call)
{
	return spec_number(rules->spec, SET_ENFORCE) &&
	       is_listed(spec_value(rules->spec, SET_DENY_SYSCALLS), call);
}

static void add_rule(struct rules *rules, uint32_t action, const char *call, size_t count,
		     const struct scmp_arg_cmp *conditions)
{
	int result;

	if (rules->errnum)
		return;
	if (rules->recipe) {
		put_string(rules->recipe, call);
		put_number(rules->recipe, (int64_t)count << 32 | action);
		if (count > 0)
			(void)fwrite(conditions, sizeof(*conditions), count, rules->recipe);
		return;
	}
	result = seccomp_rule_add_array(rules->context, action, seccomp_syscall_resolve_name(call),
					(unsigned int)count, conditions);
	/* EEXIST: the same case has a rule already. */
	if (result < 0 && result != -EEXIST) {
		rules->errnum = -result;
		rules->failed_call = call;
	}
}

/* For a call of our own, which has no name. */
static int add_number(struct rules *rules, uint32_t action, int number)
{
	if (!rules->recipe)
		return seccomp_rule_add(rules->context, action, number, 0);
	put_string(rules->recipe, "(number)");
	put_number(rules->recipe, (int64_t)number << 32 | action);
	return 0;
}

/* deny_syscalls has the last word, except on the one call that entering itself must make. */
static bool denied_outright(const struct rules *rules, const char *call)
{
	return rules_denied(rules, call) &&
	       !(rules->guards_affinity && strcmp(call, "sched_setaffinity") == 0);
}

void rules_add_array(struct rules *rules, uint32_t action, const char *call, size_t count,
		     const struct scmp_arg_cmp *conditions)
{
	if (!denied_outright(rules, call))
		add_rule(rules, action, call, count, conditions);
}

void rules_add_ipc(struct rules *rules, uint32_t action, const char *call)
{
	/* libseccomp numbers the calls that ipc() serves downward from -200. */
	int served = -200 - seccomp_syscall_resolve_name_arch(SCMP_ARCH_X86, call);

	if (served > 0 && served <= LAST_IPC_CALL)
		rules_add_if(rules, action, "ipc", ARG_BITS(0, 0xffff, (uint64_t)served));
}

static void add_deny_syscalls(struct rules *rules)
{
	const struct setting_value *list = spec_value(rules->spec, SET_DENY_SYSCALLS);

	for (size_t i = 0; i < list->count; i++) {
		const char *call = list->strings[i];
		/* libc falls back from clone3() on ENOSYS alone. */
		int errnum = strcmp(call, "clone3") == 0 ? ENOSYS : EPERM;

		if (!denied_outright(rules, call))
			continue;
		add_rule(rules, SCMP_ACT_ERRNO(errnum), call, 0, NULL);
		rules_add_ipc(rules, SCMP_ACT_ERRNO(errnum), call);
	}
}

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

/* The calls for memory differ between the architectures, so they are added before the merge. */
static int add_compat_arch(struct rules *rules, uint32_t traps, struct error *err)
{
	scmp_filter_ctx native = rules->context;
	AUTO_CONTEXT scmp_filter_ctx compat = NULL;

	if (!traps_compat_arch())
		return 0;
	if (rules->recipe) {
		put_string(rules->recipe, "(32-bit)");
		if (traps & TRAP_MEMORY)
			rules_add_memory_traps(rules, true);
		put_string(rules->recipe, "(both)");
		return 0;
	}
	compat = new_context(traps_compat_arch());
	if (!compat)
		return fail(err, "cannot start the seccomp filter for 32-bit programs");
	rules->context = compat;
	if (traps & TRAP_MEMORY)
		rules_add_memory_traps(rules, true);
	rules->context = native;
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

/* clone3() keeps its flags in memory, where a filter cannot look. libc then uses clone(). */
static int hide_clone3(struct rules *rules, uint32_t traps, struct error *err)
{
	if (!(traps & (TRAP_FORK | TRAP_THREAD)) && !rules_deny_user_namespaces(rules))
		return 0;
	if (rules_allowed(rules, "clone3"))
		return fail(err, "allow_syscalls cannot name clone3 while processes are counted or "
				 "unshare is denied: it would get around both");
	rules_add(rules, SCMP_ACT_ERRNO(ENOSYS), "clone3");
	return 0;
}

static int add_rules(struct rules *rules, const struct walls *walls, const struct ticket *ticket,
		     struct error *err)
{
	const struct spec *spec = rules->spec;
	uint32_t traps = walls->nested ? 0 : filter_traps(spec);
	bool enforce = spec_number(spec, SET_ENFORCE);

	if (walls->counts_in_kernel && (traps & TRAP_FORK))
		traps ^= TRAP_FORK | TRAP_THREAD;
	if (spec->kind == SPEC_LOGIN && add_number(rules, SCMP_ACT_NOTIFY, ENTER_HELLO_CALL) < 0)
		return fail(err, "cannot add the seccomp rule for sshd's children");
	/* A refusal outranks the trap that a nested run inherits from its login. */
	if ((spec_has_broker(spec) || walls->nested) &&
	    add_number(rules, walls->nested ? SCMP_ACT_ERRNO(EPERM) : SCMP_ACT_NOTIFY,
		       BROKER_CALL) < 0)
		return fail(err, "cannot add the seccomp rule for account_tools");
	if (traps & TRAP_MEMORY)
		rules_add_memory_traps(rules, false);
	if (add_compat_arch(rules, traps, err) < 0)
		return -1;
	add_deny_syscalls(rules);
	/* A nested run inherits the rest, and a second copy would override the outer allowances. */
	if (!walls->nested) {
		if (enforce)
			rules_add_deny_list(rules);
		rules_add_traps(rules, traps, ticket);
		if (hide_clone3(rules, traps, err) < 0)
			return -1;
	}
	if (enforce)
		rules_add_walls(rules, walls);
	errno = rules->errnum;
	return errno ? fail_errno(err, "cannot add the seccomp rule for %s", rules->failed_call)
		     : 0;
}

static int compile(struct rules rules, const struct walls *walls, struct ticket *ticket,
		   struct error *err)
{
	AUTO_CONTEXT scmp_filter_ctx context = rules.context = new_context(SCMP_ARCH_NATIVE);

	if (!context)
		return fail(err, "cannot start the seccomp filter");
	return add_rules(&rules, walls, ticket, err) < 0 ? -1 : export_filter(context, ticket, err);
}

/* The very rules that compile() would add, and the two programs that would compile them. */
static bool write_recipe(struct recipe *recipe, struct rules rules, const struct walls *walls,
			 const struct ticket *ticket)
{
	AUTO_FCLOSE FILE *out = rules.recipe = open_memstream(&recipe->data, &recipe->size);
	struct error ignored;
	struct stat self;

	if (!out || stat("/proc/self/exe", &self) < 0)
		return false;
	put_number(out, (int64_t)self.st_ino);
	put_number(out, self.st_ctim.tv_sec);
	put_number(out, self.st_ctim.tv_nsec);
	(void)fwrite(seccomp_version(), sizeof(struct scmp_version), 1, out);
	return add_rules(&rules, walls, ticket, &ignored) == 0 && fflush(out) == 0 && !ferror(out);
}

static int load_or_compile(struct rules rules, const struct walls *walls, struct ticket *ticket,
			   const char *folder, struct error *err)
{
	struct recipe recipe = { 0 };
	bool known = folder && write_recipe(&recipe, rules, walls, ticket);
	AUTO_FREE char *data = recipe.data;

	if (known && data && stored_filter_load(folder, &recipe, ticket))
		return 0;
	if (compile(rules, walls, ticket, err) < 0)
		return -1;
	if (known && data)
		stored_filter_save(folder, &recipe, ticket);
	return 0;
}

static int draw_key(struct ticket *ticket, struct error *err)
{
	uint32_t words[KEY_WORDS], replaced = 0;

	if (getrandom(words, sizeof(words), 0) != sizeof(words))
		return fail_errno(err, "cannot get random bytes");
	memcpy(ticket->pin_key, words, sizeof(words));
	for (struct sock_filter *op = ticket->filter; op < ticket->filter + ticket->filter_length;
	     op++) {
		uint32_t word = op->k - KEY_PLACEHOLDER;

		if (word < KEY_WORDS) {
			op->k = words[word];
			replaced |= 1U << word;
		}
	}
	return replaced == (1U << KEY_WORDS) - 1
		       ? 0
		       : fail(err,
			      "cannot put the key for sched_setaffinity in the seccomp filter");
}

int filter_build_stored(const struct spec *spec, const struct walls *walls, struct ticket *ticket,
			const char *folder, struct error *err)
{
	struct rules rules = { .spec = spec,
			       .guards_affinity = !walls->nested &&
						  (ticket->set_cores || (walls->plan.view.traps &
									 VIEW_TRAP_GETAFFINITY)) };
	uint32_t words[KEY_WORDS];

	for (uint32_t i = 0; i < KEY_WORDS; i++)
		words[i] = rules.guards_affinity ? KEY_PLACEHOLDER + i : 0;
	memcpy(ticket->pin_key, words, sizeof(words));
	if (load_or_compile(rules, walls, ticket, folder, err) < 0 ||
	    (rules.guards_affinity && draw_key(ticket, err) < 0))
		return -1;
	return spec_number(spec, SET_ENFORCE) && !walls->nested
		       ? rules_deny_unnamed(&rules, ticket, err)
		       : 0;
}

int filter_build(const struct spec *spec, const struct walls *walls, struct ticket *ticket,
		 struct error *err)
{
	return filter_build_stored(spec, walls, ticket, NULL, err);
}

/* The list of rules from which a filter is compiled. */
#include "launch/filter/rules.h"

#include "lib/base/array.h"
#include "lib/base/text.h"
#include "lib/spec/allow.h"

#define LAST_IPC_CALL 24

bool rules_allowed(const struct rules *rules, const char *call)
{
	return spec_lists(rules->spec, SET_ALLOW_SYSCALLS, call) ||
	       (spec_allows_call(rules->spec, call) &&
		(rules->containers || allow_find_call(call) != ALLOW_CONTAINERS));
}

bool rules_allowed_by_name(const struct rules *rules, const char *call)
{
	return rules_allowed(rules, call) && !spec_lists(rules->spec, SET_ALLOW_SYSCALLS, call);
}

bool rules_denied(const struct rules *rules, const char *call)
{
	return spec_number(rules->spec, SET_ENFORCE) &&
	       spec_lists(rules->spec, SET_DENY_SYSCALLS, call);
}

bool rules_deny_user_namespaces(const struct rules *rules)
{
	return spec_number(rules->spec, SET_ENFORCE) &&
	       (!rules_allowed(rules, "unshare") || rules_denied(rules, "unshare"));
}

struct filter_rule *rules_add_number(struct rules *rules, uint32_t action, int number,
				     const char *name)
{
	struct filter_rule *rule;

	if (!ARRAY_GROW(rules->list, rules->count)) {
		rules->incomplete = true;
		return NULL;
	}
	rule = &rules->list[rules->count++];
	*rule = (struct filter_rule){ .number = number, .action = action, .arch = rules->arch };
	text_format(rule->name, sizeof(rule->name), "%s", name);
	return rule;
}

void rules_add_array(struct rules *rules, uint32_t action, const char *call, unsigned int count,
		     const struct scmp_arg_cmp conditions[RULE_MAX_CONDITIONS])
{
	struct filter_rule *rule;

	if (rules_denied(rules, call))
		return;
	rule = rules_add_number(rules, action, seccomp_syscall_resolve_name(call), call);
	if (!rule || count == 0)
		return;
	rule->condition_count = count;
	memcpy(rule->conditions, conditions, sizeof(rule->conditions));
}

void rules_add_ipc(struct rules *rules, uint32_t action, const char *call)
{
	/* libseccomp numbers the calls that ipc() serves downward from -200. */
	int served = -200 - seccomp_syscall_resolve_name_arch(SCMP_ARCH_X86, call);

	if (served > 0 && served <= LAST_IPC_CALL)
		rules_add_if(rules, action, "ipc", ARG_BITS(0, 0xffff, (uint64_t)served));
}

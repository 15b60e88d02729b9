/* On whose behalf the command acts. */
#include "cli/inventory/caller.h"

#include "cli/common/cli.h"
#include "lib/policy/rules.h"
#include "lib/state/managers.h"

static uid_t delegator;

void caller_act_for(uid_t manager)
{
	delegator = manager;
}

bool caller_is_delegated(void)
{
	return delegator != 0;
}

uid_t caller_uid(void)
{
	return delegator ? delegator : getuid();
}

static bool names_caller(const struct policy *policy, const struct setting_value *names,
			 uid_t managed)
{
	struct phase phase;
	struct error err;
	ssize_t count = managers_find(&policy->nss->managers, names, managed, phase.managers, &err);

	phase.manager_count = (uint32_t)MIN(MAX(count, 0), MANAGERS_MAX);
	return phase_has_manager(&phase, caller_uid());
}

bool caller_manages_under(const struct policy *policy, const struct spec *spec)
{
	return names_caller(policy, spec_value(spec, SET_MANAGERS), spec->account.uid);
}

bool caller_manages(const struct policy *policy, const struct account *account)
{
	AUTO_BORROWED struct spec spec;
	struct error err;

	spec_borrow(&spec, account);
	return account->home && policy_resolve(policy, &spec, &err) == VERDICT_CONFINED &&
	       caller_manages_under(policy, &spec);
}

struct search {
	const struct policy *policy;
	bool found;
};

static void look_for_caller(const struct assignment *item, void *context)
{
	struct search *search = context;

	if (item->id == SET_MANAGERS && !search->found)
		search->found = names_caller(search->policy, &item->value, 0);
}

bool caller_is_a_manager(const struct policy *policy)
{
	struct search search = { policy, false };

	policy_each_value(policy, look_for_caller, &search);
	return search.found;
}

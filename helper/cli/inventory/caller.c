/* On whose behalf the command acts. */
#include "cli/inventory/caller.h"

#include "cli/common/cli.h"
#include "cli/common/members.h"
#include "lib/base/log.h"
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

/* Managers are known to supervisors by their uids, which such a group does not give. */
static void warn_if_unlisted(const struct setting_value *names)
{
	static struct string_set asked;
	struct error ignored;

	for (size_t i = 0; i < names->count; i++) {
		AUTO_ACCOUNT struct account caller = { 0 };
		const char *name = names->strings[i];

		if (name[0] == '@' && !string_set_has(&asked, name) &&
		    string_set_add(&asked, name, &ignored) == 0 && members_are_unlisted(name + 1) &&
		    account_by_uid(&caller, caller_uid(), &ignored) == 0 &&
		    account_in_group(&caller, name + 1, &ignored) > 0)
			log_stderr("warning: %s: managers: " MEMBERS_NO_MANAGERS
				   "; have the administrator run `sandlock check`",
				   names->source, name);
	}
}

static bool names_caller(const struct policy *policy, const struct setting_value *names,
			 uid_t managed)
{
	struct phase phase;
	struct error err;
	ssize_t count = managers_find(&policy->nss->managers, names, managed, phase.managers, &err);

	phase.manager_count = (uint32_t)MIN(MAX(count, 0), MANAGERS_MAX);
	if (phase_has_manager(&phase, caller_uid()))
		return true;
	warn_if_unlisted(names);
	return false;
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

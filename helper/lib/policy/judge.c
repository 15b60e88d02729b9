/*
 * From the rules that match an account to the verdict. The module and the resolver find those rules
 * in different ways, but both judge them here, so `explain` cannot disagree with a login.
 */
#include "lib/policy/rules.h"

/* The closest rule wins, and of two that are as close, the later. */
static void compete(struct winner *winner, enum rank rank, int value)
{
	if (value != NOT_GIVEN && rank >= winner->rank)
		*winner = (struct winner){ rank, value };
}

static bool could_end_exemption(const struct rule_match *match, bool final)
{
	return match->final != final ? match->final : match->exempt == 0;
}

enum verdict rules_judge(struct judgement *result, const struct rule_match *matches, size_t count,
			 bool system_account)
{
	bool exempt;

	for (size_t i = 0; i < count; i++) {
		result->matched |= matches[i].rank != RANK_NONE;
		result->final |= matches[i].rank != RANK_NONE && matches[i].final;
	}
	for (size_t i = 0; i < count; i++) {
		if (matches[i].rank == RANK_NONE || matches[i].final != result->final)
			continue;
		compete(&result->exempt, matches[i].rank, matches[i].exempt);
		compete(&result->enforce, matches[i].rank, matches[i].enforce);
	}
	/* The system's own jobs go on while a directory is down. */
	if (!result->matched && system_account)
		return VERDICT_UNMATCHED;
	exempt = result->matched && result->exempt.value;
	/*
	 * When a directory service is down, its groups do not resolve and accounts seem to be in
	 * none of them. Any account might be a member, so only one that would be exempt even then
	 * is let in.
	 */
	for (size_t i = 0; i < count; i++) {
		if (matches[i].rank == RANK_NONE &&
		    (!exempt || could_end_exemption(&matches[i], result->final))) {
			result->unresolved = &matches[i];
			return VERDICT_ERROR;
		}
	}
	return exempt ? VERDICT_EXEMPT : result->matched ? VERDICT_CONFINED : VERDICT_UNMATCHED;
}

void rule_blame(const char *source, const char *missing_group, const struct error *failure,
		struct error *err)
{
	if (missing_group)
		error_format(err, 0,
			     "%s: group \"%.256s\" does not resolve; correct the name or the "
			     "directory service, or give the rule missing_ok = true",
			     source, missing_group);
	else
		error_format(err, 0, "%s: %s", source, failure->text);
}

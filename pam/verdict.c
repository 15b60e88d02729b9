/* The module's arguments, and the policy's verdict on an account. */
#include <string.h>
#include <syslog.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/policy/arguments.h"
#include "lib/state/history/store.h"
#include "lib/state/holders.h"
#include "module.h"

/* syslog gets this many of a broken policy's problems; `sandlock check` shows all. */
#define LOGGED_PROBLEMS 20

static bool is_spared(pam_handle_t *pamh, const struct arguments *arguments,
		      const struct account *account)
{
	struct error lookup_error;
	bool spared = arguments_spare(arguments, account, &lookup_error);

	if (lookup_error.text[0])
		pam_syslog(pamh, LOG_WARNING, "exempt=: %s", lookup_error.text);
	return spared;
}

/* With `served`, the last good policy stands in. */
static void report_problems(pam_handle_t *pamh, struct reader *problems, const char *unserved,
			    bool served, struct error *err)
{
	char line[sizeof(err->text)];
	struct error wrong;

	error_format(&wrong, 0,
		     "the policy is wrong: %s; %s%sthe administrator should run `sandlock check`",
		     get_text(problems), unserved, *unserved ? "; " : "");
	if (served) {
		pam_syslog(pamh, LOG_ERR, "using the last good policy (on_error=last_good), as %s",
			   text_escape(line, sizeof(line), wrong.text));
		return;
	}
	*err = wrong;
	for (int i = 1; i < LOGGED_PROBLEMS && problems->left && !problems->bad; i++)
		pam_syslog(pamh, LOG_ERR, "%s",
			   text_escape(line, sizeof(line), get_text(problems)));
}

static enum verdict match_new_policy(pam_handle_t *pamh, const struct arguments *arguments,
				     bool again, struct decision *decision, struct error *err)
{
	int fd = spawn_for_policy(arguments->conf, decision->account.name, arguments->last_good,
				  again, err);
	struct records *policy = &decision->policy;
	AUTO_FREE void *problems = NULL;
	AUTO_FREE void *unserved = NULL;
	struct reader lines, why;
	enum verdict verdict;

	fd_close(&policy->fd);
	records_open(policy, fd);
	if (fd < 0)
		return VERDICT_ERROR;
	compiled_match_free(&decision->match);
	problems = records_find(policy, RECORD_PROBLEMS, "", &lines);
	unserved = records_find(policy, RECORD_UNSERVED, "", &why);
	compiled_read_stamps(&decision->stamps, policy, arguments->conf);
	verdict = compiled_match(&decision->match, policy, &decision->account, err);
	if (problems)
		report_problems(pamh, &lines, get_text(&why), !policy->damaged, err);
	else if (policy->damaged)
		error_format(err, 0,
			     "cannot use the policy that " SANDLOCK_COMPILER
			     " compiled: memory is short, or it is of another release than the "
			     "module; reinstall sandlock");
	return verdict;
}

static enum verdict match_policy(pam_handle_t *pamh, const struct arguments *arguments,
				 bool recompile, struct decision *decision, struct error *err)
{
	struct records *policy = &decision->policy;
	enum verdict verdict = VERDICT_ERROR;

	compiled_open(policy, arguments->conf);
	compiled_read_stamps(&decision->stamps, policy, arguments->conf);
	policy->damaged |= recompile || !compiled_is_fresh(&decision->stamps);
	if (!policy->damaged)
		verdict = compiled_match(&decision->match, policy, &decision->account, err);
	/* If a group does not resolve, only the compiler can tell whether it has lapsed. */
	for (bool again = false; verdict == VERDICT_ERROR && !again;) {
		again = !policy->damaged;
		verdict = match_new_policy(pamh, arguments, again, decision, err);
		if (policy->damaged)
			break;
	}
	return verdict;
}

/* What a release without the list of holders has stored must be entered in it first. */
static bool holders_must_begin(pam_handle_t *pamh, const char *state_dir)
{
	char history[PATH_MAX];

	text_format(history, sizeof(history), "%s/" HISTORY_FOLDER,
		    state_dir ? state_dir : DEFAULT_STATE_DIR);
	if (holders_are_complete() || access(history, F_OK) < 0)
		return false;
	if (holders_can_begin())
		return true;
	pam_syslog(pamh, LOG_WARNING,
		   "cannot make " HOLDERS_FOLDER ", so a reused uid goes unnoticed: %s",
		   strerror(errno));
	return false;
}

/* Confined or not, an account inherits nothing from the one that had its uid. */
static int take_over_uid(pam_handle_t *pamh, const char *conf, const struct decision *decision,
			 struct error *err)
{
	const struct account *account = &decision->account;

	if (!holder_differs(account->uid, account->name) &&
	    !holders_must_begin(pamh, decision->match.state_dir))
		return 0;
	spawn_for_new_holder(conf, account->name);
	if (!holder_differs(account->uid, account->name))
		return 0;
	return fail(err,
		    "uid %u was another account's, and what that left has not been cleared; try "
		    "again, or have the administrator run `sandlock " HOLDERS_COMMAND " %s`",
		    account->uid, account->name);
}

/* All zero if it cannot be had. */
static struct stamp stamp_groups(void)
{
	struct stamp stamp;

	(void)stamp_take(&stamp, "/etc/group", 0);
	return stamp;
}

enum verdict decide(pam_handle_t *pamh, int argc, const char **argv, bool recompile,
		    struct decision *decision, struct error *err)
{
	struct arguments arguments = arguments_parse(argv, (size_t)argc);
	struct account *account = &decision->account;
	const char *user = NULL;
	enum verdict verdict;

	/* Until it is filled in, the account must not pass for root. */
	*decision = (struct decision){ .account.uid = (uid_t)-1,
				       .policy.fd = -1,
				       .began = clock_now(),
				       .debug = arguments.debug };
	if (pam_get_item(pamh, PAM_USER, (const void **)&user) != PAM_SUCCESS || !user)
		return fail(err, "the host did not say whose session this is");
	/* Even with the name service down. */
	if (strcmp(user, "root") == 0)
		return VERDICT_EXEMPT;
	decision->groups = stamp_groups();
	if (account_by_name(account, user, err) < 0)
		return VERDICT_ERROR;
	if (account->uid == 0)
		return VERDICT_EXEMPT;
	if (is_spared(pamh, &arguments, account)) {
		if (take_over_uid(pamh, arguments.conf, decision, err) < 0)
			pam_syslog(pamh, LOG_WARNING, "%s", err->text);
		return VERDICT_EXEMPT;
	}
	if (arguments.bad)
		return fail(err, "bad module argument \"%s\"; " ARGUMENTS_HINT, arguments.bad);
	verdict = match_policy(pamh, &arguments, recompile, decision, err);
	if (verdict == VERDICT_ERROR || take_over_uid(pamh, arguments.conf, decision, err) < 0)
		return VERDICT_ERROR;
	return verdict;
}

/* /etc/group changes all the time while accounts are being made, so compare this one's groups. */
static bool groups_have_changed(const struct decision *decision)
{
	const struct account *then = &decision->account;
	struct stamp stamp = stamp_groups();
	struct account now = { 0 };
	struct error err;
	bool same;

	if (memcmp(&stamp, &decision->groups, sizeof(stamp)) == 0)
		return false;
	same = account_by_name(&now, then->name, &err) == 0 &&
	       now.group_count == then->group_count &&
	       memcmp(now.groups, then->groups, now.group_count * sizeof(*now.groups)) == 0;
	account_free(&now);
	return !same;
}

bool decision_is_outdated(const struct decision *decision)
{
	return compiled_was_edited(&decision->stamps) || groups_have_changed(decision);
}

void decision_free(struct decision *decision)
{
	account_free(&decision->account);
	fd_close(&decision->policy.fd);
	compiled_match_free(&decision->match);
	free(decision->stamps.record);
}

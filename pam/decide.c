/* The module's arguments, and the policy's verdict on an account. */
#include <string.h>
#include <syslog.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/history/store.h"
#include "lib/policy/arguments.h"
#include "lib/protocol/holders.h"
#include "lib/timeline/make.h"
#include "module.h"

/* syslog gets this many of a broken policy's problems; `sandlock check` shows all. */
#define LOGGED_PROBLEMS 20

static bool is_spared(pam_handle_t *pamh, const struct arguments *arguments,
		      const struct account *account)
{
	struct error doubt;
	bool spared = arguments_spare(arguments, account, &doubt);

	if (doubt.text[0])
		pam_syslog(pamh, LOG_WARNING, "exempt=: %s", doubt.text);
	return spared;
}

static struct policy *stored_policy(const char *conf, struct decision *decision)
{
	struct policy *policy = NULL;
	struct records stored;

	compiled_open(&stored, conf);
	compiled_read_stamps(&decision->stamps, &stored, conf);
	if (compiled_is_fresh(&decision->stamps))
		policy = compiled_select(&stored, &decision->spec.account);
	fd_close(&stored.fd);
	return policy;
}

/* With a policy beside them, that is the last good one. */
static void report_problems(pam_handle_t *pamh, struct records *records, struct reader *problems,
			    bool served, struct error *err)
{
	struct reader in;
	AUTO_FREE void *unserved = records_find(records, RECORD_UNSERVED, "", &in);
	char line[sizeof(err->text)];

	error_format(err, 0,
		     "the policy is wrong: %s; %s%sthe administrator should run `sandlock check`",
		     get_text(problems), unserved ? get_text(&in) : "", unserved ? "; " : "");
	if (served)
		pam_syslog(pamh, LOG_ERR, "using the last good policy (on_error=last_good), as %s",
			   text_escape(line, sizeof(line), err->text));
	for (int i = 1; !served && i < LOGGED_PROBLEMS && problems->left && !problems->bad; i++)
		pam_syslog(pamh, LOG_ERR, "%s",
			   text_escape(line, sizeof(line), get_text(problems)));
}

static struct policy *fresh_policy(pam_handle_t *pamh, const struct arguments *arguments,
				   struct decision *decision, struct error *err)
{
	struct records records = { .fd = -1 };
	AUTO_FREE void *problems = NULL;
	AUTO_FREE char *data = NULL;
	struct policy *policy;
	struct reader in;

	if (spawn_for_policy(arguments->conf,
			     arguments->last_good ? decision->spec.account.name : NULL, &data,
			     &records.size, err) < 0)
		return NULL;
	records.data = data;
	records_open(&records);
	problems = records_find(&records, RECORD_PROBLEMS, "", &in);
	policy = compiled_select(&records, &decision->spec.account);
	compiled_read_stamps(&decision->stamps, &records, arguments->conf);
	if (problems)
		report_problems(pamh, &records, &in, policy, err);
	else if (!policy)
		error_format(err, 0,
			     "cannot use the policy that " SANDLOCK_COMPILER
			     " compiled: memory is short, or it is of another release than the "
			     "module; reinstall sandlock");
	return policy;
}

static enum verdict consult_policy(pam_handle_t *pamh, const struct arguments *arguments,
				   struct decision *decision, struct error *err)
{
	struct policy *policy = stored_policy(arguments->conf, decision);
	enum verdict verdict;

	if (!policy && !(policy = fresh_policy(pamh, arguments, decision, err)))
		return VERDICT_ERROR;
	verdict = timeline_resolve(policy, &decision->spec, true, err);
	policy_free(policy);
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
static int take_over_uid(pam_handle_t *pamh, const char *conf, const struct spec *spec,
			 struct error *err)
{
	const struct account *account = &spec->account;

	if (!holder_differs(account->uid, account->name) &&
	    !holders_must_begin(pamh, spec->state_dir))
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

enum verdict decide(pam_handle_t *pamh, int argc, const char **argv, struct decision *decision,
		    struct error *err)
{
	struct arguments arguments = arguments_parse(argv, (size_t)argc);
	struct account *account = &decision->spec.account;
	const char *user = NULL;
	enum verdict verdict;

	*decision = (struct decision){ .began = clock_now(), .debug = arguments.debug };
	spec_init(&decision->spec, SPEC_LOGIN);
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
		if (take_over_uid(pamh, arguments.conf, &decision->spec, err) < 0)
			pam_syslog(pamh, LOG_WARNING, "%s", err->text);
		return VERDICT_EXEMPT;
	}
	if (arguments.bad)
		return fail(err, "bad module argument \"%s\"; " ARGUMENTS_HINT, arguments.bad);
	verdict = consult_policy(pamh, &arguments, decision, err);
	if (verdict == VERDICT_ERROR ||
	    take_over_uid(pamh, arguments.conf, &decision->spec, err) < 0)
		return VERDICT_ERROR;
	return verdict;
}

/* While a class's accounts are being made, /etc/group changes all the time, and not for this one.
 */
static bool groups_have_changed(const struct decision *decision)
{
	const struct account *then = &decision->spec.account;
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
	spec_free(&decision->spec);
	free(decision->stamps.record);
}

/* The module's arguments, and the policy's verdict on an account. */
#include <string.h>
#include <syslog.h>

#include "lib/base/text.h"
#include "lib/policy/arguments.h"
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

static enum verdict consult_policy(pam_handle_t *pamh, const char *conf, struct spec *spec,
				   struct error *err)
{
	struct problems problems = { 0 };
	struct policy *policy = policy_load(conf, POLICY_TRUSTED, &problems);
	enum verdict verdict = VERDICT_ERROR;
	char line[sizeof(err->text)];

	if (policy)
		verdict = policy_resolve(policy, spec, err);
	else
		error_format(
			err, 0,
			"the policy is wrong: %s; the administrator should run `sandlock check`",
			problems.count ? problems.lines[0] : "out of memory");
	for (size_t i = 1; i < MIN(problems.count, LOGGED_PROBLEMS); i++)
		pam_syslog(pamh, LOG_ERR, "%s", text_escape(line, sizeof(line), problems.lines[i]));
	problems_free(&problems);
	policy_free(policy);
	return verdict;
}

enum verdict decide(pam_handle_t *pamh, int argc, const char **argv, struct decision *decision,
		    struct error *err)
{
	struct arguments arguments = arguments_parse(argv, (size_t)argc);
	struct account *account = &decision->spec.account;
	const char *user = NULL;

	decision->debug = arguments.debug;
	if (pam_get_item(pamh, PAM_USER, (const void **)&user) != PAM_SUCCESS || !user)
		return fail(err, "the host did not say whose session this is");
	/* Even with the name service down. */
	if (strcmp(user, "root") == 0)
		return VERDICT_EXEMPT;
	if (account_by_name(account, user, err) < 0)
		return VERDICT_ERROR;
	if (account->uid == 0 || is_spared(pamh, &arguments, account))
		return VERDICT_EXEMPT;
	if (arguments.bad)
		return fail(err, "bad module argument \"%s\"; " ARGUMENTS_HINT, arguments.bad);
	return consult_policy(pamh, arguments.conf, &decision->spec, err);
}

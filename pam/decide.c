/* The module's arguments, and the policy's verdict on an account. */
#include <string.h>
#include <syslog.h>

#include "base/text.h"
#include "module.h"

/* syslog gets this many of a broken policy's problems; `sandlock check` shows all. */
#define LOGGED_PROBLEMS 20

struct arguments {
	const char *conf;
	uid_t minimum_uid;
	const char *bad; /* the first that is not understood */
};

static const char *value_of(const char *argument, const char *key)
{
	return strncmp(argument, key, strlen(key)) == 0 ? argument + strlen(key) : NULL;
}

static bool parse_uid(const char *text, uid_t *uid)
{
	char *end;
	unsigned long long number = strtoull(text, &end, 10);

	if (text[0] < '0' || text[0] > '9' || *end || number >= UINT32_MAX)
		return false;
	*uid = (uid_t)number;
	return true;
}

static struct arguments parse_arguments(int argc, const char **argv, bool *debug)
{
	struct arguments arguments = { .conf = SANDLOCK_CONF };

	for (int i = 0; i < argc; i++) {
		const char *conf = value_of(argv[i], "conf=");
		const char *uid = value_of(argv[i], "minimum_uid=");

		if (conf && conf[0] == '/')
			arguments.conf = conf;
		else if (strcmp(argv[i], "debug") == 0)
			*debug = true;
		else if (!(uid && parse_uid(uid, &arguments.minimum_uid)) &&
			 !value_of(argv[i], "exempt=") && !arguments.bad)
			arguments.bad = argv[i];
	}
	return arguments;
}

static bool list_exempts(pam_handle_t *pamh, const char *list, const struct account *account)
{
	AUTO_FREE char *copy = strdup(list);
	char *rest = copy, *name;

	while ((name = strsep(&rest, ","))) {
		struct error err;
		int found = name[0] == '@' ? account_in_group(account, name + 1, &err)
					   : strcmp(name, account->name) == 0;

		if (found > 0)
			return true;
		if (found < 0)
			pam_syslog(pamh, LOG_WARNING, "exempt=: %s", err.text);
	}
	return false;
}

static bool is_exempt(pam_handle_t *pamh, int argc, const char **argv,
		      const struct account *account)
{
	for (int i = 0; i < argc; i++) {
		const char *list = value_of(argv[i], "exempt=");

		if (list && list_exempts(pamh, list, account))
			return true;
	}
	return false;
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
	struct arguments arguments = parse_arguments(argc, argv, &decision->debug);
	struct account *account = &decision->spec.account;
	const char *user = NULL;

	if (pam_get_item(pamh, PAM_USER, (const void **)&user) != PAM_SUCCESS || !user)
		return fail(err, "the host did not say whose session this is");
	/* Even with the name service down. */
	if (strcmp(user, "root") == 0)
		return VERDICT_EXEMPT;
	if (account_by_name(account, user, err) < 0)
		return VERDICT_ERROR;
	if (account->uid == 0 || account->uid < arguments.minimum_uid ||
	    is_exempt(pamh, argc, argv, account))
		return VERDICT_EXEMPT;
	if (arguments.bad)
		return fail(err,
			    "bad module argument \"%s\"; the arguments are conf=/PATH, "
			    "exempt=NAME,@GROUP, minimum_uid=N and debug",
			    arguments.bad);
	return consult_policy(pamh, arguments.conf, &decision->spec, err);
}

/* The helper's part in a login: from the account's rules to its ticket and its variables. */
#include "launch/login.h"

#include <fcntl.h>

#include "launch/history/admit.h"
#include "launch/prepare.h"
#include "launch/supervisor.h"
#include "lib/base/array.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/path.h"
#include "lib/base/selinux.h"
#include "lib/base/timeout.h"
#include "lib/policy/compiled.h"
#include "lib/policy/lapse.h"
#include "lib/policy/make_timeline.h"
#include "lib/spec/spec.h"
#include "lib/state/overrides.h"
#include "lib/state/turns.h"

#define CHANGED_MEANWHILE "the account's rules changed while this login was starting; try again"

/* Where pam_env finds the host's own variables. */
static const char *const host_files[] = { "/etc/environment", "/etc/default/locale" };

static int fail_restart(const char *reason, struct error *err)
{
	error_format(err, 0, "%s", reason);
	err->errnum = ERESTART;
	return -1;
}

static int get_account(struct account *account, const struct helper_request *request,
		       struct error *err)
{
	/* (uid_t)-1 means "leave unchanged" to the calls that drop privilege. */
	if (request->uid == 0 || request->uid == (uid_t)-1 || request->gid == (gid_t)-1 ||
	    !request->user[0])
		return fail(err, "the helper confines only the logins of accounts other than root");
	if (request->lists_too_long) {
		if (account_by_name(account, request->user, err) < 0)
			return -1;
		return account->uid == request->uid && account->gid == request->gid
			       ? 0
			       : fail_restart(CHANGED_MEANWHILE, err);
	}
	*account = (struct account){ .name = strdup(request->user),
				     .home = strdup(request->home),
				     .uid = request->uid,
				     .gid = request->gid,
				     .groups = calloc(request->group_count + 1, sizeof(gid_t)),
				     .group_count = request->group_count };
	if (!account->name || !account->home || !account->groups)
		return fail_memory(err);
	memcpy(account->groups, request->groups, request->group_count * sizeof(gid_t));
	return 0;
}

static struct policy *load_rules(const struct helper_request *request,
				 const struct account *account)
{
	struct compiled_match match = { 0 };
	struct records records;
	struct policy *policy;
	struct error ignored;

	records_open(&records, request->fds[0]);
	if (!request->lists_too_long)
		return compiled_load(&records, request->rules, request->rule_count);
	/* Only the rules are wanted: resolving them gives the verdict again. */
	(void)!compiled_match(&match, &records, account, &ignored);
	policy = compiled_load(&records, match.rules, match.rule_count);
	compiled_match_free(&match);
	return policy;
}

/* Only the module lets an account in unconfined. If a rule has just ended, it decides again. */
static int resolve(struct spec *spec, struct helper_request *request, struct error *err)
{
	struct policy *policy = load_rules(request, &spec->account);
	enum verdict verdict;

	if (!policy)
		return fail_restart(
			"the helper cannot use the compiled policy: memory is short, or "
			"it is of another release; " WIRE_UPGRADE_HINT,
			err);
	verdict = timeline_resolve(policy, spec, true, err);
	lapse_remember(policy, spec->account.name);
	policy_free(policy);
	if (verdict == VERDICT_UNMATCHED || verdict == VERDICT_EXEMPT)
		return fail_restart(CHANGED_MEANWHILE, err);
	return verdict == VERDICT_ERROR ? -1 : 0;
}

static int admit(const struct spec *spec, const struct helper_request *request,
		 struct helper_answer *answer, struct error *err)
{
	bool enforce = spec_number(spec, SET_ENFORCE);

	if (request->check_only)
		return enforce && (remote_admit(spec, request, err) < 0 ||
				   overrides_admit(spec, err) < 0)
			       ? -1
			       : 0;
	/* passwd cannot work inside the walls. After a refusal sshd runs it, and nothing else. */
	if (enforce && request->expired)
		return fail(err, "the password has expired; change it, then log in again");
	/*
	 * Debian has pam_env read ~/.pam_environment for sshd, outside the walls, so it would bring
	 * notes and commands into an exam. Which variables came from there cannot be told.
	 */
	answer->clear_env = request->may_clear_env && enforce && admission_is_sealed(spec);
	if ((request->batch ? admission_check_job(spec, err) : remote_admit(spec, request, err)) ==
	    0)
		return 0;
	text_format(answer->would_refuse, sizeof(answer->would_refuse), "%s", err->text);
	return enforce ? -1 : 0;
}

static bool is_there(const void *path)
{
	return rights_allow(AT_FDCWD, path, F_OK);
}

/* The home may be closed to root, or on a dead file server, which the walls will report. */
static bool is_hushed(const struct account *account)
{
	const struct rights user = account_rights(account);
	AUTO_CLOSE int fd = -1;
	char path[PATH_MAX];
	int found = 0;

	if (text_format(path, sizeof(path), "%s/.hushlogin", account->home) &&
	    rights_add(&user) == 0) {
		fd = path_open_cached(AT_FDCWD, path);
		found = fd >= 0 || errno == ENOENT
				? fd >= 0
				: child_ask(is_there, path,
					    clock_now() + timeout_under_load(SECOND));
	}
	return rights_end(&user, found) > 0;
}

static int make_ticket(const struct spec *spec, struct helper_request *request,
		       struct ticket *ticket, int64_t deadline, struct error *err)
{
	struct preparation how = {
		.session = { .decided_at = request->decided_at,
			     .batch = request->batch,
			     .sealed = spec_number(spec, SET_ENFORCE) && admission_is_sealed(spec),
			     .silent = request->silent || is_hushed(&spec->account) },
		.deadline = deadline
	};
	bool enforcing = spec_number(spec, SET_ENFORCE) && selinux_is_enforcing();
	/* Jobs go for the account's lock one at a time, so that a person waits behind only one. */
	AUTO_CLOSE int turns = request->batch ? turns_open(DEFAULT_STATE_DIR, request->uid) : -1;

	if (turns >= 0 && !turns_await(turns, TURN_NEXT_JOB, deadline))
		return fail(err, "this account's other cron or at jobs are taking too long to "
				 "start; schedule fewer for one time");
	/* Otherwise the login would fail later, and most likely at an exec that gives no cause. */
	if (enforcing && !selinux_is_helper())
		return fail(err, SELINUX_LACKS_MODULE);
	if (enforcing && spec_has_allow_list(spec) && !spec_number(spec, SET_FS_BASE))
		return fail(err, SELINUX_NEEDS_BASE "; set it to true");
	text_format(how.session.service, sizeof(how.session.service), "%s", request->service);
	how.with_deputy = !request->batch && !how.session.sealed &&
			  deputy_is_needed(request->fds[0], &spec->account);
	fd_close(&request->fds[0]);
	history_admit(spec);
	ticket_init(ticket);
	if (prepare_ticket(spec, &how, ticket, err) < 0)
		return -1;
	if (request->no_env && spec_value(spec, SET_ENV)->count)
		ticket_warn(ticket, "env: this program passes no variables on from PAM");
	return 0;
}

static int send_variable(const char *prefix, const char *text, int64_t deadline, struct error *err)
{
	struct helper_variable variable;

	if (!text_format(variable.text, sizeof(variable.text), "%s%s", prefix, text))
		return fail(err, "the variable %.40s... is too long", variable.text);
	if (fields_send(WIRE_HELPER_FD, WIRE_VARIABLE, helper_variable_fields, &variable,
			deadline) < 0)
		return fail_errno(err, "the helper cannot send the variables");
	return 0;
}

/* Lines of NAME=value. As for pam_env, `export` and quotes are optional, and # starts a comment. */
static int send_file(const char *path, int64_t deadline, struct error *err)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	if (!file)
		return errno == ENOENT ? 0 : fail_errno(err, "cannot read %s", path);
	while (getline(&line, &size, file) > 0) {
		char *name = line + strspn(line, " \t"), *value;

		name[strcspn(name, "#\n")] = '\0';
		if (strncmp(name, "export ", strlen("export ")) == 0)
			name += strlen("export ");
		value = name + strcspn(name, "= \t");
		if (value == name || *value++ != '=')
			continue;
		if (*value == '"' || *value == '\'') {
			size_t length = (size_t)(strchrnul(value + 1, *value) - (value + 1));

			memmove(value, value + 1, length);
			value[length] = '\0';
		}
		if (send_variable("", name, deadline, err) < 0)
			return -1;
	}
	return ferror(file) ? fail_errno(err, "cannot read %s", path) : 0;
}

/* Where PAM's variables are cleared, the host's own and the ticket's are set again first. */
static int send_variables(const struct spec *spec, const struct ticket *ticket, bool cleared,
			  int64_t deadline, struct error *err)
{
	const struct setting_value *env = spec_value(spec, SET_ENV);
	const char *start_in = spec_value(spec, SET_START_IN)->text;

	for (size_t i = 0; cleared && i < ARRAY_SIZE(host_files); i++)
		if (send_file(host_files[i], deadline, err) < 0)
			return -1;
	for (size_t i = 0; cleared && i < ticket->env_count; i++)
		if (send_variable("", ticket->env[i], deadline, err) < 0)
			return -1;
	/* For /etc/profile.d/sandlock.sh. */
	if (start_in && send_variable("SANDLOCK_START_IN=", start_in, deadline, err) < 0)
		return -1;
	for (size_t i = 0; i < env->count; i++)
		if (send_variable("", env->strings[i], deadline, err) < 0)
			return -1;
	return send_variable("", "", deadline, err);
}

int login_serve(struct helper_request *request, struct error *err)
{
	static struct ticket ticket;
	struct helper_answer answer = { 0 };
	AUTO_SPEC struct spec spec;
	int64_t deadline;

	spec_init(&spec, SPEC_LOGIN);
	if (get_account(&spec.account, request, err) < 0 || resolve(&spec, request, err) < 0 ||
	    admit(&spec, request, &answer, err) < 0)
		return -1;
	/* The time that a slow directory took is not taken from the time for the walls. */
	deadline = clock_now() + timeout_under_load(LOGIN_ANSWER_TIME);
	if (fields_send(WIRE_HELPER_FD, WIRE_OK, helper_answer_fields, &answer, deadline) < 0)
		return fail_errno(err, "the helper cannot answer");
	if (request->check_only)
		return 0;
	if (make_ticket(&spec, request, &ticket, deadline, err) < 0)
		return -1;
	if (ticket_send(WIRE_HELPER_FD, &ticket, deadline) < 0)
		return fail_errno(err, "the helper cannot send the ticket");
	return send_variables(&spec, &ticket, answer.clear_env, deadline, err);
}

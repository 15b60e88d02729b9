/* Which workspaces the arguments of `sandlock workspace` mean. */
#include "cli/workspace/workspace_choice.h"

#include <string.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/spec/path.h"

#define NO_GROUP 65534

struct search {
	const struct choice *choice;
	const struct policy *policy;
	struct workspace_list stored;
	choice_action *act;
	void *context;
};

/* A folder that is gone cannot be resolved, but its workspace is still there. */
static void resolve(const char *path, char out[PATH_MAX])
{
	if (realpath(path, out))
		return;
	text_format(out, PATH_MAX, "%s", path);
	path_tidy(out);
}

static int only_workdir(const struct search *search, const char *account, const char *run,
			char out[PATH_MAX], struct error *err)
{
	out[0] = '\0';
	for (size_t i = 0; i < search->stored.count; i++) {
		const struct workspace *ws = &search->stored.items[i];

		if (strcmp(ws->account, account) != 0 || strcmp(ws->run, run) != 0)
			continue;
		if (out[0])
			return fail(err,
				    "%s has workspaces for both %s and %s; choose with --workdir",
				    *run ? run : account, out, ws->workdir);
		text_format(out, PATH_MAX, "%s", ws->workdir);
	}
	if (out[0])
		return 0;
	if (geteuid() != 0)
		return fail(err,
			    "%s has no workspace from `sandlock run`, and only root can reach "
			    "those of logins",
			    *run ? run : account);
	return fail(err, "%s has no workspace, and the policy gives it no workdir",
		    *run ? run : account);
}

static int choose_workdir(const struct search *search, struct spec *spec, const char *run,
			  char out[PATH_MAX], struct error *err)
{
	const char *workdir = search->choice->workdir;

	if (!workdir && !*run && geteuid() == 0 && spec->account.home) {
		enum verdict verdict = policy_resolve(search->policy, spec, err);

		if (verdict == VERDICT_ERROR)
			return fail(err, "%s; name the folder with --workdir", err->text);
		if (verdict == VERDICT_CONFINED)
			workdir = spec_value(spec, SET_WORKDIR)->text;
	}
	if (!workdir)
		return only_workdir(search, spec->account.name, run, out, err);
	resolve(workdir, out);
	return 0;
}

static int visit(const struct search *search, struct spec *spec, const char *run, struct error *err)
{
	char workdir[PATH_MAX];
	struct workspace ws;
	int exists;

	if (choose_workdir(search, spec, run, workdir, err) < 0)
		return -1;
	exists = workspace_locate(&ws, policy_state_dir(search->policy), spec->account.name, run,
				  workdir, err);
	if (exists < 0)
		return -1;
	if (!exists && !search->choice->name) {
		log_stderr("%s has no workspace for %s, only for other folders", ws.account,
			   workdir);
		return 0;
	}
	if (exists)
		spec->account.uid = ws.uid;
	return search->act(&ws, &spec->account, search->context, err);
}

/* An account that has been deleted lives on in its workspaces. err->errnum is ENOENT if neither. */
static int find_account(const struct search *search, const char *name, struct account *account,
			struct error *err)
{
	if (account_by_name(account, name, err) == 0)
		return 0;
	for (size_t i = 0; err->errnum == ENOENT && i < search->stored.count; i++) {
		const struct workspace *ws = &search->stored.items[i];

		if (strcmp(ws->account, name) == 0) {
			*account = (struct account){ .name = strdup(name),
						     .uid = ws->uid,
						     .gid = NO_GROUP };
			return account->name ? 0 : fail(err, "out of memory");
		}
	}
	return -1;
}

static int visit_named(const struct search *search, struct error *err)
{
	const char *name = search->choice->name, *slash = strchr(name, '/');
	const char *run = slash ? slash + 1 : "";
	AUTO_FREE char *account = strndup(name, strcspn(name, "/"));
	AUTO_SPEC struct spec spec;

	spec_init(&spec, SPEC_LOGIN);
	if (!account)
		return fail(err, "out of memory");
	if (!*name || find_account(search, account, &spec.account, err) < 0) {
		if (*name && (slash || err->errnum != ENOENT))
			return -1;
		if (account_by_uid(&spec.account, geteuid(), err) < 0)
			return -1;
		run = name;
	}
	if (geteuid() != 0 && spec.account.uid != geteuid())
		return fail(err, "only root can reach the workspaces of another account");
	return visit(search, &spec, run, err);
}

static int visit_member(const struct search *search, const char *name, gid_t group,
			struct error *err)
{
	AUTO_SPEC struct spec spec;

	spec_init(&spec, SPEC_LOGIN);
	if (find_account(search, name, &spec.account, err) < 0)
		return -1;
	if (search->choice->group && !account_has_gid(&spec.account, group))
		return 0;
	return visit(search, &spec, "", err);
}

static int visit_many(const struct search *search, struct error *err)
{
	const char *last = "";
	size_t failures = 0;
	gid_t group = 0;

	if (geteuid() != 0)
		return fail(err, "only root can use --group and --all");
	if (search->choice->group && group_by_name(&group, search->choice->group, err) < 0)
		return -1;
	for (size_t i = 0; i < search->stored.count; i++) {
		const struct workspace *ws = &search->stored.items[i];

		if (ws->run[0] || strcmp(ws->account, last) == 0)
			continue;
		last = ws->account;
		if (visit_member(search, ws->account, group, err) < 0) {
			log_stderr("%s", err->text);
			failures++;
		}
	}
	return failures ? fail(err, "failed for %zu of the accounts", failures) : 0;
}

int choice_each(const struct choice *choice, const struct policy *policy, choice_action *act,
		void *context, struct error *err)
{
	struct search search = { choice, policy, { 0 }, act, context };
	int status;

	if (workspace_list(policy_state_dir(policy), NULL, &search.stored, err) < 0)
		return -1;
	status = choice->name ? visit_named(&search, err) : visit_many(&search, err);
	free(search.stored.items);
	return status;
}

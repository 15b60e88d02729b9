/* Which workspaces the arguments of `sandlock workspace` mean. */
#include "cli/workspace/choice.h"

#include <inttypes.h>
#include <string.h>

#include "cli/common/members.h"
#include "cli/inventory/caller.h"
#include "lib/base/array.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/policy/rules.h"
#include "lib/spec/path.h"

#define NO_GROUP 65534

struct search {
	const struct choice *choice;
	const struct policy *policy;
	struct workspace_list stored;
	choice_action *act;
	void *context;
};

int choice_tell_count(const struct chosen *chosen, const char *done, const char *direction,
		      int64_t count)
{
	const struct workspace *ws = chosen->workspace;
	char lead[NAME_MAX + 64], key[32];

	if (count < 0)
		return -1;
	text_format(lead, sizeof(lead), "%s: %s %" PRId64 " file%s %s ", ws->account, done, count,
		    count == 1 ? "" : "s", direction);
	text_format(key, sizeof(key), "%s_files", done);
	if (chosen->json)
		json_object_object_add(chosen->json, key, json_object_new_int64(count));
	else
		cli_print_line(lead, ws->workdir);
	log_system(LOG_INFO, "uid %u %s the workspace of %s for %s", caller_uid(), done,
		   ws->account, ws->workdir);
	return 0;
}

static json_object *describe(const struct workspace *ws)
{
	json_object *json = json_object_new_object();

	cli_add_text(json, "name", ws->run[0] ? ws->run : ws->account);
	cli_add_text(json, "user", ws->account);
	cli_add_text(json, "workdir", ws->workdir);
	cli_add_text(json, "path", ws->path);
	return json;
}

/*
 * While the policy gives the account this workdir, it says what is denied. At other times, such as
 * after an exam, what was denied at the last login stays so too.
 */
static int list_denied(struct denied_paths *denied, const struct workspace *ws,
		       const struct spec *spec, enum verdict verdict, struct error *err)
{
	const char *workdir = spec_value(spec, SET_WORKDIR)->text;
	const struct rights user = account_rights(&spec->account);
	char real[PATH_MAX];

	if (verdict != VERDICT_CONFINED)
		return denied_paths_add_stored(denied, ws, err);
	if (denied_paths_add(denied, ws, &user, spec_value(spec, SET_FS_DENIED), err) < 0)
		return -1;
	return workdir && rights_resolve(&user, workdir, real) == 0 &&
			       strcmp(real, ws->workdir) == 0
		       ? 0
		       : denied_paths_add_stored(denied, ws, err);
}

static int act_on(const struct search *search, struct workspace *ws, const struct spec *spec,
		  enum verdict verdict, struct error *err)
{
	struct chosen chosen = { search->choice, ws, spec,
				 .read_access.user = account_rights(&spec->account) };
	AUTO_DENIED_PATHS struct denied_paths denied = { 0 };

	if (!ws->workdir[0])
		return fail(err, "the policy gives %s no workdir; name the folder with --workdir",
			    spec->account.name);
	if (list_denied(&denied, ws, spec, verdict, err) < 0)
		return -1;
	chosen.read_access.denied = denied;
	chosen.read_access.unknown = verdict == VERDICT_ERROR;
	if (search->choice->report) {
		chosen.json = describe(ws);
		json_object_array_add(search->choice->report, chosen.json);
	}
	return search->act(&chosen, search->context, err);
}

static int visit_absent(const struct search *search, struct workspace *ws, const struct spec *spec,
			enum verdict verdict, struct error *err)
{
	if (!search->choice->manifest)
		return act_on(search, ws, spec, verdict, err);
	manifest_add_absent(search->choice->manifest, spec->account.name);
	return 0;
}

void choice_resolve(const char *path, char out[PATH_MAX])
{
	if (realpath(path, out))
		return;
	text_format(out, PATH_MAX, "%s", path);
	path_tidy(out);
}

static void resolve_for(const struct spec *spec, const char *path, char out[PATH_MAX])
{
	const struct rights user = account_rights(&spec->account);

	if (rights_resolve(&user, path, out) < 0)
		choice_resolve(path, out);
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
	if (!search->choice->name)
		return 0;
	if (geteuid() != 0)
		return fail(err,
			    "%s has no workspace from `sandlock run`, and only root can reach "
			    "those of logins",
			    *run ? run : account);
	return fail(err, "%s has no workspace, and the policy gives it no workdir",
		    *run ? run : account);
}

static int visit(const struct search *search, struct spec *spec, const char *run, struct error *err)
{
	const char *named = search->choice->workdir;
	enum verdict verdict = VERDICT_UNMATCHED;
	char workdir[PATH_MAX];
	struct workspace ws = { 0 };
	int exists;

	if ((!named || search->choice->hands_out) && !*run && geteuid() == 0 && spec->account.home)
		verdict = policy_resolve(search->policy, spec, err);
	if (verdict == VERDICT_ERROR && !named)
		return fail(err, "%s; name the folder with --workdir", err->text);
	if (verdict == VERDICT_ERROR)
		log_stderr("%s: %s", spec->account.name, err->text);
	if (verdict == VERDICT_CONFINED && !named)
		named = spec_value(spec, SET_WORKDIR)->text;
	/* A manager's path has been resolved with the manager's rights. */
	if (named && named == search->choice->workdir && caller_is_delegated())
		text_format(workdir, sizeof(workdir), "%s", named);
	else if (named)
		resolve_for(spec, named, workdir);
	else if (only_workdir(search, spec->account.name, run, workdir, err) < 0)
		return -1;
	/* Nothing says which folder it should have had: the rule of an exam may have expired. */
	if (!workdir[0])
		return search->choice->group && search->choice->with_absent
			       ? visit_absent(search, &ws, spec, verdict, err)
			       : 0;
	exists = workspace_locate(&ws, policy_state_dir(search->policy), spec->account.name, run,
				  workdir, err);
	if (exists < 0)
		return -1;
	/* A manager may name any folder, and must not have root look into it. */
	if (!exists && (!search->choice->name || caller_is_delegated())) {
		if (search->choice->with_absent)
			return visit_absent(search, &ws, spec, verdict, err);
		log_stderr("%s has no workspace for %s, only for other folders", ws.account,
			   workdir);
		return 0;
	}
	if (exists)
		spec->account.uid = ws.uid;
	return act_on(search, &ws, spec, verdict, err);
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
	if (caller_is_delegated() && (*run || !caller_manages(search->policy, &spec.account)))
		return fail(err, "you are not a manager of %s", name);
	if (geteuid() != 0 && spec.account.uid != geteuid())
		return fail(err, "only root can reach the workspaces of another account");
	return visit(search, &spec, run, err);
}

static int visit_member(const struct search *search, const char *name, gid_t group,
			struct error *err)
{
	AUTO_SPEC struct spec spec;

	spec_init(&spec, SPEC_LOGIN);
	/* A group may list an account that is gone. */
	if (find_account(search, name, &spec.account, err) < 0)
		return err->errnum == ENOENT ? 0 : -1;
	if (caller_is_delegated() && !caller_manages(search->policy, &spec.account))
		return 0;
	if (search->choice->group && !account_has_gid(&spec.account, group))
		return 0;
	return visit(search, &spec, "", err);
}

static int visit_many(const struct search *search, struct error *err)
{
	AUTO_STRING_SET struct string_set names = { 0 };
	const struct choice *choice = search->choice;
	struct error hidden;
	size_t failures = 0;
	int found = 0;
	gid_t group = 0;

	if (geteuid() != 0)
		return fail(err, "only root can use --group and --all");
	if (choice->group && group_by_name(&group, choice->group, err) < 0)
		return -1;
	/* With --workdir and --all, nothing says who should have come. */
	if (choice->with_absent && (choice->group || !choice->workdir))
		found = choice->group ? members_add(&names, choice->group, &hidden)
				      : members_add_all(&names, &hidden);
	if (found < 0)
		return fail(err, "%s", hidden.text);
	for (const struct workspace *ws = search->stored.items;
	     ws && ws < search->stored.items + search->stored.count; ws++)
		if (!ws->run[0] && string_set_add(&names, ws->account, err) < 0)
			return -1;
	if (names.count)
		qsort(names.items, names.count, sizeof(char *), compare_named);
	for (size_t i = 0; i < names.count; i++) {
		if (visit_member(search, names.items[i], group, err) == 0)
			continue;
		log_stderr("%s", err->text);
		failures++;
	}
	/* All work has been collected even so: only the list of the absent may be short. */
	if (found == MEMBERS_HIDDEN && choice->manifest)
		log_stderr("warning: the manifest may lack accounts that have no workspace: %s",
			   hidden.text);
	else if (found == MEMBERS_HIDDEN)
		return fail(err, "%s", hidden.text);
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

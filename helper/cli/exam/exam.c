/* Judging whether an exam can be held. */
#include "cli/exam/exam.h"

#include <pwd.h>
#include <shadow.h>
#include <sys/statvfs.h>

#include "cli/check/parts.h"
#include "cli/inventory/caller.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/path.h"
#include "lib/spec/units.h"
#include "lib/state/workspace/image.h"
#include "lib/state/workspace/workspace.h"

/* A rule with daily hours changes this often in three years. */
#define MAX_CHANGES 2200
/* How many different sets of rules before the exam have their walls tried. */
#define MAX_TRIED 48
#define DAY 86400

struct judge {
	struct check check;
	const struct exam *exam;
	int64_t now, disk_needed;
};

/* One candidate's settings at some moment. */
struct moment {
	struct spec spec;
	enum verdict verdict;
	int64_t at;
};

#define AUTO_MOMENT __attribute__((cleanup(moment_free)))
#define FINDING(j, level, ...) report_add(&(j)->check.report, LEVEL_##level, __VA_ARGS__)

static void moment_free(struct moment *moment)
{
	spec_free_borrowed(&moment->spec);
}

static int look_at(struct judge *j, struct moment *moment, const struct account *account,
		   int64_t at)
{
	struct error err;

	moment_free(moment);
	spec_borrow(&moment->spec, account);
	moment->at = at;
	moment->verdict = stacks_spare(&j->check.stacks, j->check.conf, account)
				  ? VERDICT_EXEMPT
				  : policy_resolve_at(j->check.policy, &moment->spec, at, &err);
	if (moment->verdict != VERDICT_ERROR)
		return 0;
	FINDING(j, PROBLEM, "logins are refused: %s", err.text);
	return -1;
}

static bool is_confined(const struct moment *moment)
{
	return moment->verdict == VERDICT_CONFINED && spec_number(&moment->spec, SET_ENFORCE);
}

/* --at may name a moment in the middle of the exam. */
static int64_t opens_at(const struct moment *start)
{
	return start->spec.timing.final_rule ? start->spec.timing.final_since : start->at;
}

/* Finds the final rule that holds now or next, passing over those whose not_after has come. */
static int find_start(struct judge *j, struct moment *start, const struct account *account)
{
	const struct spec *spec = &start->spec;
	int64_t at = j->exam->at ? j->exam->at : j->now;

	for (int i = 0; at && i < MAX_CHANGES; i++, at = spec->timing.next_change) {
		if (look_at(j, start, account, at) < 0)
			return -1;
		if (j->exam->at ||
		    (spec->timing.final_rule &&
		     (!spec_limited(spec, SET_NOT_AFTER) || spec_number(spec, SET_NOT_AFTER) > at)))
			return 0;
	}
	return look_at(j, start, account, j->now);
}

static void judge_account(struct judge *j, const struct moment *start)
{
	const char *name = start->spec.account.name;
	const struct passwd *entry = getpwnam(name);
	const char *shell = entry && entry->pw_shell[0] ? entry->pw_shell : "/bin/sh";
	const char *program = strrchr(shell, '/') ? strrchr(shell, '/') + 1 : shell;
	const struct spwd *shadow = getspnam(name);
	long day = (long)(start->at / DAY);

	if (access(shell, X_OK) < 0 || strcmp(program, "nologin") == 0 ||
	    strcmp(program, "false") == 0)
		finding_fix(FINDING(j, PROBLEM, "the shell %s lets nobody in", shell),
			    "chsh -s /bin/bash NAME");
	else if (spec_value(&start->spec, SET_START_IN)->text &&
		 (strstr(program, "csh") || strcmp(program, "zsh") == 0 ||
		  strcmp(program, "fish") == 0))
		finding_fix(
			FINDING(j, WARNING,
				"start_in needs a shell that reads /etc/profile.d, and %s may not",
				shell),
			"have its start-up file change to $SANDLOCK_START_IN");
	if (!shadow)
		return;
	if (shadow->sp_expire > 0 && day >= shadow->sp_expire)
		finding_fix(FINDING(j, PROBLEM, "the account will have expired"),
			    "chage -E -1 NAME");
	if (shadow->sp_lstchg == 0 || (shadow->sp_lstchg > 0 && shadow->sp_max >= 0 &&
				       day - shadow->sp_lstchg >= shadow->sp_max))
		finding_fix(FINDING(j, PROBLEM, "the password will have to be changed first"),
			    "have it changed before the exam");
	if (shadow->sp_pwdp[0] == '!')
		finding_fix(FINDING(j, WARNING, "the password is locked, so only a key can log in"),
			    "passwd NAME");
}

/* The rule that sets not_after has to outlast it, or nothing ends the exam. */
static void judge_end(struct judge *j, const struct moment *start)
{
	int64_t end = spec_number(&start->spec, SET_NOT_AFTER);
	AUTO_MOMENT struct moment later = { 0 };

	if (end == SETTING_OFF) {
		finding_fix(FINDING(j, WARNING, "nothing ends the exam"), "set not_after");
	} else if (end <= start->at) {
		FINDING(j, PROBLEM, "logins are refused: access ends at %s (not_after)",
			units_time_text(end).text);
	} else if (look_at(j, &later, &start->spec.account, end - 1) == 0 &&
		   spec_number(&later.spec, SET_NOT_AFTER) == SETTING_OFF) {
		finding_fix(FINDING(j, PROBLEM, "the rule ends before its not_after"),
			    "move `until` past not_after");
	} else if (look_at(j, &later, &start->spec.account, end) == 0 &&
		   spec_number(&later.spec, SET_NOT_AFTER) == SETTING_OFF) {
		finding_fix(FINDING(j, WARNING,
				    "the rule ends with its not_after, so nobody can be given "
				    "extra time"),
			    "move `until` past not_after");
	} else {
		FINDING(j, OK, "%s %s, until %s",
			start->at == j->now ? "it is open now, at" : "it runs from",
			units_time_text(start->at).text, units_time_text(end).text);
	}
}

static void judge_rules(struct judge *j, const struct target *candidate, const struct moment *start)
{
	const struct spec *spec = &start->spec;
	bool ahead = spec->timing.final_since > j->now;

	if (!spec->timing.final_rule)
		finding_fix(FINDING(j, WARNING,
				    "no final rule holds, so other rules can open the walls"),
			    "give the exam's rule final = true");
	else if (!spec->timing.final_since)
		finding_fix(FINDING(j, WARNING,
				    "the final rule has no start, so it ends nothing that "
				    "ran before it, and an earlier private /tmp may be there"),
			    "give the exam's rule a `from`");
	if (spec_lists(spec, SET_ACCOUNT_TOOLS, "crontab"))
		finding_fix(
			FINDING(j, WARNING, "`crontab -l` shows what was written before the exam"),
			"give the exam's rule account_tools = [ ]");
	if (spec_value(spec, SET_DENY_LOGIN)->text)
		FINDING(j, PROBLEM, "logins are refused by deny_login at %s",
			check_source(spec, SET_DENY_LOGIN));
	check_login_from(&j->check, spec, LEVEL_PROBLEM);
	if (!spec_limited(spec, SET_MAX_MEMORY) || !spec_limited(spec, SET_MAX_CPU))
		finding_fix(FINDING(j, WARNING, "one candidate can take all memory or CPU"),
			    "a final rule stands alone: give it max_memory and max_cpu");
	if (ahead && candidate->report &&
	    (!candidate->report->next_final ||
	     candidate->report->next_final > spec->timing.final_since))
		finding_fix(FINDING(j, PROBLEM, "the running sandbox has not heard of the exam"),
			    "sandlock reload");
	judge_end(j, start);
	check_enforceable(&j->check, spec);
}

static bool is_solution(const struct exam *exam, const char *path)
{
	for (size_t i = 0; i < exam->solutions->count; i++)
		if (path_within(path, exam->solutions->items[i]))
			return true;
	return false;
}

/* Each kind of finding names only the first file that it applies to. */
static void judge_files(struct judge *j, const struct moment *moment, const struct string_set *list,
			bool in_exam)
{
	const char *leak = NULL, *suspect = NULL, *closed = NULL, *early = NULL;
	const char *workdir = spec_value(&moment->spec, SET_WORKDIR)->text;
	struct probe probe = { &moment->spec, list, .confined = is_confined(moment) };
	const bool *opens = probe.opens;
	struct error err;

	if (probe_paths(&probe, &err) < 0) {
		FINDING(j, PROBLEM, "logins are refused%s: %s", in_exam ? "" : " before the exam",
			err.text);
		return;
	}
	for (size_t i = list->count; i-- > 0;) {
		const char *path = list->items[i];

		if (is_solution(j->exam, path))
			leak = opens[i] ? path : leak;
		else if (!in_exam)
			early = opens[i] ? path : early;
		else if (!opens[i])
			closed = path;
		else if (!j->exam->solutions->count && strcasestr(path, "solution"))
			suspect = path;
	}
	if (leak)
		finding_fix(FINDING(j, PROBLEM, "the solution %s can be read %s", leak,
				    in_exam		   ? "during the exam"
				    : moment->at == j->now ? "now"
							   : "before the exam"),
			    "chmod go= on it, or move it");
	if (suspect)
		finding_fix(FINDING(j, WARNING, "%s can be read during the exam", suspect),
			    "name what must stay closed with --solutions");
	if (closed)
		finding_fix(FINDING(j, WARNING, "%s cannot be read during the exam", closed),
			    "chmod a+rX on it, or name it with --solutions");
	if (early)
		finding_fix(FINDING(j, PROBLEM, "%s can be read before the exam", early),
			    "leave it out of the standing rule's allow-list, or add it to its "
			    "fs_denied");
	if (in_exam && workdir && !probe.workdir_is_open)
		finding_fix(FINDING(j, PROBLEM, "%s cannot be listed and written", workdir),
			    "chmod a+rx %s", workdir);
	else if (in_exam && workdir && !leak && !closed)
		FINDING(j, OK, "%s is open%s", workdir,
			j->exam->solutions->count ? ", and the solutions are closed" : "");
}

static int list_files(const struct exam *exam, const struct account *account, const char *folder,
		      struct string_set *list, struct error *err)
{
	const struct rights user = account_rights(account);
	char real[PATH_MAX];

	if (folder && rights_resolve(&user, folder, real) < 0)
		return fail_errno(err, "the exam's folder %s", folder);
	for (size_t i = 0; i < exam->solutions->count; i++)
		if (!(folder && path_within(exam->solutions->items[i], real)) &&
		    probe_list_add(list, exam->solutions->items[i], &user, err) < 0)
			return -1;
	return folder ? probe_list_add(list, real, &user, err) : 0;
}

static void judge_workspace(struct judge *j, const struct moment *start)
{
	const struct spec *spec = &start->spec;
	const char *workdir = spec_value(spec, SET_WORKDIR)->text;
	const struct rights user = account_rights(&spec->account);
	char real[PATH_MAX];
	struct workspace ws;
	struct error err;
	int exists = workdir && rights_resolve(&user, workdir, real) == 0
			     ? workspace_locate(&ws, spec->state_dir, spec->account.name, NULL,
						real, &err)
			     : 0;

	if (exists < 0)
		FINDING(j, PROBLEM, "logins are refused: %s", err.text);
	else if (exists && opens_at(start) > j->now)
		finding_fix(
			FINDING(j, PROBLEM,
				"there is a workspace for %s already, and its files will be there",
				workdir),
			"give each exam a folder of its own, or export the work and run `sandlock "
			"remove NAME`");
	if (!workdir)
		finding_fix(FINDING(j, WARNING,
				    "there is no workdir, so there will be nothing to collect"),
			    "set workdir");
	else if (!spec_limited(spec, SET_MAX_DISK))
		finding_fix(FINDING(j, WARNING, "one candidate can fill the disk"), "set max_disk");
	else if (exists >= 0)
		j->disk_needed = MIN(
			INT64_MAX / 4,
			j->disk_needed +
				MAX(0, image_size_for(spec_number(spec, SET_MAX_DISK)) -
					       (exists && ws.max_disk ? image_size_for(ws.max_disk)
								      : 0)));
}

/* A digest of which of the account's rules hold. */
static uint64_t rules_at(const struct policy *policy, const struct account *account, int64_t at)
{
	uint64_t digest = 0;

	for (size_t i = 0; i < policy->rule_count; i++)
		if (rule_rank(policy, &policy->rules[i], account) != RANK_NONE)
			digest = 3 * digest + schedule_covers(&policy->rules[i].schedule, at);
	return digest;
}

/* The rules may change between now and the start, and the walls with them. */
static void judge_time_before(struct judge *j, const struct moment *start,
			      const struct string_set *list)
{
	AUTO_MOMENT struct moment before = { 0 };
	uint64_t tried[MAX_TRIED];
	size_t count = 0;
	int64_t at = j->now;

	for (int i = 0; at && at < opens_at(start) && i < MAX_CHANGES && count < ARRAY_SIZE(tried);
	     i++, at = before.spec.timing.next_change) {
		uint64_t rules = rules_at(j->check.policy, &start->spec.account, at);
		size_t known = 0;

		if (look_at(j, &before, &start->spec.account, at) < 0)
			return;
		while (known < count && tried[known] != rules)
			known++;
		if (known < count)
			continue;
		tried[count++] = rules;
		if (!is_confined(&before))
			finding_fix(
				FINDING(j, PROBLEM,
					"not confined before the exam, so what is left running may "
					"outlive its start"),
				"add a standing rule for the candidates, with the exam's folder in "
				"its fs_denied");
		judge_files(j, &before, list, false);
	}
}

static void judge_candidate(struct judge *j, const struct target *candidate)
{
	AUTO_STRING_SET struct string_set list = { 0 };
	AUTO_MOMENT struct moment start = { 0 };
	const char *folder;
	struct error err;

	if (!candidate->account.home) {
		FINDING(j, PROBLEM, "the account does not resolve");
		return;
	}
	if (find_start(j, &start, &candidate->account) < 0)
		return;
	if (caller_is_delegated() && !caller_manages_under(j->check.policy, &start.spec)) {
		finding_fix(FINDING(j, PROBLEM, "you will not be a manager during the exam"),
			    "have root add you to the managers of the exam's rule");
		return;
	}
	judge_account(j, &start);
	if (!is_confined(&start)) {
		finding_fix(FINDING(j, PROBLEM, "will not be confined"),
			    "see `sandlock explain NAME --at TIME`");
		return;
	}
	judge_rules(j, candidate, &start);
	judge_workspace(j, &start);
	folder = spec_value(&start.spec, SET_WORKDIR)->text;
	if (list_files(j->exam, &candidate->account,
		       folder ? folder : spec_value(&start.spec, SET_START_IN)->text, &list,
		       &err) < 0) {
		FINDING(j, PROBLEM, "%s", err.text);
		return;
	}
	judge_files(j, &start, &list, true);
	judge_time_before(j, &start, &list);
}

static void judge_disk(struct judge *j)
{
	const char *folder = policy_state_dir(j->check.policy);
	struct statvfs disk;
	int64_t room;

	if (j->disk_needed == 0)
		return;
	if (statvfs(folder, &disk) < 0) {
		FINDING(j, PROBLEM, "cannot examine %s: %s", folder, strerror(errno));
		return;
	}
	room = (int64_t)(disk.f_bavail * disk.f_frsize);
	if (room < j->disk_needed)
		finding_fix(FINDING(j, PROBLEM,
				    "everyone's max_disk takes %s, and %s has only %s free",
				    text_size(j->disk_needed).text, folder, text_size(room).text),
			    "lower max_disk, or make room");
	else
		FINDING(j, OK, "everyone's max_disk takes %s, and %s has %s free",
			text_size(j->disk_needed).text, folder, text_size(room).text);
}

static void judge_all(struct judge *j)
{
	struct check_report *report = &j->check.report;
	struct error err;

	report->area = AREA_POLICY;
	if (stacks_read(&j->check.stacks, &err) < 0)
		FINDING(j, PROBLEM, "%s", err.text);
	if (j->exam->incomplete[0])
		FINDING(j, PROBLEM, "%s", j->exam->incomplete);
	check_probe_kernel(&j->check);
	FOR_EACH_TARGET(candidate, j->exam->candidates) {
		report->account = candidate->account.name;
		judge_candidate(j, candidate);
	}
	report->account = NULL;
	judge_disk(j);
	if (access("/etc/nologin", F_OK) == 0 || access("/run/nologin", F_OK) == 0)
		finding_fix(FINDING(j, PROBLEM, "a nologin file keeps everyone out"),
			    "remove /etc/nologin and /run/nologin");
	outside_judge_processes(&j->check, j->exam);
	outside_judge_schedulers(&j->check, j->exam);
	check_install(&j->check);
	check_pam(&j->check);
	check_ssh(&j->check);
	check_hub(&j->check, j->exam->processes);
}

int exam_judge(const struct cli *cli, const struct exam *exam)
{
	struct judge j = { { .conf = cli->conf, .flags = POLICY_TRUSTED }, exam, clock_unix(), 0 };
	size_t count = exam->candidates->count;
	char verdict[64];
	int status;

	j.check.policy = cli_load_policy(cli, POLICY_TRUSTED);
	if (!j.check.policy)
		return EXIT_FAILURE;
	judge_all(&j);
	text_format(verdict, sizeof(verdict), "%s for %zu candidate%s: ",
		    j.check.report.totals[LEVEL_PROBLEM] ? "Not ready" : "Ready", count,
		    count == 1 ? "" : "s");
	status = report_conclude(&j.check.report, cli->json, verdict);
	check_free(&j.check);
	return status;
}

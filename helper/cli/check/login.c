/* check --login: what bound a real session, beside what the policy says should have. */
#include <string.h>

#include "cli/check/parts.h"
#include "cli/check/process_list.h"
#include "cli/check/session.h"
#include "cli/common/cli.h"
#include "cli/common/stored_policy.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/proc.h"
#include "lib/base/timeout.h"
#include "lib/sandbox/tag.h"
#include "lib/spec/login_from.h"
#include "lib/spec/value.h"
#include "lib/wire/client.h"

#define STATUS_TIME (5 * SECOND)

struct examination {
	struct check *check;
	const char *service;
	const struct stack *stack;
	struct spec *spec;
	enum verdict verdict;
	const struct session_result *seen;
	json_object *json;
};

static json_object *add_object(json_object *json, const char *key)
{
	json_object *object = json_object_new_object();

	json_object_object_add(json, key, object);
	return object;
}

/* By the stack's own arguments: they may name another policy, or spare the account. */
static void consult_policy(struct examination *e)
{
	const struct stack_line *ours = stack_our_line(e->stack);
	struct arguments arguments =
		ours ? stack_line_arguments(ours) : (struct arguments){ .conf = e->check->conf };
	AUTO_PROBLEMS struct problems problems = { 0 };
	struct check *check = e->check;
	struct error ignored;
	int64_t stored_at;

	if (ours ? arguments_spare(&arguments, &e->spec->account, &ignored)
		 : stacks_spare(&check->stacks, check->conf, &e->spec->account) != NULL) {
		e->verdict = VERDICT_EXEMPT;
		return;
	}
	check->policy = policy_load(arguments.conf, POLICY_TRUSTED, &problems);
	if (!check->policy) {
		add_problem(check, "%s", problems.count ? problems.lines[0] : "out of memory");
		check->policy = stored_policy_in_use(arguments.conf, &stored_at);
	}
	e->verdict =
		check->policy ? policy_resolve(check->policy, e->spec, &ignored) : VERDICT_ERROR;
}

/* A duration that was found is in seconds. */
static void report_limit(struct examination *e, json_object *limits, enum setting_id id,
			 int64_t found)
{
	const struct setting_value *asked = spec_value(e->spec, id);
	int64_t wanted = value_external(id, asked->number);
	bool higher = wanted != SETTING_OFF && (found == SETTING_OFF || found > wanted);
	struct short_text text = value_number_text(id, value_internal(id, found));
	enum level level = asked->given ? LEVEL_WARNING : LEVEL_NOTE;

	cli_add_number(limits, setting_name(id), found);
	if (!spec_number(e->spec, SET_ENFORCE) ||
	    (asked->number == SETTING_OFF &&
	     (found == SETTING_OFF || !setting_has(id, SUPERVISED))))
		return;
	/* `extend` moves the deadline. */
	if (higher && id != SET_NOT_AFTER && !spec_best_effort(e->spec, id))
		level = LEVEL_PROBLEM;
	if (found == wanted)
		add_ok(e->check, "%s = %s (%s)", setting_name(id), text.text,
		       check_source(e->spec, id));
	else
		add_finding(e->check, level, "%s = %s, though the policy has %s (%s)",
			    setting_name(id), text.text, value_number_text(id, asked->number).text,
			    check_source(e->spec, id));
}

static void report_limits(struct examination *e, const struct report *report)
{
	static const struct {
		enum setting_id id;
		int resource;
	} rlimits[] = {
		{ SET_MAX_TASKS, RLIMIT_NPROC },      { SET_MAX_OPEN_FILES, RLIMIT_NOFILE },
		{ SET_MAX_ADDRESS_SPACE, RLIMIT_AS }, { SET_MAX_FILE_SIZE, RLIMIT_FSIZE },
		{ SET_MAX_CPU_TIME, RLIMIT_CPU },     { SET_MAX_CORE_SIZE, RLIMIT_CORE },
		{ SET_MAX_STACK, RLIMIT_STACK },
	};
	json_object *limits = add_object(e->json, "limits");
	struct terms terms = report->terms;

	terms.of[SET_MAX_MEMORY] = report->budget.memory;
	terms.of[SET_MAX_PROCESSES] = report->budget.processes;
	terms.of[SET_MAX_CPU] = report->budget.cpu;
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		if (setting_has(id, RELOADABLE) && setting_is_limit(id))
			report_limit(e, limits, id, value_external(id, terms.of[id]));
	for (size_t i = 0; i < ARRAY_SIZE(rlimits); i++) {
		rlim_t hard = e->seen->probe.hard_limits[rlimits[i].resource];

		report_limit(e, limits, rlimits[i].id,
			     hard == RLIM_INFINITY ? SETTING_OFF : (int64_t)hard);
	}
}

static unsigned long count_filters(pid_t pid)
{
	struct process process = { 0 };

	(void)process_read(pid, &process);
	return process.filters;
}

static void report_walls(struct examination *e)
{
	pid_t pid = e->seen->pid;
	const struct spec *spec = e->spec;
	const struct {
		const char *key, *what;
		bool found;
		enum setting_id needed_by; /* SET_COUNT if no one setting tells */
	} walls[] = {
		{ "seccomp", "a seccomp filter", count_filters(pid) > count_filters(getpid()),
		  SET_COUNT },
		{ "no_new_privs", "no_new_privs", e->seen->probe.no_new_privs, SET_NO_NEW_PRIVS },
		{ "landlock", "Landlock rules", e->seen->probe.landlock, SET_FS_WRITABLE },
		{ "mount_namespace", "mounts of its own", proc_has_own(pid, "ns/mnt"),
		  SET_PRIVATE_TMP },
		{ "network_namespace", "a network of its own", proc_has_own(pid, "ns/net"),
		  SET_COUNT },
	};
	json_object *json = add_object(e->json, "walls");

	for (size_t i = 0; i < ARRAY_SIZE(walls); i++) {
		enum setting_id id = walls[i].needed_by;

		cli_add_bool(json, walls[i].key, walls[i].found);
		if (walls[i].found)
			add_ok(e->check, "it has %s", walls[i].what);
		else if (id != SET_COUNT && spec_number(spec, SET_ENFORCE) &&
			 (setting_is_list(id) ? spec_value(spec, id)->given
					      : spec_number(spec, id) > 0))
			add_finding(e->check,
				    spec_best_effort(spec, id) ? LEVEL_WARNING : LEVEL_PROBLEM,
				    "it lacks %s, though the policy has %s (%s)", walls[i].what,
				    setting_name(id), check_source(spec, id));
	}
}

static void report_access(struct examination *e)
{
	json_object *json = add_object(e->json, "access");

	for (size_t i = 0; i < PROBE_ACCESSES; i++) {
		int errnum = e->seen->probe.errnums[i];

		cli_add_bool(json, probe_accesses[i].key, errnum == 0);
		if (errnum)
			add_note(e->check, "it cannot %s: %s", probe_accesses[i].what,
				 strerror(errnum));
		else
			add_ok(e->check, "it can %s", probe_accesses[i].what);
	}
}

static int ask_supervisor(const struct spec *spec, struct report *report, struct error *err)
{
	int64_t deadline = clock_now() + timeout_under_load(STATUS_TIME);
	const char *folder = spec->runtime_dir ? spec->runtime_dir : DEFAULT_RUNTIME_DIR;
	AUTO_CLOSE int socket = -1;
	struct address address;

	if (address_make(&address, folder, spec->account.uid, NULL, err) < 0 ||
	    (socket = client_connect(&address, deadline, err)) < 0)
		return -1;
	return client_call(socket, WIRE_STATUS, &(struct status_request){ 0 }, report, deadline,
			   err);
}

static void report_confined(struct examination *e)
{
	static struct report report;
	const char *mode;
	struct error err;

	if (ask_supervisor(e->spec, &report, &err) < 0) {
		add_problem(e->check, "its supervisor does not answer: %s", err.text);
		return;
	}
	mode = report.has_cgroup ? "cgroup" : "supervisor";
	cli_add_text(e->json, "mode", mode);
	cli_add_bool(e->json, "enforce", report.terms.of[SET_ENFORCE]);
	if (report.terms.of[SET_ENFORCE])
		add_ok(e->check, "it is confined, in %s mode (pid %d)", mode,
		       report.supervisor_pid);
	else
		add_warning(e->check, "it is only measured: enforce = false (%s)",
			    check_source(e->spec, SET_ENFORCE));
	report_limits(e, &report);
	report_walls(e);
}

static void report_unconfined(struct examination *e)
{
	const struct stack_line *ours = stack_our_line(e->stack);

	if (e->verdict == VERDICT_EXEMPT || e->verdict == VERDICT_UNMATCHED)
		add_note(e->check, "it is not confined: %s",
			 e->verdict == VERDICT_EXEMPT ? "the account is exempt"
						      : "no rule matches");
	else if (ours)
		finding_fix(add_problem(e->check,
					"it is not confined: the stack skipped or overruled %s",
					ours->place),
			    "run `sandlock check`, which names the line that is at fault");
	else
		finding_fix(add_problem(e->check, "it is not confined, though the policy names the "
						  "account: the stack lacks the module"),
			    "add `%s` to /etc/pam.d/%s",
			    stacks_advised_line(&e->check->stacks, e->check->conf, NULL).text,
			    e->service);
}

static void examine(struct examination *e)
{
	bool opened = e->seen->outcome == TRIAL_OPEN;
	bool confined = opened && tag_get(e->seen->pid, &(struct tag){ 0 });
	const char *user = e->spec->account.name;

	cli_add_text(e->json, "user", user);
	cli_add_text(e->json, "service", e->service);
	cli_add_bool(e->json, "opened", opened);
	cli_add_bool(e->json, "confined", confined);
	if (!opened) {
		cli_add_text(e->json, "refusal", e->seen->err.text);
		add_problem(e->check, "%s is refused by %s: %s", user, e->service,
			    e->seen->err.text);
		return;
	}
	add_ok(e->check, "a session of %s opened, through %s", user, e->stack->file);
	if (confined)
		report_confined(e);
	else
		report_unconfined(e);
	report_access(e);
}

static int prepare(struct examination *e, const char *user, struct error *err)
{
	struct stacks *stacks = &e->check->stacks;

	if (geteuid() != 0)
		return fail(err, "only root can open a session; `sandlock status` shows your own");
	if (tag_get(0, &(struct tag){ 0 }))
		return fail(err, "--login cannot be used inside a sandbox");
	if (account_by_name(&e->spec->account, user, err) < 0 || stacks_read(stacks, err) < 0)
		return -1;
	if (!e->service)
		e->service = stacks_find(stacks, "sshd") ? "sshd" : "login";
	e->stack = stacks_find(stacks, e->service);
	if (!e->stack)
		return fail(err, "/etc/pam.d has no service %s; name another with --service",
			    e->service);
	e->service = e->stack->service;
	return 0;
}

/* Under login_from, the trial comes from the first address that is taken. */
static struct destination_text choose_remote(const struct spec *spec)
{
	const struct setting_value *list = spec_value(spec, SET_LOGIN_FROM);
	struct destination range;

	for (size_t i = 0; i < list->count; i++)
		if (login_from_range(list->strings[i], &range))
			return destination_address_text(&range);
	return list->given ? (struct destination_text){ "127.0.0.1" }
			   : (struct destination_text){ "localhost" };
}

int check_login(struct check *check, const char *user, const char *service, struct error *err)
{
	AUTO_TRIAL struct trial trial = { 0 };
	AUTO_SPEC struct spec spec;
	struct examination e = {
		.check = check, .service = service, .spec = &spec, .seen = &trial.result
	};
	struct destination_text remote;

	spec_init(&spec, SPEC_LOGIN);
	check->report.area = AREA_LOGIN;
	if (prepare(&e, user, err) < 0)
		return -1;
	consult_policy(&e);
	remote = choose_remote(&spec);
	trial.remote = remote.text;
	if (session_open(&trial, e.service, spec.account.name, err) < 0)
		return -1;
	e.json = check->report.login = json_object_new_object();
	if (!e.json)
		return fail_memory(err);
	examine(&e);
	return 0;
}

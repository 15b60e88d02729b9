/* What a supervisor does in either mode, driven through a fake back end. */
#include "supervisor_fixture.h"

#include <inttypes.h>

#include "lib/enter/enter.h"
#include "lib/state/overrides.h"
#include "supervisor/budget/forks.h"
#include "supervisor/budget/memory.h"
#include "supervisor/budget/meter.h"
#include "supervisor/inputs/inputs.h"
#include "supervisor/logins/logins.h"
#include "supervisor/state/sandbox.h"

#define MINUTE (60 * SECOND)

static struct {
	/* What it answers. */
	struct load load;
	int apply_error;
	/* What it was told. */
	struct budget applied;
	bool paused, killed;
	pid_t placed, refused_brk;
} fake;

static int fake_apply(struct sandbox *sandbox)
{
	fake.applied = sandbox->budget;
	errno = fake.apply_error;
	return errno ? -1 : 0;
}

static void fake_nothing(struct sandbox *sandbox)
{
	(void)sandbox;
}

static int64_t fake_gap(const struct sandbox *sandbox, int threads)
{
	(void)sandbox, (void)threads;
	return LONGEST_GAP;
}

static int64_t fake_rest(struct sandbox *sandbox)
{
	(void)sandbox;
	return NEVER;
}

static struct load fake_load(struct sandbox *sandbox)
{
	(void)sandbox;
	return fake.load;
}

/* The tests set the totals. */
static void fake_charge(struct sandbox *sandbox, struct login *login, int64_t time, int64_t bytes)
{
	(void)sandbox, (void)login, (void)time, (void)bytes;
}

static void fake_departed(struct sandbox *sandbox, const struct member *member)
{
	(void)sandbox, (void)member;
}

static bool fake_would_block(struct sandbox *sandbox, const struct member *member,
			     enum member_files files)
{
	(void)sandbox, (void)member, (void)files;
	return false;
}

static bool fake_has_room(struct sandbox *sandbox, const struct login *login, bool forked)
{
	return forked || sandbox->members.count < forks_cap(sandbox, login);
}

static int fake_place(struct sandbox *sandbox, pid_t pid)
{
	(void)sandbox;
	fake.placed = pid;
	return 0;
}

static bool fake_fits(struct sandbox *sandbox, int64_t bytes)
{
	return sandbox->memory.used + sandbox->memory.claimed + bytes <= sandbox->budget.memory;
}

static void fake_refuse_brk(struct sandbox *sandbox, pid_t tid)
{
	(void)sandbox;
	fake.refused_brk = tid;
}

static void fake_pause(struct sandbox *sandbox, bool paused)
{
	(void)sandbox;
	fake.paused = paused;
}

static void fake_kill(void)
{
	fake.killed = true;
}

static void fake_close(void)
{
	memset(&fake, 0, sizeof(fake));
}

static const struct backend fake_backend = {
	.apply = fake_apply,
	.enforce = fake_nothing,
	.gap = fake_gap,
	.rest = fake_rest,
	.load = fake_load,
	.sweep = members_collect_dead,
	.search = members_collect_dead,
	.charge = fake_charge,
	.departed = fake_departed,
	.would_block = fake_would_block,
	.has_room = fake_has_room,
	.place = fake_place,
	.settle = members_collect_dead,
	.measure = fake_nothing,
	.fits = fake_fits,
	.refuse_brk = fake_refuse_brk,
	.pause = fake_pause,
	.kill = fake_kill,
	.close = fake_close,
};

static int enter(void **state)
{
	if (supervisor_enter(state) < 0)
		return -1;
	box.backend->close();
	box.backend = &fake_backend;
	box.can_throttle = true;
	return 0;
}

static const char *restrict_memory(enum client_rank rank, int64_t bytes, bool force)
{
	return request(rank, WIRE_RESTRICT,
		       &(struct restrict_request){ .budget = { bytes, SETTING_OFF, SETTING_OFF },
						   .force = force });
}

static const char *stop(enum client_rank rank, enum stop_scope scope)
{
	return request(rank, WIRE_STOP, &(struct stop_request){ .scope = scope });
}

/* Logins and the reserve. */

TEST(max_logins_refuses_until_one_closes_and_counts_jobs_apart)
{
	const char *policy = "max_logins = 2;";
	struct login *first = log_in(policy);

	log_in(policy);
	assert_null(try_login(policy, false));
	assert_contains(refusal.text, "max_logins is 2 and 2 are open");
	assert_contains(output.log, "limit=max_logins action=refused cap=2 use=2");
	assert_non_null(try_login(policy, true));
	log_out(first);
	log_in(policy);
}

TEST(a_spare_login_ends_unless_room_is_made)
{
	const char *policy = "max_logins = 17;";
	struct login *first = log_in(policy), *spare, *other;
	uint32_t other_id;

	for (int i = 1; i < 17; i++)
		assert_int_equal(log_in(policy)->spare_until, 0);
	other = log_in(policy);
	other_id = other->id;
	spare = log_in(policy);
	assert_null(try_login(policy, false));
	assert_contains(refusal.text, "max_logins is 17");
	log_out(first);
	pass_time(6 * MINUTE);
	assert_ptr_equal(login_find(&box, 19), spare);
	assert_null(login_find(&box, other_id));
	assert_contains(output.log, "login=18 reason=max_logins");
}

TEST(a_login_to_a_full_sandbox_gets_the_reserve_and_gives_it_back)
{
	const char *policy = "max_processes = 6;";
	struct login *first = log_in(policy), *rescue;
	const struct child *jobs[6], *shell;

	assert_false(log_in(policy)->rescue);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		jobs[i] = start_member(first, false);
	assert_null(try_login(policy, true));
	assert_contains(refusal.text, "max_processes is 6 and 6 are running");
	rescue = log_in(policy);
	assert_true(rescue->rescue);
	assert_int_equal(box.forks.full_limit, SET_MAX_PROCESSES);
	assert_int_equal(forks_cap(&box, rescue), 6 + RESERVE_PROCESSES);
	shell = start_member(rescue, false);
	pass_time(SECOND);
	assert_true(rescue->rescue);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		child_kill(jobs[i]);
	pass_time(SECOND);
	assert_false(rescue->rescue);
	assert_int_equal(fake.placed, shell->pid);
}

TEST(the_reserve_is_kept_while_the_cores_are_crowded_or_zombies_fill_it)
{
	const char *policy = "max_processes = 100;";
	struct login *rescue;

	log_in(policy);
	fake.load.overloaded = true;
	rescue = log_in(policy);
	assert_int_equal(box.forks.full_limit, SET_MAX_CPU);
	pass_time(SECOND);
	assert_true(rescue->rescue);
	fake.load = (struct load){ .tasks = 90 };
	pass_time(SECOND);
	assert_true(rescue->rescue);
	fake.load.tasks = 0;
	pass_time(SECOND);
	assert_false(rescue->rescue);
}

TEST(short_memory_earns_the_reserve)
{
	const char *policy = "max_memory = \"100M\";";

	log_in(policy);
	box.memory.used = 84 * MIB;
	assert_false(log_in(policy)->rescue);
	box.memory.used++;
	assert_true(log_in(policy)->rescue);
	assert_int_equal(box.forks.full_limit, SET_MAX_MEMORY);
}

TEST(each_session_of_a_shared_connection_is_judged_by_the_latest_policy)
{
	struct login *login = log_in("max_logins = 1;");
	const struct child *first = start_member(login, false);

	assert_int_equal(capacity_admit_session(&box, login), 0);
	member_find(&box, first->pid)->taken_in = true;
	assert_int_equal(capacity_admit_session(&box, login), HELLO_FULL);
	child_kill(first);
	assert_int_equal(capacity_admit_session(&box, login), 0);
	assert_string_equal(reload("max_logins = 1; max_open_files = 100;"), "");
	assert_int_equal(capacity_admit_session(&box, login), HELLO_OLD_WALLS);
}

/* Restrictions, pauses and reloads. */

TEST(a_restriction_only_lowers_and_only_root_lifts_it)
{
	struct restrict_request reset = { .budget = BUDGET_UNLIMITED, .reset = true };

	log_in("max_memory = \"100M\";");
	box.memory.used = 40 * MIB;
	assert_contains(restrict_memory(RANK_OWNER, 200 * MIB, false), "never raises");
	assert_contains(restrict_memory(RANK_OWNER, 30 * MIB, false), "add --force");
	assert_int_equal(fake.applied.memory, 100 * MIB);
	assert_string_equal(restrict_memory(RANK_OWNER, 30 * MIB, true), "");
	assert_int_equal(fake.applied.memory, 30 * MIB);
	assert_string_equal(reload("max_memory = \"500M\";"), "");
	assert_int_equal(fake.applied.memory, 30 * MIB);
	assert_contains(request(RANK_OWNER, WIRE_RESTRICT, &reset), "only root");
	assert_string_equal(request(RANK_ROOT, WIRE_RESTRICT, &reset), "");
	assert_int_equal(fake.applied.memory, 500 * MIB);
}

TEST(max_cpu_cannot_be_restricted_where_nothing_can_throttle)
{
	struct restrict_request half = { .budget = { SETTING_OFF, SETTING_OFF, 50 } };

	log_in("max_memory = \"100M\";");
	box.can_throttle = false;
	assert_contains(request(RANK_OWNER, WIRE_RESTRICT, &half), "CAP_SYS_PTRACE");
	box.can_throttle = true;
	assert_string_equal(request(RANK_OWNER, WIRE_RESTRICT, &half), "");
	assert_int_equal(fake.applied.cpu, 50);
}

TEST(a_stored_restriction_lapses_on_time)
{
	assert_int_equal(overrides_restrict(&box.account.overrides,
					    (struct budget){ SETTING_OFF, 5, SETTING_OFF }, 600,
					    clock_unix(), 0, &refusal),
			 0);
	log_in("max_processes = 50;");
	pass_time(599 * SECOND);
	deadlines_apply(&box);
	assert_int_equal(fake.applied.processes, 5);
	pass_time(SECOND);
	deadlines_apply(&box);
	assert_int_equal(fake.applied.processes, 50);
	assert_contains(output.log, "event=lapse");
}

TEST(a_pause_keeps_logins_and_the_owner_out_until_it_is_lifted)
{
	const char *policy = "max_processes = 50;";

	log_in(policy);
	assert_contains(request(RANK_OWNER, WIRE_PAUSE, NULL), "only root");
	assert_false(fake.paused);
	assert_string_equal(request(RANK_ROOT, WIRE_PAUSE, NULL), "");
	assert_true(fake.paused);
	assert_null(try_login(policy, false));
	assert_contains(refusal.text, "paused");
	assert_contains(stop(RANK_OWNER, STOP_ALL), "paused");
	assert_string_equal(request(RANK_ROOT, WIRE_RESUME, &(struct resume_request){ 0 }), "");
	assert_false(fake.paused);
	log_in(policy);
}

TEST(a_paused_sandbox_is_woken_to_hear_that_it_is_stopped)
{
	log_in("max_processes = 50;");
	assert_string_equal(request(RANK_ROOT, WIRE_PAUSE, NULL), "");
	assert_string_equal(stop(RANK_ROOT, STOP_ALL), "");
	assert_false(fake.paused);
}

TEST(a_reload_changes_the_timeout_of_open_logins_and_a_login_does_not)
{
	struct login *first = log_in("timeout = \"1h\";");
	uint32_t id = first->id;

	log_in("timeout = \"10m\";");
	pass_time(11 * MINUTE);
	assert_int_equal(logins_count_open(&box), 1);
	assert_ptr_equal(login_find(&box, id), first);
	assert_string_equal(reload("timeout = \"5m\";"), "");
	pass_time(0);
	assert_null(login_find(&box, id));
}

TEST(limits_that_cannot_be_set_end_the_sandbox)
{
	const struct child *job = start_member(log_in("max_processes = 50;"), false);

	fake.apply_error = EINVAL;
	assert_null(try_login("max_processes = 40;", false));
	assert_int_equal(refusal.errnum, EBUSY);
	assert_contains(output.terminals, "its limits cannot be set");
	assert_false(is_alive(job));
}

/* Deadlines and ending. */

TEST(a_timeout_warns_then_asks_then_kills)
{
	struct login *login = log_in("timeout = \"1h\"; stop_grace = \"10s\";");
	const struct child *polite = start_member(login, false),
			   *stubborn = start_member(login, true);

	pass_time(55 * MINUTE - 1);
	assert_string_equal(output.terminals, "");
	pass_time(1);
	assert_string_equal(output.terminals, "this login ends in 5m (timeout)\n");
	pass_time(5 * MINUTE - 1);
	assert_true(is_alive(polite));
	pass_time(1);
	assert_false(is_alive(polite));
	pass_time(10 * SECOND - 1);
	assert_true(is_alive(stubborn));
	pass_time(SECOND);
	assert_false(is_alive(stubborn));
	pass_time(SECOND);
	assert_true(LIST_EMPTY(&box.logins));
	/* The stroke that kills everything is not for one login. */
	assert_false(fake.killed);
}

TEST(without_enforce_a_deadline_is_logged_and_ends_nothing)
{
	const struct child *job = start_member(log_in("timeout = \"1m\"; enforce = false;"), false);

	pass_time(2 * MINUTE);
	assert_contains(output.log, "limit=timeout action=would-stop");
	assert_string_equal(output.terminals, "");
	assert_true(is_alive(job));
}

TEST(work_puts_idle_timeout_off)
{
	log_in("idle_timeout = \"8m\";");
	pass_time(7 * MINUTE);
	box.cpu.total += 30 * SECOND;
	pass_time(8 * MINUTE);
	assert_false(box.ending.whole);
	pass_time(MINUTE);
	assert_contains(output.log, "reason=idle_timeout");
}

TEST(max_lifetime_waits_for_a_command)
{
	const struct child *command = start_member(log_in("max_lifetime = \"10m\";"), false);

	member_find(&box, command->pid)->leader = true;
	pass_time(11 * MINUTE);
	assert_false(box.ending.whole);
	child_kill(command);
	pass_time(SECOND);
	assert_contains(output.log, "reason=max_lifetime");
}

TEST(not_after_ends_the_sandbox_at_its_date)
{
	struct reload_request dated = { .terms = terms_of("max_processes = 50;") };

	log_in("max_processes = 50;");
	dated.terms.of[SET_NOT_AFTER] = clock_unix() + 3600;
	assert_string_equal(request(RANK_ROOT, WIRE_RELOAD, &dated), "");
	pass_time(60 * MINUTE - 1);
	assert_contains(output.terminals, "access ends in 5m (not_after)");
	assert_false(box.ending.whole);
	pass_time(1);
	assert_contains(output.log, "reason=not_after");
}

/* Reloads with a rule that starts in an hour. */
static void schedule_rule(const char *before, const char *during, bool final)
{
	static struct reload_request timed;
	static struct timeline timeline;

	timeline = (struct timeline){ .rule_count = 1, .phase_count = 2 };
	timeline.rules[0] = (struct timed_rule){ { .from = clock_unix() + 3600 }, final };
	timeline.phases[0].terms = timed.terms = terms_of(before);
	timeline.phases[1] =
		(struct phase){ .rules = 1, .final = final, .terms = terms_of(during) };
	assert_int_equal(
		timeline_pack(&timeline, timed.timed_rules, &timed.timed_rules_size, &refusal), 0);
	assert_string_equal(request(RANK_ROOT, WIRE_RELOAD, &timed), "");
}

TEST(a_timed_rule_changes_the_budget_and_ends_nothing)
{
	const struct child *job = start_member(log_in("max_processes = 50;"), false);

	schedule_rule("max_processes = 50;", "max_processes = 20;", false);
	pass_time(60 * MINUTE - 1);
	deadlines_apply(&box);
	assert_int_equal(fake.applied.processes, 50);
	pass_time(1);
	deadlines_apply(&box);
	assert_int_equal(fake.applied.processes, 20);
	assert_true(is_alive(job));
}

TEST(a_final_rule_warns_and_then_ends_earlier_work)
{
	const struct child *job = start_member(log_in("max_processes = 50;"), false);

	schedule_rule("max_processes = 50;", "max_processes = 20;", true);
	pass_time(60 * MINUTE - 1);
	assert_contains(output.terminals, "a final rule starts in 5m");
	assert_true(is_alive(job));
	pass_time(1);
	assert_contains(output.log, "reason=final");
	assert_false(is_alive(job));
}

TEST(stop_kills_everything_after_the_grace_and_lets_nobody_in)
{
	const char *policy = "stop_grace = \"3s\";";
	const struct child *job = start_member(log_in(policy), true);

	assert_string_equal(stop(RANK_OWNER, STOP_ALL), "");
	assert_null(try_login(policy, false));
	assert_int_equal(refusal.errnum, EBUSY);
	pass_time(3 * SECOND - 1);
	assert_false(fake.killed);
	pass_time(SECOND);
	assert_true(fake.killed);
	assert_false(is_alive(job));
}

TEST(a_fork_bomb_gets_no_grace)
{
	const struct child *bomb = start_member(log_in("stop_grace = \"1m\";"), true);

	assert_string_equal(stop(RANK_OWNER, STOP_ALL), "");
	forks_note_refusals(&box, 200);
	pass_time(SECOND);
	assert_true(is_alive(bomb));
	forks_note_refusals(&box, 1);
	pass_time(SECOND);
	assert_false(is_alive(bomb));
}

TEST(stop_stale_ends_only_logins_with_other_walls)
{
	const struct child *old = start_member(log_in("max_processes = 50;"), false);
	const struct child *new =
		start_member(log_in("max_processes = 50; max_open_files = 100;"), false);

	assert_string_equal(stop(RANK_ROOT, STOP_STALE), "");
	assert_false(is_alive(old));
	assert_true(is_alive(new));
}

TEST(on_logout_stop_waits_for_the_last_login)
{
	struct login *first = log_in("on_logout = \"stop\";"),
		     *last = log_in("on_logout = \"stop\";");
	const struct child *job = start_member(last, false);

	log_out(first);
	assert_true(is_alive(job));
	log_out(last);
	assert_false(is_alive(job));
}

TEST(max_total_cpu_time_ends_the_login_that_used_it)
{
	const char *policy = "max_total_cpu_time = \"10s\";";
	struct login *busy = log_in(policy), *quiet = log_in(policy);
	const struct child *job = start_member(busy, false), *other = start_member(quiet, false);

	busy->watch.cpu = 10 * SECOND;
	quiet->watch.cpu = 10 * SECOND - 1;
	pass_time(SECOND);
	assert_contains(output.log, "login=1 reason=max_total_cpu_time");
	assert_false(is_alive(job));
	assert_true(is_alive(other));
}

/* CPU time and memory. */

TEST(the_balance_earns_at_the_lower_rate_and_up_to_the_burst)
{
	const int64_t full = 10 * SECOND + 200 * MSEC;

	log_in("max_cpu = 50; cpu_burst = \"10s\";");
	cpu_settle(&box, 0);
	assert_int_equal(box.cpu.balance, full);
	pass_time(2 * SECOND);
	cpu_settle(&box, 8 * SECOND);
	assert_int_equal(box.cpu.balance, full - 7 * SECOND);
	pass_time(2 * SECOND);
	assert_string_equal(reload("max_cpu = 200; cpu_burst = \"10s\";"), "");
	cpu_settle(&box, 0);
	assert_int_equal(box.cpu.balance, full - 6 * SECOND);
	pass_time(60 * MINUTE);
	cpu_settle(&box, 0);
	assert_int_equal(box.cpu.balance, 10 * SECOND + 800 * MSEC);
}

static int ask_for_memory(struct login *login, const struct child *child, int64_t bytes)
{
	memory_request(&box, login,
		       &(struct call){ .tid = child->pid,
				       .kind = CALL_MMAP,
				       .args = { 0, (uint64_t)bytes } });
	return output.answer;
}

TEST(granted_memory_is_not_promised_twice_until_the_claim_lapses)
{
	struct login *login = log_in("max_memory = \"100M\";");
	const struct child *first = start_member(login, false),
			   *second = start_member(login, false);

	assert_int_equal(ask_for_memory(login, first, 60 * MIB), 0);
	assert_int_equal(fake.refused_brk, 0);
	assert_int_equal(ask_for_memory(login, second, 60 * MIB), ENOMEM);
	assert_int_equal(fake.refused_brk, second->pid);
	assert_contains(output.log, "limit=max_memory action=refused");
	pass_time(2 * SECOND);
	memory_sample_claimants(&box);
	assert_int_equal(ask_for_memory(login, second, 60 * MIB), 0);
}

TEST(the_largest_die_until_the_rest_fit)
{
	struct login *login = log_in("max_memory = \"100M\";");
	const int64_t sizes[] = { 30 * MIB, 70 * MIB, 50 * MIB, 40 * MIB };
	const struct child *jobs[ARRAY_SIZE(sizes)];

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		jobs[i] = start_member(login, true);
		member_find(&box, jobs[i]->pid)->memory = sizes[i];
	}
	memory_kill_until_it_fits(&box, 190 * MIB, 100 * MIB);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		assert_int_equal(is_alive(jobs[i]), sizes[i] < 50 * MIB);
	assert_contains(output.terminals, "the largest process at 70M");
}

TEST(a_file_in_memory_is_blamed_on_its_running_writer)
{
	struct login *login = log_in("max_memory = \"100M\";");
	struct member *large = member_find(&box, start_member(login, false)->pid);
	struct member *writer = member_find(&box, start_member(login, false)->pid);

	large->memory = GIB;
	writer->writes_files = true;
	writer->ran = 0;
	assert_null(memory_victim(&box, BLAME_WRITER));
	writer->ran = MSEC;
	assert_ptr_equal(memory_victim(&box, BLAME_WRITER), writer);
	assert_ptr_equal(memory_victim(&box, BLAME_LARGEST), large);
}

TEST(without_enforce_the_victim_is_only_named)
{
	const struct child *job =
		start_member(log_in("max_memory = \"100M\"; enforce = false;"), false);

	memory_kill_until_it_fits(&box, 190 * MIB, 100 * MIB);
	assert_contains(output.log, "limit=max_memory action=would-kill");
	assert_true(is_alive(job));
}

TEST(the_report_lists_the_largest_first_and_marks_the_stale)
{
	const struct child *old = start_member(log_in("max_processes = 50;"), false);
	const struct child *large =
		start_member(log_in("max_processes = 40; max_open_files = 100;"), false);
	static struct report report;

	child_grow(large, 32);
	pass_time(SECOND);
	assert_string_equal(request(RANK_ROOT, WIRE_PAUSE, NULL), "");
	report_fill(&box, &report, true);
	assert_int_equal(report.state, STATE_PAUSED);
	assert_int_equal(report.logins, 2);
	assert_int_equal(report.budget.processes, 40);
	assert_int_equal(report.stale_processes, 1);
	assert_int_equal(report.listed_count, 2);
	assert_int_equal(report.listed[0].pid, large->pid);
	assert_int_equal(report.listed[1].pid, old->pid);
	assert_true(report.listed[1].stale);
	assert_false(report.has_cgroup);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		supervisor_test(max_logins_refuses_until_one_closes_and_counts_jobs_apart),
		supervisor_test(a_spare_login_ends_unless_room_is_made),
		supervisor_test(a_login_to_a_full_sandbox_gets_the_reserve_and_gives_it_back),
		supervisor_test(the_reserve_is_kept_while_the_cores_are_crowded_or_zombies_fill_it),
		supervisor_test(short_memory_earns_the_reserve),
		supervisor_test(a_restriction_only_lowers_and_only_root_lifts_it),
		supervisor_test(max_cpu_cannot_be_restricted_where_nothing_can_throttle),
		supervisor_test(a_stored_restriction_lapses_on_time),
		supervisor_test(a_pause_keeps_logins_and_the_owner_out_until_it_is_lifted),
		supervisor_test(a_paused_sandbox_is_woken_to_hear_that_it_is_stopped),
		supervisor_test(a_reload_changes_the_timeout_of_open_logins_and_a_login_does_not),
		supervisor_test(limits_that_cannot_be_set_end_the_sandbox),
		supervisor_test(a_timeout_warns_then_asks_then_kills),
		supervisor_test(without_enforce_a_deadline_is_logged_and_ends_nothing),
		supervisor_test(work_puts_idle_timeout_off),
		supervisor_test(max_lifetime_waits_for_a_command),
		supervisor_test(not_after_ends_the_sandbox_at_its_date),
		supervisor_test(stop_kills_everything_after_the_grace_and_lets_nobody_in),
		supervisor_test(a_fork_bomb_gets_no_grace),
		supervisor_test(stop_stale_ends_only_logins_with_other_walls),
		supervisor_test(on_logout_stop_waits_for_the_last_login),
		supervisor_test(max_total_cpu_time_ends_the_login_that_used_it),
		supervisor_test(the_balance_earns_at_the_lower_rate_and_up_to_the_burst),
		supervisor_test(granted_memory_is_not_promised_twice_until_the_claim_lapses),
		supervisor_test(the_largest_die_until_the_rest_fit),
		supervisor_test(a_file_in_memory_is_blamed_on_its_running_writer),
		supervisor_test(without_enforce_the_victim_is_only_named),
		supervisor_test(the_report_lists_the_largest_first_and_marks_the_stale),
		supervisor_test(each_session_of_a_shared_connection_is_judged_by_the_latest_policy),
		supervisor_test(a_timed_rule_changes_the_budget_and_ends_nothing),
		supervisor_test(a_final_rule_warns_and_then_ends_earlier_work),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

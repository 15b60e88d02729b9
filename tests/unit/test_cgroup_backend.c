/*
 * The real back end for cgroups, without a cgroup. It reads ordinary files, which each test fills
 * as the kernel would. What it writes goes to sockets, which keep one write apart from the next.
 */
#include "supervisor_fixture.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "lib/base/text.h"
#include "supervisor/budget/decide_limits.h"
#include "supervisor/budget/meter.h"
#include "supervisor/state/sandbox.h"

#define WORK "slice/work/"
#define POOL "pool/"

static int readers[CGROUP_FILE_COUNT], memory_events;
static char last_written[CGROUP_FILE_COUNT][64], listed[1024];

static PRINTF_LIKE(2, 3) void put(const char *path, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	(void)vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fixture_write(path, text);
}

/* The writes since the last look, each ended by a semicolon. */
static const char *writes_to(enum cgroup_file file)
{
	static char all[1024];
	char *last = last_written[file];
	ssize_t size;

	all[0] = '\0';
	while ((size = read(readers[file], last, sizeof(last_written[0]) - 1)) > 0) {
		last[size] = '\0';
		text_format(all + strlen(all), sizeof(all) - strlen(all), "%s;", last);
	}
	return all;
}

static const char *text_in(enum cgroup_file file)
{
	writes_to(file);
	return last_written[file];
}

static int64_t number_in(enum cgroup_file file)
{
	return strtoll(text_in(file), NULL, 10);
}

static int enter(void **state)
{
	static const char *const folders[] = { "slice", WORK, WORK "main", WORK "reserve", POOL };
	static const char *const events[] = { WORK "pids.events", WORK "main/pids.events",
					      WORK "reserve/pids.events", WORK "memory.events" };
	struct cgroup_files files = { .pool = "class" };

	if (supervisor_enter(state) < 0)
		return -1;
	memset(last_written, 0, sizeof(last_written));
	listed[0] = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		assert_int_equal(mkdir(folders[i], 0700), 0);
	/* An ordinary file cannot be polled, so these are pipes for as long as it takes to open
	 * them. */
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		assert_int_equal(mkfifo(events[i], 0600), 0);
		memory_events = open(events[i], O_RDWR);
	}
	for (enum cgroup_file file = CGROUP_WORK + 1; file < CGROUP_POOL; file++) {
		int ends[2];

		assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends), 0);
		files.fds[file] = ends[0];
		readers[file] = ends[1];
	}
	files.fds[CGROUP_WORK] = open(WORK, O_RDONLY);
	files.fds[CGROUP_POOL] = open(POOL, O_RDONLY);
	files.fds[CGROUP_PARENT] = -1;
	assert_int_equal(cgroup_begin(&box, &files), 0);
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		fixture_write(events[i], "");
	return 0;
}

/* A process that appears in the cgroup, as the child of a fork would. */
static const struct child *start_listed(const struct login *login)
{
	const struct child *child = start_child(login, true);

	text_format(listed + strlen(listed), sizeof(listed) - strlen(listed), "%d\n", child->pid);
	fixture_write(WORK "main/cgroup.procs", listed);
	return child;
}

/* What the kernel charges to the cgroup, whatever the processes really use. */
static void charge_pages(int64_t bytes)
{
	put(WORK "memory.stat", "active_anon %" PRId64 "\n", bytes);
}

static void poll_after(int64_t time)
{
	pass_time(time);
	meter_poll(&box);
}

/* What it writes. */

TEST(the_budget_becomes_the_cgroups_limits)
{
	log_in("max_memory = \"100M\"; max_processes = 10; max_tasks = 200; max_cpu = 50;");
	assert_int_equal(number_in(CGROUP_MAIN_MEMORY_HIGH), 113 * MIB);
	assert_int_equal(number_in(CGROUP_RESERVE_MEMORY_HIGH), 113 * MIB);
	assert_int_equal(number_in(CGROUP_MAIN_MEMORY_MAX), 142 * MIB);
	assert_int_equal(number_in(CGROUP_MEMORY_MAX), 142 * MIB + RESERVE_MEMORY);
	assert_int_equal(number_in(CGROUP_SWAP_MAX), 100 * MIB);
	assert_int_equal(number_in(CGROUP_MAIN_PIDS_MAX), 10);
	assert_int_equal(number_in(CGROUP_PIDS_MAX), 200);
	assert_string_equal(text_in(CGROUP_CPU_MAX), "50000 100000");
	assert_string_equal(writes_to(CGROUP_CPU_BURST), "0;50000;");
	poll_after(SECOND);
	assert_string_equal(writes_to(CGROUP_MAIN_MEMORY_MAX), "");
	assert_string_equal(writes_to(CGROUP_CPU_MAX), "");
}

TEST(a_private_tmp_and_swap_have_caps_of_their_own)
{
	log_in("max_memory = \"100M\"; private_tmp = \"50M\"; max_swap = \"10M\";");
	assert_int_equal(number_in(CGROUP_MAIN_MEMORY_MAX), 192 * MIB);
	assert_int_equal(number_in(CGROUP_SWAP_MAX), 10 * MIB);
}

TEST(without_enforce_the_kernel_limits_nothing)
{
	log_in("max_memory = \"100M\"; max_processes = 10; max_cpu = 50; enforce = false;");
	assert_string_equal(text_in(CGROUP_MAIN_MEMORY_MAX), "max");
	assert_string_equal(text_in(CGROUP_MAIN_MEMORY_HIGH), "max");
	assert_string_equal(text_in(CGROUP_CPU_MAX), "max");
	assert_int_equal(number_in(CGROUP_MAIN_PIDS_MAX), 4 * MIB);
}

TEST(a_limit_that_the_kernel_will_not_take_stops_the_sandbox)
{
	log_in("max_processes = 10;");
	fd_close(&readers[CGROUP_MAIN_PIDS_MAX]);
	assert_string_equal(reload("max_processes = 10;"), "");
	assert_false(box.ending.whole);
	assert_string_equal(reload("max_processes = 5;"), "");
	assert_true(box.ending.whole);
	assert_contains(output.log, "reason=cgroup");
}

TEST(pause_freezes_and_stop_thaws_and_then_kills)
{
	start_listed(log_in("stop_grace = \"3s\";"));
	assert_string_equal(request(RANK_ROOT, WIRE_PAUSE, NULL), "");
	assert_string_equal(writes_to(CGROUP_FREEZE), "1;");
	assert_string_equal(
		request(RANK_ROOT, WIRE_STOP, &(struct stop_request){ .scope = STOP_ALL }), "");
	assert_string_equal(writes_to(CGROUP_FREEZE), "0;");
	pass_time(3 * SECOND - 1);
	assert_string_equal(writes_to(CGROUP_KILL), "");
	pass_time(1);
	assert_string_equal(text_in(CGROUP_KILL), "1");
}

TEST(cores_are_listed_and_an_empty_list_frees_them)
{
	cpu_set_t cores;

	CPU_ZERO(&cores);
	CPU_SET(1, &cores);
	CPU_SET(12, &cores);
	assert_int_equal(box.backend->pin(&cores), 0);
	assert_int_equal(box.backend->pin(NULL), 0);
	assert_string_equal(writes_to(CGROUP_CPUS), "1,12\n;\n;");
}

/* Processes. */

TEST(an_event_of_the_kernel_wakes_the_meter_and_tags_say_who_is_a_member)
{
	struct login *login = log_in("max_processes = 10;");
	const struct child *job, *untagged;

	pass_time(MSEC);
	job = start_listed(login);
	untagged = start_listed(NULL);
	pass_time(10 * SECOND);
	assert_int_equal(box.members.count, 0);
	assert_int_equal(write(memory_events, "!", 1), 1);
	pass_time(0);
	assert_non_null(member_find(&box, job->pid));
	assert_null(member_find(&box, untagged->pid));
}

TEST(a_hosts_child_needs_room_under_the_cap)
{
	struct login *login = log_in("max_processes = 2;");

	start_listed(login);
	assert_true(box.backend->has_room(&box, login, false));
	start_listed(login);
	assert_false(box.backend->has_room(&box, login, false));
	assert_true(box.backend->has_room(&box, login, true));
	start_member(login, false);
	assert_false(box.backend->has_room(&box, login, true));
}

TEST(a_thread_gets_room_that_ends_with_its_process)
{
	struct login *login = log_in("max_processes = 10;");
	const struct child *job = start_listed(login);

	box.backend->request_clone(&box, login,
				   &(struct call){ .tid = job->pid, .kind = CALL_FORK });
	assert_int_equal(output.answer, 0);
	assert_int_equal(number_in(CGROUP_MAIN_PIDS_MAX), 11);
	child_start_thread(job);
	poll_after(SECOND);
	assert_int_equal(number_in(CGROUP_MAIN_PIDS_MAX), 11);
	child_kill(job);
	pass_time(0);
	assert_int_equal(number_in(CGROUP_MAIN_PIDS_MAX), 10);
}

TEST(the_room_of_a_thread_that_never_started_is_taken_back)
{
	struct login *login = log_in("max_processes = 10;");
	const struct child *job = start_listed(login);

	box.backend->request_clone(&box, login,
				   &(struct call){ .tid = job->pid, .kind = CALL_FORK });
	pass_time(SECOND);
	assert_string_equal(writes_to(CGROUP_MAIN_PIDS_MAX), "10;11;10;");
}

TEST(a_rescue_lives_in_the_reserve_until_there_is_room)
{
	const char *policy = "max_processes = 6;";
	struct login *first = log_in(policy), *rescue;
	const struct child *jobs[6], *shell;

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		jobs[i] = start_listed(first);
	rescue = log_in(policy);
	shell = start_member(rescue, false);
	assert_int_equal(box.backend->place(&box, shell->pid), 0);
	poll_after(SECOND);
	assert_int_equal(number_in(CGROUP_RESERVE_PROCS), shell->pid);
	assert_int_equal(number_in(CGROUP_PIDS_MAX), 6 + RESERVE_PROCESSES);
	assert_int_equal(number_in(CGROUP_MAIN_PIDS_MAX), 5);
	assert_string_equal(writes_to(CGROUP_MAIN_PROCS), "");
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		child_kill(jobs[i]);
	pass_time(SECOND);
	assert_int_equal(number_in(CGROUP_MAIN_PROCS), shell->pid);
	assert_int_equal(number_in(CGROUP_MAIN_PIDS_MAX), 6);
}

TEST(a_process_past_the_cap_is_killed_but_a_lowered_cap_kills_none)
{
	struct login *login = log_in("max_processes = 3;");
	const struct child *jobs[4];

	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		jobs[i] = start_listed(login);
	poll_after(0);
	assert_false(is_alive(jobs[3]));
	assert_contains(output.log, "limit=max_processes action=killed");
	assert_string_equal(reload("max_processes = 1;"), "");
	poll_after(SECOND);
	assert_int_equal(number_in(CGROUP_MAIN_PIDS_MAX), 1);
	for (size_t i = 0; i < 3; i++)
		assert_true(is_alive(jobs[i]));
}

TEST(a_login_that_outruns_its_end_is_stopped_from_forking)
{
	struct login *login = log_in("max_processes = 10; stop_grace = 0;");
	const struct child *late = start_listed(login);

	login->ending = true;
	login->kill_at = clock_now() - SECOND;
	writes_to(CGROUP_MAIN_PIDS_MAX);
	box.backend->settle(&box);
	assert_string_equal(writes_to(CGROUP_MAIN_PIDS_MAX), "0;10;");
	assert_false(is_alive(late));
}

TEST(a_refused_fork_is_told_once)
{
	start_listed(log_in("max_processes = 10;"));
	poll_after(0);
	assert_lacks(output.log, "event=limit");
	put(WORK "main/pids.events", "max 3\n");
	poll_after(0);
	assert_contains(output.log, "limit=max_processes action=refused cap=10 use=10");
	forget_output();
	poll_after(60 * SECOND);
	assert_lacks(output.log, "event=limit");
}

TEST(a_fork_that_the_pool_refused_is_not_blamed_on_the_user)
{
	start_listed(log_in("max_processes = 10;"));
	put(POOL "pids.max", "500\n");
	put(POOL "pids.current", "500\n");
	put(WORK "main/pids.events", "max 1\n");
	poll_after(0);
	assert_contains(output.terminals, "the pool class has all of its 500 processes");
	assert_lacks(output.log, "limit=max_processes");
}

TEST(a_fork_that_a_slice_refused_is_not_blamed_on_the_user)
{
	start_listed(log_in("max_processes = 100;"));
	put("slice/pids.max", "20\n");
	put("slice/pids.current", "19\n");
	poll_after(0);
	assert_lacks(output.log, "event=limit");
	put(WORK "main/pids.events", "max 1\n");
	poll_after(0);
	assert_contains(output.log, "limit=slice_tasks action=refused cap=20");
	assert_lacks(output.log, "limit=max_processes");
}

/* Memory. */

TEST(the_use_is_what_the_kernel_cannot_take_back)
{
	log_in("max_memory = \"100M\";");
	put(WORK "memory.stat",
	    "anon 99999999\nshmem 700\nactive_anon 1000\ninactive_anon 2000\nunevictable 4000\n"
	    "active_file 50000000\nkernel 90000\nslab_reclaimable 80000\nsock 20000\nswapcached "
	    "8\n");
	put(WORK "memory.swap.current", "48\n");
	poll_after(0);
	assert_int_equal(box.memory.used, 7000 + 10000 + 20000 + 40);
	assert_int_equal(box.memory.in_files, 740);
	assert_true(box.backend->fits(&box, 100 * MIB - box.memory.used));
	assert_false(box.backend->fits(&box, 100 * MIB - box.memory.used + 1));
}

TEST(the_kernels_peak_counts_without_the_page_cache)
{
	log_in("max_memory = \"100M\";");
	put(WORK "memory.stat", "inactive_file 3000\n");
	put(WORK "memory.peak", "10000\n");
	poll_after(0);
	assert_int_equal(box.memory.peak, 7000);
}

TEST(over_the_cap_the_largest_dies_and_the_shell_lives)
{
	struct login *login = log_in("max_memory = \"64M\";");
	const struct child *shell = start_listed(login), *hog = start_listed(login);

	child_grow(hog, 72);
	charge_pages(64 * MIB);
	poll_after(SECOND);
	assert_true(is_alive(hog));
	charge_pages(80 * MIB);
	poll_after(0);
	assert_false(is_alive(hog));
	assert_true(is_alive(shell));
	assert_contains(output.terminals, "max_memory is 64M and 80M is in use");
}

TEST(memory_that_no_process_shows_gets_time_to_come_back)
{
	const struct child *job = start_listed(log_in("max_memory = \"500M\";"));

	charge_pages(501 * MIB);
	poll_after(0);
	pass_time(499 * MSEC);
	assert_true(is_alive(job));
	pass_time(5 * SECOND);
	assert_false(is_alive(job));
}

TEST(a_lowered_memory_max_falls_only_after_the_victim_has_gone)
{
	const struct child *hog = start_listed(log_in("max_memory = \"500M\";"));

	child_grow(hog, 72);
	charge_pages(80 * MIB);
	assert_string_equal(reload("max_memory = \"40M\";"), "");
	assert_int_equal(number_in(CGROUP_MAIN_MEMORY_HIGH), 50 * MIB);
	assert_int_equal(number_in(CGROUP_MAIN_MEMORY_MAX), 582 * MIB);
	assert_false(is_alive(hog));
	charge_pages(MIB);
	pass_time(SECOND);
	assert_int_equal(number_in(CGROUP_MAIN_MEMORY_MAX), 76 * MIB);
}

/* The kernel kills a member. Returns the log. */
static const char *kill_as_the_kernel(const char *events)
{
	const struct child *victim = start_listed(LIST_FIRST(&box.logins));
	char pid[32];

	poll_after(0);
	child_kill(victim);
	fixture_write(WORK "memory.events", events);
	forget_output();
	poll_after(0);
	text_format(pid, sizeof(pid), " pid=%d ", victim->pid);
	assert_contains(output.log, pid);
	pass_time(60 * SECOND);
	return output.log;
}

TEST(a_kill_by_the_kernel_is_put_down_to_the_limit_that_ran_out)
{
	log_in("max_memory = \"100M\";");
	put(WORK "main/memory.max", "150000000\n");
	assert_contains(kill_as_the_kernel("oom 1\noom_kill 1\n"),
			"limit=max_memory action=killed cap=104857600 use=150000000");
	put(POOL "memory.max", "7000\n");
	put(POOL "memory.events.local", "oom 1\n");
	assert_contains(kill_as_the_kernel("oom 1\noom_kill 2\n"),
			"limit=pool_memory action=killed cap=7000");
	/* A pool is itself one of the cgroups above, and its shortage must not count again. */
	put("slice/memory.max", "9000\n");
	put("slice/memory.events.local", "oom 1\n");
	assert_contains(kill_as_the_kernel("oom 1\noom_kill 3\n"),
			"limit=host_memory action=killed");
	put("slice/memory.events.local", "oom 2\n");
	assert_contains(kill_as_the_kernel("oom 1\noom_kill 4\n"),
			"limit=slice_memory action=killed cap=9000");
}

static rlim_t data_limit(const struct child *child)
{
	struct rlimit limit;

	assert_int_equal(prlimit(child->pid, RLIMIT_DATA, NULL, &limit), 0);
	return limit.rlim_cur;
}

TEST(brk_fails_only_for_a_moment_after_a_refusal)
{
	const struct child *job = start_listed(log_in("max_memory = \"100M\";"));
	rlim_t before = data_limit(job);

	box.backend->refuse_brk(&box, job->pid);
	assert_int_equal(data_limit(job), 0);
	pass_time(MSEC);
	assert_int_equal(data_limit(job), before);
}

/* CPU time. */

TEST(cpu_time_is_the_kernels_figure_and_throttling_is_logged)
{
	struct login *login = log_in("max_cpu = 50;");

	put(WORK "cpu.stat", "usage_usec 2000000\nnr_throttled 0\n");
	poll_after(10 * SECOND);
	assert_int_equal(box.cpu.total, 2 * SECOND);
	assert_int_equal(login->watch.cpu, 2 * SECOND);
	assert_lacks(output.log, "throttled");
	put(WORK "cpu.stat", "usage_usec 9000000\nnr_throttled 4\n");
	meter_poll(&box);
	assert_contains(output.log, "limit=max_cpu action=throttled cap=50");
	/* Without a burst nothing is paid back. */
	assert_int_equal(box.cpu.balance, 0);
}

TEST(a_burst_lifts_the_quota_and_a_debt_halves_it)
{
	log_in("max_cpu = 50; cpu_burst = \"10s\";");
	assert_string_equal(text_in(CGROUP_CPU_MAX), "max");
	put(WORK "cpu.stat", "usage_usec 10200000\n");
	meter_poll(&box);
	assert_string_equal(text_in(CGROUP_CPU_MAX), "50000 100000");
	put(WORK "cpu.stat", "usage_usec 12000000\n");
	meter_poll(&box);
	assert_string_equal(text_in(CGROUP_CPU_MAX), "25000 100000");
	poll_after(60 * SECOND);
	assert_string_equal(text_in(CGROUP_CPU_MAX), "max");
}

TEST(the_rest_yields_half_of_the_quota_to_a_waiting_rescue)
{
	struct login *rescue = log_in("max_cpu = 50;");
	struct member *shell = member_find(&box, start_member(rescue, false)->pid);

	rescue->rescue = true;
	put(WORK "cpu.stat", "nr_throttled 1\n");
	box.backend->enforce(&box);
	assert_string_equal(text_in(CGROUP_MAIN_CPU_MAX), "max");
	shell->stat.state = 'R';
	put(WORK "cpu.stat", "nr_throttled 2\n");
	box.backend->enforce(&box);
	assert_string_equal(text_in(CGROUP_MAIN_CPU_MAX), "25000");
	poll_after(SECOND);
	assert_string_equal(text_in(CGROUP_MAIN_CPU_MAX), "max");
}

TEST(after_refused_forks_the_mappings_of_busy_members_are_left_unread)
{
	const struct child *job = start_listed(log_in("max_processes = 10;"));
	struct member *member;

	poll_after(SECOND);
	member = member_find(&box, job->pid);
	assert_false(box.backend->load(&box).overloaded);
	put(WORK "pids.events", "max 1\n");
	poll_after(SECOND);
	assert_true(box.backend->load(&box).overloaded);
	assert_false(box.backend->would_block(&box, member, FILES_MAPPINGS));
	member->busy = true;
	assert_true(box.backend->would_block(&box, member, FILES_MAPPINGS));
	poll_after(SECOND);
	assert_false(box.backend->load(&box).overloaded);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		supervisor_test(the_budget_becomes_the_cgroups_limits),
		supervisor_test(a_private_tmp_and_swap_have_caps_of_their_own),
		supervisor_test(without_enforce_the_kernel_limits_nothing),
		supervisor_test(a_limit_that_the_kernel_will_not_take_stops_the_sandbox),
		supervisor_test(pause_freezes_and_stop_thaws_and_then_kills),
		supervisor_test(cores_are_listed_and_an_empty_list_frees_them),
		supervisor_test(
			an_event_of_the_kernel_wakes_the_meter_and_tags_say_who_is_a_member),
		supervisor_test(a_hosts_child_needs_room_under_the_cap),
		supervisor_test(a_thread_gets_room_that_ends_with_its_process),
		supervisor_test(the_room_of_a_thread_that_never_started_is_taken_back),
		supervisor_test(a_rescue_lives_in_the_reserve_until_there_is_room),
		supervisor_test(a_process_past_the_cap_is_killed_but_a_lowered_cap_kills_none),
		supervisor_test(a_login_that_outruns_its_end_is_stopped_from_forking),
		supervisor_test(a_refused_fork_is_told_once),
		supervisor_test(a_fork_that_the_pool_refused_is_not_blamed_on_the_user),
		supervisor_test(a_fork_that_a_slice_refused_is_not_blamed_on_the_user),
		supervisor_test(the_use_is_what_the_kernel_cannot_take_back),
		supervisor_test(the_kernels_peak_counts_without_the_page_cache),
		supervisor_test(over_the_cap_the_largest_dies_and_the_shell_lives),
		supervisor_test(memory_that_no_process_shows_gets_time_to_come_back),
		supervisor_test(a_lowered_memory_max_falls_only_after_the_victim_has_gone),
		supervisor_test(a_kill_by_the_kernel_is_put_down_to_the_limit_that_ran_out),
		supervisor_test(brk_fails_only_for_a_moment_after_a_refusal),
		supervisor_test(cpu_time_is_the_kernels_figure_and_throttling_is_logged),
		supervisor_test(a_burst_lifts_the_quota_and_a_debt_halves_it),
		supervisor_test(the_rest_yields_half_of_the_quota_to_a_waiting_rescue),
		supervisor_test(after_refused_forks_the_mappings_of_busy_members_are_left_unread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

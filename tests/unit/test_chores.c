/* Starting a child and replacing a file, as lib/base does them for everyone. */
#include "policy_fixture.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/draft.h"
#include "lib/base/fd.h"
#include "lib/base/message.h"

#define assert_fails(call, errnum) assert_int_equal((call) < 0 ? errno : 0, errnum)
#define SHELL(script) .path = "/bin/sh", .argv = ((const char *const[]){ "sh", "-c", script, NULL })

static void assert_holds(const char *path, const char *text)
{
	char held[64];

	assert_true(fd_read_file(AT_FDCWD, path, held, sizeof(held)) >= 0);
	assert_string_equal(held, text);
}

static void a_program_gets_the_listed_descriptors_and_no_environment(void **state)
{
	AUTO_CLOSE int out = open("out", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	const struct child_program program = { SHELL("cat; echo \"[$SECRET]\" >&9; exit 3"),
					       CHILD_FDS({ out, 9 },
							 { CHILD_NULL, STDIN_FILENO }) };

	(void)state;
	assert_int_equal(setenv("SECRET", "1", 1), 0);
	assert_int_equal(child_wait(child_spawn(&program)), W_EXITCODE(3, 0));
	assert_holds("out", "[]\n");
}

static void a_program_that_cannot_be_executed_fails_the_start(void **state)
{
	struct child_program program = { SHELL("") };

	(void)state;
	program.path = "missing";
	assert_fails(child_wait(child_spawn(&program)), ENOENT);
	fixture_write("missing", "");
	assert_fails(child_wait(child_spawn(&program)), EACCES);
}

static void a_forked_child_shares_a_socket_until_it_executes(void **state)
{
	struct message message = { 0 };
	AUTO_CLOSE int socket = -1;
	pid_t pid = child_fork(&socket);
	int status;

	(void)state;
	if (pid == 0) {
		if (setsid() >= 0 && message_send_data(socket, 7, NULL, 0, NEVER) == 0)
			execl("/bin/sleep", "sleep", "600", (char *)NULL);
		_exit(EXIT_FAILURE);
	}
	assert_int_equal(message_receive(socket, &message, NEVER), 0);
	assert_int_equal(message.type, 7);
	assert_fails(message_receive(socket, &message, NEVER), ECONNRESET);
	assert_false(child_reap(pid, 0, &status));
	assert_int_equal(status, SIGKILL);
}

static void a_child_that_ends_in_time_is_not_killed(void **state)
{
	pid_t pid = child_spawn(&(struct child_program){ SHELL("exit 3"), .own_session = true });
	int status;

	(void)state;
	assert_true(pid > 0);
	assert_true(child_reap(pid, NEVER, &status));
	assert_int_equal(status, W_EXITCODE(3, 0));
}

static void a_draft_replaces_the_file_only_when_committed(void **state)
{
	struct draft draft = { 0 };

	(void)state;
	fixture_write("file", "old");
	for (int commit = 0; commit <= 1; commit++) {
		assert_true(draft_open(&draft, AT_FDCWD, "draft", 0600) >= 0);
		assert_int_equal(fd_write_all(draft.fd, "new", 3), 0);
		if (commit)
			assert_int_equal(draft_commit(&draft, "file", DRAFT_SYNCED), 0);
		draft_discard(&draft);
		assert_holds("file", commit ? "new" : "old");
		assert_fails(access("draft", F_OK), ENOENT);
	}
}

static void a_draft_follows_no_link(void **state)
{
	(void)state;
	fixture_write("other", "kept");
	assert_int_equal(symlink("other", "file"), 0);
	assert_int_equal(symlink("other", "file.new"), 0);
	assert_int_equal(draft_replace(AT_FDCWD, "file", "new", 3, DRAFT_CACHED), 0);
	assert_holds("file", "new");
	assert_holds("other", "kept");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		policy_test(a_program_gets_the_listed_descriptors_and_no_environment),
		policy_test(a_program_that_cannot_be_executed_fails_the_start),
		policy_test(a_forked_child_shares_a_socket_until_it_executes),
		policy_test(a_child_that_ends_in_time_is_not_killed),
		policy_test(a_draft_replaces_the_file_only_when_committed),
		policy_test(a_draft_follows_no_link),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The supervisor's own filter, on the real kernel. */
#include "policy_fixture.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/base/syscalls.h"
#include "supervisor/harden.h"

/* The errno of a call that is made behind the filter, or 0. */
static int errno_of(long call, long first)
{
	pid_t pid = fork();
	struct error err;
	int status;

	if (pid == 0) {
		status = harden_filter(&err) < 0		    ? EDOM
			 : syscall(call, first, SOCK_DGRAM, 0L) < 0 ? errno
								    : 0;
		syscall(SYS_exit_group, status);
	}
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFEXITED(status));
	return WEXITSTATUS(status);
}

static void test_only_listed_calls_pass(void **state)
{
	(void)state;
	assert_int_equal(errno_of(SYS_getpid, 0), 0);
	assert_int_equal(errno_of(SYS_close, -1), EBADF);
	assert_int_equal(errno_of(SYS_getppid, 0), ENOSYS);
	assert_int_equal(errno_of(SYS_execve, 0), ENOSYS);
}

static void test_only_local_sockets_can_be_made(void **state)
{
	(void)state;
	assert_int_equal(errno_of(SYS_socket, AF_UNIX), 0);
	assert_int_equal(errno_of(SYS_socket, AF_INET), ENOSYS);
	assert_int_equal(errno_of(SYS_socket, AF_NETLINK), ENOSYS);
	/* The first argument of another call is not taken for a family. */
	assert_int_equal(errno_of(SYS_dup, AF_UNIX), ENOSYS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_listed_calls_pass),
		cmocka_unit_test(test_only_local_sockets_can_be_made),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

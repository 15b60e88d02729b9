/* The command's part in the compiled policy. */
#include "cli/common/stored_policy.h"

#include <signal.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/own_limits.h"
#include "lib/pam/stack.h"
#include "lib/parser/compile.h"
#include "lib/policy/compiled.h"
#include "lib/protocol/wire.h"

/* The module keeps the real deadline, and kills us at it. */
#define ANSWER_TIME (120 * SECOND)

/* Under su and sudo, much of this process is as the calling user left it. */
static int take_control(struct error *err)
{
	umask(022);
	if (geteuid() == 0 && (setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0))
		return fail_errno(err, "the policy's compiler cannot become root");
	if (fd_close_others((int[]){ WIRE_HELPER_FD }, 1) < 0 ||
	    signal(SIGXFSZ, SIG_IGN) == SIG_ERR)
		return fail_errno(err, "the policy's compiler cannot set itself up");
	own_limits_lift();
	return 0;
}

int stored_policy_main(int argc, char **argv)
{
	int64_t deadline = clock_now() + ANSWER_TIME;
	struct compilation result = { 0 };
	struct error err;
	bool sent;

	if (argc < 2)
		return EXIT_FAILURE;
	if (take_control(&err) < 0 || compile_policy(&result, argv[1], argv[2], &err) < 0) {
		if (wire_send_error(WIRE_HELPER_FD, &err, deadline) < 0)
			log_system(LOG_ERR, "%s", err.text);
		return EXIT_FAILURE;
	}
	/* The answer first: a disk that is full or slow costs later logins time, and refuses none.
	 */
	sent = message_send_data(WIRE_HELPER_FD, WIRE_OK, NULL, 0, deadline) == 0 &&
	       message_send_blob(WIRE_HELPER_FD, WIRE_OK, result.data, result.size, deadline) == 0;
	if (result.valid && geteuid() == 0 && compile_store(&result, argv[1], &err) < 0)
		log_system(LOG_WARNING, "the policy was not stored for on_error=last_good: %s",
			   err.text);
	free(result.data);
	return sent ? EXIT_SUCCESS : EXIT_FAILURE;
}

void stored_policy_refresh(const char *conf)
{
	struct compilation result = { 0 };
	struct error err;

	if (geteuid() == 0 && conf[0] == '/' &&
	    (compile_policy(&result, conf, NULL, &err) < 0 ||
	     (result.valid && compile_store(&result, conf, &err) < 0)))
		log_stderr("warning: the policy was not stored for on_error=last_good: %s",
			   err.text);
	free(result.data);
}

static bool some_stack_falls_back(const char *conf)
{
	AUTO_STACKS struct stacks stacks = { 0 };
	struct error ignored;

	if (stacks_read(&stacks, &ignored) < 0)
		return false;
	for (size_t i = 0; i < stacks.count; i++) {
		const struct stack_line *line = stack_our_line(&stacks.items[i]);

		if (line && stack_line_reads(line, conf) && stack_line_arguments(line).last_good)
			return true;
	}
	return false;
}

struct policy *stored_policy_in_use(const char *conf, int64_t *stored_at)
{
	AUTO_SOURCES struct sources sources = { 0 };
	struct problems problems = { 0 };
	struct policy *policy = policy_load_sources(conf, &sources, &problems);
	struct policy *last_good = !policy && some_stack_falls_back(conf)
					   ? compile_last_good(conf, &sources, &problems, stored_at)
					   : NULL;

	policy_free(policy);
	problems_free(&problems);
	return last_good;
}

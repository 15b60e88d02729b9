/* The command's part in the compiled policy. */
#include "cli/common/stored_policy.h"

#include <sys/wait.h>

#include "lib/base/child.h"
#include "lib/base/log.h"
#include "lib/pam/stack.h"
#include "lib/parser/load.h"
#include "lib/policy/compiled.h"

void stored_policy_refresh(const char *conf)
{
	const char *const argv[] = { "sandlock-compiler", "--store", conf, NULL };
	int status;
	pid_t pid;

	if (geteuid() != 0 || conf[0] != '/')
		return;
	pid = child_spawn(&(struct child_program){ .path = SANDLOCK_COMPILER, .argv = argv });
	status = child_wait(pid);
	/* A compiler that exits has printed its own warning, if there is one. */
	if (pid < 0 || (status >= 0 && WIFSIGNALED(status)))
		log_stderr("warning: " COMPILED_NOT_STORED ": " SANDLOCK_COMPILER ": %s",
			   pid < 0 ? strerror(errno) : strsignal(WTERMSIG(status)));
}

struct policy *stored_policy_in_use(const char *conf, int64_t *stored_at)
{
	AUTO_SOURCES struct sources sources = { 0 };
	AUTO_PROBLEMS struct problems problems = { 0 };
	struct policy *policy = policy_load_sources(conf, &sources, &problems);
	AUTO_STACKS struct stacks stacks = { 0 };
	struct error ignored;

	if (!policy && stacks_read(&stacks, &ignored) == 0 &&
	    stacks_use_of(&stacks, conf).last_good)
		return policy_load_last_good(conf, &sources, &problems, stored_at);
	policy_free(policy);
	return NULL;
}

/* on_exec: narrowing the budget when a program starts. */
#include "supervisor/inputs/inputs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "supervisor/budget/follow.h"
#include "supervisor/logins/logins.h"
#include "supervisor/output/notice.h"

/* As the caller sees it, so that links, relative paths and its own mounts all lead to one file. */
static bool identify(pid_t tid, const char *path, struct statx *file)
{
	char seen[PATH_MAX + 64];

	return text_format(seen, sizeof(seen), "/proc/%d/%s/%s", tid,
			   path[0] == '/' ? "root" : "cwd", path) &&
	       statx(AT_FDCWD, seen, AT_STATX_DONT_SYNC, STATX_INO, file) == 0;
}

static bool is_same_file(const struct statx *a, const struct statx *b)
{
	return a->stx_ino == b->stx_ino && a->stx_dev_major == b->stx_dev_major &&
	       a->stx_dev_minor == b->stx_dev_minor;
}

static void restrict_by_rule(struct sandbox *sandbox, const struct on_exec_rule *rule, pid_t tid)
{
	struct budget wanted = { rule->max_memory, rule->max_processes, rule->max_cpu };

	if (limits_restrict(sandbox, wanted))
		notice_log(sandbox, LOG_INFO, "on_exec", "program=%s pid=%d %s",
			   log_value(rule->program).text, tid, log_budget(&sandbox->budget).text);
}

void on_exec_request(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	struct statx started, named;
	char path[PATH_MAX] = "";

	follow_look(sandbox, call->tid);
	if (sandbox->terms.on_exec_count > 0 &&
	    call_read(call, call->args[0], path, sizeof(path) - 1) > 0 &&
	    identify(call->tid, path, &started))
		for (size_t i = 0; i < sandbox->terms.on_exec_count; i++)
			if (identify(call->tid, sandbox->terms.on_exec[i].program, &named) &&
			    is_same_file(&started, &named))
				restrict_by_rule(sandbox, &sandbox->terms.on_exec[i], call->tid);
	if (login->about.called_back)
		callback_hold_exec(login, call);
	else
		call_continue(call);
}

/* on_exec: narrowing the budget when a program starts. */
#include "supervisor/inputs/inputs.h"

#include <fcntl.h>

#include "lib/base/log.h"
#include "lib/base/path.h"
#include "supervisor/budget/follow.h"
#include "supervisor/logins/logins.h"
#include "supervisor/output/notice.h"

#define LOOKUP_TIME SECOND

/*
 * Marks the rules that name the program, as the caller sees it, so that links, relative paths and
 * its own mounts all lead to one file. False if the kernel's cache was to answer, and could not.
 */
static bool find_rules(const struct terms *terms, pid_t tid, const char *path, uint64_t resolve,
		       bool matches[ON_EXEC_MAX])
{
	struct stat started, named;

	if (!proc_look_up(tid, AT_FDCWD, path, resolve, &started))
		return errno != EAGAIN;
	for (size_t i = 0; i < terms->on_exec_count; i++) {
		if (proc_look_up(tid, AT_FDCWD, terms->on_exec[i].program, resolve, &named))
			matches[i] = path_same_file(&started, &named);
		else if (errno == EAGAIN && resolve)
			return false;
	}
	return true;
}

static void apply_rules(struct sandbox *sandbox, const struct call *call, const char *path)
{
	const struct terms *terms = &sandbox->terms;
	bool matches[ON_EXEC_MAX] = { false };
	AUTO_CLOSE int socket = -1;

	if (!find_rules(terms, call->tid, path, RESOLVE_CACHED, matches)) {
		pid_t child = call_fork(call, &socket);

		if (child == 0)
			_exit(!find_rules(terms, call->tid, path, 0, matches) ||
			      write(socket, matches, sizeof(matches)) < 0);
		if (!call_await(child, &socket, LOOKUP_TIME) ||
		    read(socket, matches, sizeof(matches)) < 0)
			log_debug("on_exec: a file server does not answer");
	}
	for (size_t i = 0; i < terms->on_exec_count; i++) {
		const struct on_exec_rule *rule = &terms->on_exec[i];
		struct budget wanted = { rule->max_memory, rule->max_processes, rule->max_cpu };

		if (matches[i] && limits_restrict(sandbox, wanted))
			notice_log(sandbox, LOG_INFO, "on_exec", "program=%s pid=%d %s",
				   log_value(rule->program).text, call->tid,
				   log_budget(&sandbox->budget).text);
	}
}

void on_exec_request(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	char path[PATH_MAX] = "";

	follow_look(sandbox, call->tid);
	if (sandbox->terms.on_exec_count > 0 &&
	    call_read(call, call->args[0], path, sizeof(path) - 1) > 0)
		apply_rules(sandbox, call, path);
	if (login->about.called_back)
		callback_hold_exec(login, call);
	else
		call_continue(call);
}

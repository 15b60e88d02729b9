/* The count of processes and tasks, and the room that is left. */
#include "supervisor/budget/forks.h"

#include "supervisor/budget/decide_limits.h"
#include "supervisor/output/notice.h"

size_t forks_cap(const struct sandbox *sandbox, const struct login *login)
{
	if (sandbox->budget.processes == SETTING_OFF)
		return SIZE_MAX;
	return (size_t)sandbox->budget.processes + (login->rescue ? RESERVE_PROCESSES : 0);
}

int64_t forks_count_tasks(const struct sandbox *sandbox, const struct member **most)
{
	const struct member *member;
	const struct login *login;
	int64_t tasks = 0;

	LIST_FOREACH(login, &sandbox->logins, link)
		tasks += login->carrier && login->session.fd >= 0;
	LIST_FOREACH(member, &sandbox->members.all, link) {
		tasks += MAX(member->stat.threads, 1);
		if (!*most || member->stat.threads > (*most)->stat.threads)
			*most = member;
	}
	return tasks;
}

void forks_watch_tasks(struct sandbox *sandbox)
{
	const struct member *most = NULL;
	int64_t cap = sandbox->terms.of[SET_MAX_TASKS], tasks = forks_count_tasks(sandbox, &most);
	bool full = most && cap != SETTING_OFF && tasks >= cap;

	if (full && !sandbox->notices.tasks_full)
		notice_limit(sandbox, &(struct limit_hit){ .setting = SET_MAX_TASKS,
							   .action = LIMIT_REFUSED,
							   .use = tasks,
							   .amount = most->stat.threads,
							   .pid = most->pid });
	sandbox->notices.tasks_full = full;
}

void forks_note_refusals(struct sandbox *sandbox, int64_t count)
{
	struct login *login;

	/* The kernel does not say whose they were, so they go to a login that fills the sandbox. */
	LIST_FOREACH(login, &sandbox->logins, link)
		if (login->ending && login->members > sandbox->members.count / 2)
			login->refusals += count;
}

/* Only after exec() can a login shell be told from a command, so the new process is watched. */
#include "supervisor/logins/logins.h"

#include "supervisor/budget/backend.h"
#include "supervisor/output/notice.h"

/* A shell takes some milliseconds to its first prompt. */
#define FIRST_GAP MSEC
#define SLOWING 32
#define GIVE_UP (5 * SECOND)

void greeting_expect(struct sandbox *sandbox, struct login *login)
{
	if (login->greet_tries <= 0 || login->about.batch ||
	    ((login->traps & TRAP_FORK) && !sandbox->backend->own_cgroup))
		return;
	login->greet_from = clock_now();
	due_by(&sandbox->notices.greeting_due, login->greet_from + FIRST_GAP);
}

/* Returns true while a process of the login may yet become a shell: it still is the host's. */
static bool look_at(struct sandbox *sandbox, struct login *login)
{
	const struct member *member;
	bool waiting = false;

	LIST_FOREACH(member, &sandbox->members.all, link) {
		struct proc_stat stat;
		char first[2];

		if (member->login != login || !proc_stat(member->pid, &stat))
			continue;
		if (stat.before_exec) {
			waiting |= member->leader;
			continue;
		}
		/* The arguments appear a moment later. */
		waiting |= proc_arguments(member->pid, first, sizeof(first)) == 0;
		login->greet_tries = 2;
		notice_greet(sandbox, login, member->pid);
		if (login->greet_tries == 0)
			return false;
	}
	return waiting;
}

void greeting_look(struct sandbox *sandbox)
{
	int64_t now = clock_now();
	bool swept = false;
	struct login *login;

	LIST_FOREACH(login, &sandbox->logins, link) {
		int64_t age = now - login->greet_from;

		if (!login->greet_from)
			continue;
		/* sudo puts a process of its own above the shell. */
		if (!swept && !login->carrier)
			members_sweep(sandbox);
		swept |= !login->carrier;
		if (age < GIVE_UP && look_at(sandbox, login))
			due_by(&sandbox->notices.greeting_due, now + FIRST_GAP + age / SLOWING);
		else
			login->greet_from = 0;
	}
}

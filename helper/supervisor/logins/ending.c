/* Ending logins. */
#include "supervisor/logins/logins.h"

#include <inttypes.h>
#include <string.h>
#include <sys/syscall.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/wire/protocol.h"
#include "supervisor/budget/backend.h"
#include "supervisor/budget/meter.h"
#include "supervisor/output/notice.h"
#include "supervisor/output/run_report.h"

#define STEP (20 * MSEC)
#define KILL_STEP (2 * MSEC)
#define LONGEST_STEP (500 * MSEC)
/* For the carrier to deliver the last output, and to close the connection by itself. */
#define CARRIER_GRACE (200 * MSEC)
#define START_GRACE (2 * SECOND)
/* Before Linux 6.11 a zombie that nobody reaps keeps its listener open. */
#define GIVE_UP (2 * SECOND)
/* No program that is saving its work loses so many parents, or is refused so many forks. */
#define MOST_ORPHANS 1000
#define MOST_ORPHANS_AT_CAP 32
#define MOST_REFUSALS 200

/* The oldest ancestor, or the member itself, that has yet to reach this stage. */
static struct member *first_to_tell(const struct sandbox *sandbox, struct member *member,
				    enum ending_stage stage)
{
	/* Bounded: parents are as last sampled, and pids that were given out again can loop. */
	for (size_t steps = sandbox->members.count; steps > 0; steps--) {
		struct member *parent = member_find(sandbox, member->stat.parent);

		if (!parent || parent->signalled >= stage || parent->login != member->login)
			break;
		member = parent;
	}
	return member;
}

static void tell(struct member *member, enum ending_stage stage)
{
	member->signalled = stage;
	if (stage == ENDING_KILLED) {
		member_signal(member, SIGKILL);
		return;
	}
	member_signal(member, SIGHUP);
	member_signal(member, SIGTERM);
	/* A stopped job has to be woken to hear the other two. */
	member_signal(member, SIGCONT);
}

/* Parents first. A shell that saw its child die would go on, or exit, and not run its trap. */
static void tell_members(struct sandbox *sandbox, const struct login *login,
			 enum ending_stage stage)
{
	struct member *member;

	LIST_FOREACH(member, &sandbox->members.all, link)
		while (member->login == login && member->signalled < stage)
			tell(first_to_tell(sandbox, member, stage), stage);
}

static int64_t end_of_grace(const struct sandbox *sandbox)
{
	return clock_add(clock_now(), MAX(sandbox->terms.of[SET_STOP_GRACE], 0));
}

static void begin(struct sandbox *sandbox, struct login *login, const char *reason)
{
	struct outcome *outcome = &sandbox->ending.outcome;

	if (login->ending)
		return;
	login->ending = true;
	run_report_ending(login, reason);
	login->kill_at = end_of_grace(sandbox);
	outcome->logins += login->session.fd >= 0;
	outcome->processes += (uint32_t)login->members;
	text_format(outcome->reason, sizeof(outcome->reason), "%s", reason);
	notice_log(sandbox, LOG_NOTICE, "end", "login=%" PRIu32 " reason=%s processes=%zu",
		   login->id, reason, login->members);
	tell_members(sandbox, login, ENDING_ASKED);
	sandbox->ending.due = 0;
}

void ending_begin(struct sandbox *sandbox, struct login *login, const char *reason, const char *why)
{
	if (login->ending)
		return;
	members_sweep(sandbox);
	if (why)
		notice_users(sandbox, login, "ending this %s: %s",
			     sandbox_is_run(sandbox) ? "run" : "login", why);
	begin(sandbox, login, reason);
}

void ending_begin_all(struct sandbox *sandbox, const char *reason, const char *why)
{
	struct login *login;

	if (sandbox->ending.whole)
		return;
	sandbox->ending.whole = true;
	sandbox->ending.kill_at = end_of_grace(sandbox);
	cpu_set_paused(sandbox, false);
	members_sweep(sandbox);
	notice_users(sandbox, NULL, "stopping the sandbox: %s", why);
	LIST_FOREACH(login, &sandbox->logins, link)
		begin(sandbox, login, reason);
}

void ending_shorten_grace(struct sandbox *sandbox, int64_t kill_at)
{
	struct login *login;

	due_by(&sandbox->ending.kill_at, kill_at);
	LIST_FOREACH(login, &sandbox->logins, link)
		due_by(&login->kill_at, kill_at);
}

bool ending_in_progress(const struct sandbox *sandbox)
{
	const struct login *login;

	LIST_FOREACH(login, &sandbox->logins, link)
		if (login->ending)
			return true;
	return false;
}

static void signal_carrier(const struct login *login, int signal)
{
	/* It may have gone already. */
	if (login->carrier_fd >= 0)
		(void)syscall(SYS_pidfd_send_signal, login->carrier_fd, signal, NULL, 0);
}

/* The proof that nothing survives is the listener, which hangs up as the last process exits. */
static bool is_empty(const struct login *login)
{
	return LIST_EMPTY(&login->listeners) && !login_is_carrier(login, login->carrier);
}

/* One that was on its way in is let come as far as where it can be told why it is refused. */
static bool is_starting(const struct login *login, int64_t now)
{
	return login->session.fd >= 0 && now < login->began + START_GRACE &&
	       (login->carrier ? login->sessions == 0 : !login->entered);
}

static void advance(struct sandbox *sandbox, struct login *login, int64_t now)
{
	bool starting = is_starting(login, now);
	int64_t step = STEP;

	/* A fork bomb that was not asked in time, or that does not listen, has no use for grace. */
	if (login->orphans > (login->refusals ? MOST_ORPHANS_AT_CAP : MOST_ORPHANS) ||
	    login->refusals > MOST_REFUSALS)
		due_by(&login->kill_at, now);
	if (now >= login->kill_at) {
		tell_members(sandbox, login, ENDING_KILLED);
		if (sandbox->ending.whole && now >= sandbox->ending.kill_at)
			sandbox->backend->kill();
		/* A process that waits for a dead file server may take hours to die. */
		step = MIN(MAX(KILL_STEP, (now - login->kill_at) / 16), LONGEST_STEP);
	}
	if (login->members > 0 || login->emptied_at == 0 || starting)
		login->emptied_at = now;
	if (now - login->emptied_at >= CARRIER_GRACE) {
		sandbox->backend->search(sandbox);
		signal_carrier(login, now - login->emptied_at >= GIVE_UP / 2 ? SIGKILL : SIGTERM);
	}
	if (login->members == 0 && !starting &&
	    (is_empty(login) || now - login->emptied_at >= GIVE_UP))
		login_retire(sandbox, login);
	else
		due_by(&sandbox->ending.due, now + step);
}

void ending_report_outcome(struct sandbox *sandbox)
{
	struct outcome *outcome = &sandbox->ending.outcome;
	struct client *client;

	outcome->whole = LIST_EMPTY(&sandbox->logins);
	LIST_FOREACH(client, &sandbox->control.clients, link) {
		if (client->awaits_outcome &&
		    messages_send(client->source.fd, WIRE_OUTCOME, outcome, 0) < 0)
			log_debug("a client left before it was answered");
		client->awaits_outcome = false;
	}
	memset(outcome, 0, sizeof(*outcome));
}

void ending_advance(struct sandbox *sandbox)
{
	int64_t now = clock_now();
	struct login *login;

	sandbox->backend->settle(sandbox);
	LIST_FOREACH_SAFE(login, &sandbox->logins, link)
		if (login->ending)
			advance(sandbox, login, now);
	if (!ending_in_progress(sandbox))
		ending_report_outcome(sandbox);
}

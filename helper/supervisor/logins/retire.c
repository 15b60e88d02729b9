/* Closing a login's descriptors, and freeing it. */
#include "supervisor/logins/logins.h"

#include <inttypes.h>
#include <sys/socket.h>

#include "lib/base/log.h"
#include "supervisor/budget/backend.h"
#include "supervisor/budget/meter.h"
#include "supervisor/output/notice.h"
#include "supervisor/output/run_report.h"

void listener_close(struct sandbox *sandbox, struct listener *listener)
{
	sandbox->backend->forget_calls(listener->source.fd);
	events_close(sandbox, &listener->source);
	LIST_REMOVE(listener, link);
	free(listener);
}

void login_close_session(struct sandbox *sandbox, struct login *login)
{
	if (login->session.fd < 0)
		return;
	meter_poll(sandbox);
	run_report_close(sandbox, login);
	events_close(sandbox, &login->session);
	notice_log(sandbox, LOG_INFO, "close",
		   "login=%" PRIu32 " seconds=%" PRId64 " peak_memory=%" PRId64
		   " peak_processes=%zu cpu_seconds=%.2f",
		   login->id, (clock_now() - login->began) / SECOND, sandbox->memory.peak,
		   sandbox->members.peak, (double)sandbox->cpu.total / SECOND);
	sandbox->deadlines.due = 0;
}

void login_retire(struct sandbox *sandbox, struct login *login)
{
	struct listener *listener;

	/* The status of a run's command goes out before its session closes. */
	children_collect(sandbox);
	login_close_session(sandbox, login);
	LIST_FOREACH_SAFE(listener, &login->listeners, link)
		listener_close(sandbox, listener);
	members_drop_login(sandbox, login);
	events_close(sandbox, &login->anchor);
	fd_close(&login->carrier_fd);
	/* A copy of the socket in another login would keep the broker alive. */
	if (login->broker >= 0 && shutdown(login->broker, SHUT_RDWR) < 0)
		log_debug("the broker of login %" PRIu32 " was not dismissed", login->id);
	fd_close(&login->broker);
	fd_close(&login->shares);
	sandbox->untracked_logins -= !(login->traps & TRAP_FORK);
	if (login->ending)
		sandbox->ending.due = 0;
	LIST_REMOVE(login, link);
	free(login);
}

void login_retire_if_over(struct sandbox *sandbox, struct login *login)
{
	/* One that is being ended is retired by ending.c, which waits for more. */
	if (login->ending)
		sandbox->ending.due = 0;
	else if (LIST_EMPTY(&login->listeners) && login->session.fd < 0)
		login_retire(sandbox, login);
}

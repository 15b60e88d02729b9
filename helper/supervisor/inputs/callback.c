/* The supervisor's side of `run --callback`. */
#include "supervisor/inputs/inputs.h"

#include "lib/base/log.h"
#include "lib/spec/value.h"
#include "lib/wire/protocol.h"
#include "supervisor/logins/logins.h"
#include "supervisor/output/notice.h"
#include "supervisor/output/run_report.h"

#define SWEEP_EVERY 64

/* Else a run could grow the queue without end, outside its budget. The first has been sent. */
static void drop_abandoned(struct watch *watch)
{
	size_t kept = 1;

	if (watch->event_count == 0 || watch->event_count % SWEEP_EVERY)
		return;
	for (size_t i = 1; i < watch->event_count; i++)
		if (watch->events[i].limit != SET_COUNT || call_is_waiting(&watch->events[i].call))
			watch->events[kept++] = watch->events[i];
	watch->event_count = kept;
}

void callback_hold_exec(struct login *login, const struct call *call)
{
	struct proc_status status = { .process = call->tid };

	drop_abandoned(&login->watch);
	(void)proc_status(call->tid, &status);
	if (login->session.fd < 0 || login->watch.finished)
		call_fail(call, EPERM);
	else if (!run_report_add_event(login, &(struct pending_event){ status.process, SET_COUNT,
								       .call = *call }))
		call_fail(call, ENOMEM);
}

void callback_hold_execveat(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	struct call plain = *call;

	(void)sandbox;
	plain.args[0] = call->args[1];
	plain.args[1] = call->args[2];
	callback_hold_exec(login, &plain);
}

static int restrict_budget(struct sandbox *sandbox, struct budget wanted)
{
	struct error err;

	if (value_check_number(SET_MAX_MEMORY, wanted.memory, &err) < 0 ||
	    value_check_number(SET_MAX_PROCESSES, wanted.processes, &err) < 0 ||
	    value_check_number(SET_MAX_CPU, wanted.cpu, &err) < 0)
		return -1;
	if (!budget_equal(wanted, BUDGET_UNLIMITED) && limits_restrict(sandbox, wanted))
		notice_log(sandbox, LOG_INFO, "callback", "%s", log_budget(&sandbox->budget).text);
	return 0;
}

int callback_take_answer(struct sandbox *sandbox, struct login *login, struct message *message)
{
	const struct watch *watch = &login->watch;
	struct run_answer answer;
	struct error err;

	if (messages_decode(message, &answer, FIELDS_TO_OBEY, &err) < 0)
		return -1;
	/* The event stays unanswered, so that its program never starts. */
	if (answer.stop) {
		totals_kill(sandbox, login, "callback", NULL);
		return 0;
	}
	if (watch->event_count == 0 || restrict_budget(sandbox, answer.budget) < 0)
		return -1;
	if (watch->events[0].limit == SET_COUNT)
		call_continue(&watch->events[0].call);
	run_report_next_event(login);
	return 0;
}

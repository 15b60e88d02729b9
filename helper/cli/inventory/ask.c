/* Asking many supervisors at once. */
#include <poll.h>
#include <string.h>

#include "cli/inventory/inventory.h"
#include "lib/base/log.h"
#include "lib/base/proc.h"
#include "lib/spec/table.h"

/* Awaited after a stop: no message, but the end of the connection. */
#define AWAIT_EXIT WIRE_ERROR
/* Sums and differences of figures below this cannot overflow. */
#define LARGEST_FIGURE ((int64_t)1 << 60)
#define BUSY_STEP (200 * MSEC)
#define ROOM_TIMEOUT (3 * SECOND)

static void record_failure(struct target *target)
{
	int errnum = target->err.errnum;

	fd_close(&target->socket);
	target->awaited = 0;
	target->failed = true;
	if (errnum == ENOENT || errnum == ECONNRESET)
		target->state = TARGET_STOPPED;
	else if (errnum == ECONNREFUSED)
		target->state = TARGET_DEAD;
	else if (errnum == ETIMEDOUT || errnum == EPROTONOSUPPORT)
		target->state = TARGET_UNRESPONSIVE;
	log_debug("%s: %s", target->address.file, target->err.text);
}

void ask_send(struct target *target, enum wire_type request, const void *data, int64_t timeout)
{
	/* A flood can fill the backlog. A run's socket is its owner's, and could stay full. */
	int64_t deadline = target_is_run(target) ? 0 : clock_now() + ROOM_TIMEOUT;

	target->failed = false;
	target->awaited = client_answer_type(request);
	if (target->socket < 0)
		target->socket = client_connect(&target->address, deadline, &target->err);
	if (target->socket < 0 ||
	    client_send(target->socket, request, data, deadline, &target->err) < 0)
		record_failure(target);
	target->deadline = clock_now() + timeout;
	target->last_deadline = MAX(target->deadline, clock_now() + QUERY_TIMEOUT);
}

/* An ordinary user's supervisor may report anything. */
static void bound_figures(struct report *report)
{
	struct budget *budget = &report->budget;
	int64_t *const uses[] = { &report->started, &report->memory,	 &report->peak_memory,
				  &report->cpu,	    &report->bytes_read, &report->bytes_written };
	int64_t *const limits[] = { &report->idle, &budget->memory, &budget->processes,
				    &budget->cpu };

	for (size_t i = 0; i < ARRAY_SIZE(uses); i++)
		*uses[i] = MIN(MAX(*uses[i], 0), LARGEST_FIGURE);
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		*limits[i] = *limits[i] < 0 ? SETTING_OFF : MIN(*limits[i], LARGEST_FIGURE);
	for (enum setting_id id = 0; id < SET_COUNT; id++) {
		int64_t *number = &report->terms.of[id];

		*number = *number < 0 ? SETTING_OFF
				      : MIN(*number, MAX(LARGEST_FIGURE, setting_info(id)->max));
	}
}

static int receive_report(struct target *target)
{
	AUTO_FREE struct report *report = malloc(sizeof(*report));

	if (!report)
		return fail_errno(&target->err, "cannot take the report");
	if (client_receive(target->socket, WIRE_REPORT, report, 0, &target->err) < 0)
		return -1;
	bound_figures(report);
	target->state = (enum target_state)report->state;
	target->reported_at = clock_now();
	free(target->report);
	target->report = take_ptr(report);
	return 0;
}

static int receive(struct target *target)
{
	enum wire_type awaited = target->awaited;

	target->awaited = 0;
	if (awaited == AWAIT_EXIT) {
		target->state = TARGET_STOPPED;
		fd_close(&target->socket);
		return 0;
	}
	if (awaited == WIRE_REPORT)
		return receive_report(target);
	if (awaited == WIRE_OK)
		return client_receive(target->socket, WIRE_OK, NULL, 0, &target->err);
	if (client_receive(target->socket, WIRE_OUTCOME, &target->outcome, 0, &target->err) < 0)
		return -1;
	if (target->outcome.whole && target->outcome.reason[0])
		target->awaited = AWAIT_EXIT;
	return 0;
}

/* One that has work to do and no core, or is being paged in, is late and not hung. */
static bool any_supervisor_is_busy(void)
{
	AUTO_CLOSEDIR DIR *proc = opendir("/proc");
	struct proc_stat stat;
	pid_t pid;

	while (proc && (pid = proc_next_number(proc)) >= 0)
		if (proc_stat_nowait(pid, &stat) && (stat.state == 'R' || stat.state == 'D') &&
		    strcmp(stat.command, SUPERVISOR_COMMAND) == 0)
			return true;
	return false;
}

/* Returns false when nothing is awaited any more. */
static bool poll_once(struct inventory *inventory, struct pollfd *waits)
{
	int64_t first = NEVER, now;
	size_t count = 0;
	int errnum = 0;
	bool busy;

	/* poll() refuses more entries than the limit on open files, even unused ones. */
	FOR_EACH_TARGET(target, inventory) {
		if (target->awaited) {
			waits[count++] = (struct pollfd){ .fd = target->socket, .events = POLLIN };
			first = MIN(first, target->deadline);
		}
	}
	if (count == 0)
		return false;
	/* Read before the poll, so that our own slowness is never blamed on a supervisor. */
	now = clock_now();
	busy = now >= first && any_supervisor_is_busy();
	if (poll(waits, count, clock_timeout_ms(first)) < 0 && (errnum = errno) == EINTR)
		return true;
	FOR_EACH_TARGET(target, inventory) {
		if (!target->awaited)
			continue;
		if ((waits++)->revents) {
			if (receive(target) < 0)
				record_failure(target);
		} else if (!errnum && busy && now < target->last_deadline) {
			target->deadline = MAX(target->deadline, clock_now() + BUSY_STEP);
		} else if (errnum || now >= target->deadline) {
			error_format(&target->err, errnum, "its supervisor does not answer");
			target->err.errnum = errnum ? errnum : ETIMEDOUT;
			record_failure(target);
		}
	}
	return true;
}

void ask_collect(struct inventory *inventory)
{
	AUTO_FREE struct pollfd *waits = calloc(inventory->count + 1, sizeof(*waits));

	while (waits && poll_once(inventory, waits))
		;
	FOR_EACH_TARGET(target, inventory) {
		if (target->awaited) {
			error_format(&target->err, ENOMEM, "cannot wait for the answer");
			record_failure(target);
		}
	}
}

void ask_for_report(struct target *target, bool with_processes, int64_t timeout)
{
	struct status_request request = { with_processes };

	if (target->state != TARGET_STOPPED)
		ask_send(target, WIRE_STATUS, &request, timeout);
}

static bool still_exists(const struct target *target, const void *context)
{
	(void)context;
	return target->state != TARGET_STOPPED || target->workspace_count > 0 || target->named;
}

void ask_collect_reports(struct inventory *inventory)
{
	ask_collect(inventory);
	FOR_EACH_TARGET(target, inventory)
		target->failed = target->failed && target->state != TARGET_STOPPED;
	inventory_keep(inventory, still_exists, NULL);
}

void ask_status(struct inventory *inventory, bool with_processes, int64_t timeout)
{
	FOR_EACH_TARGET(target, inventory)
		ask_for_report(target, with_processes, timeout);
	ask_collect_reports(inventory);
}

void ask_again(struct inventory *inventory)
{
	FOR_EACH_TARGET(target, inventory)
		if (target->state == TARGET_UNRESPONSIVE && !target->refused)
			ask_for_report(target, false, QUERY_TIMEOUT);
}

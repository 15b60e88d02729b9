/* A session's sandbox, as the kernel and its supervisor tell from outside. */
#include "cli/check/session.h"

#include "cli/check/process_list.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/path.h"
#include "lib/base/proc.h"
#include "lib/base/timeout.h"
#include "lib/wire/client.h"

#define STATUS_TIME (5 * SECOND)

static unsigned long count_filters(pid_t pid)
{
	struct process process = { 0 };

	(void)process_read(pid, &process);
	return process.filters;
}

int session_examine(pid_t pid, const struct spec *spec, struct session_sandbox *sandbox,
		    struct error *err)
{
	AUTO_CLOSE int socket = -1;
	AUTO_FREE struct report *report = calloc(1, sizeof(*report));
	int64_t deadline = clock_now() + timeout_under_load(STATUS_TIME);
	struct address address;

	if (!report)
		return fail_memory(err);
	if (address_make(&address, spec->runtime_dir ? spec->runtime_dir : DEFAULT_RUNTIME_DIR,
			 spec->account.uid, NULL, err) < 0 ||
	    (socket = client_connect(&address, deadline, err)) < 0 ||
	    client_call(socket, WIRE_STATUS, &(struct status_request){ 0 }, report, deadline, err) <
		    0)
		return -1;
	*sandbox = (struct session_sandbox){ .supervisor = report->supervisor_pid,
					     .has_cgroup = report->has_cgroup,
					     .own_mounts = proc_has_own(pid, "ns/mnt"),
					     .own_network = proc_has_own(pid, "ns/net"),
					     .filtered =
						     count_filters(pid) > count_filters(getpid()) };
	memcpy(sandbox->terms, report->terms.of, sizeof(sandbox->terms));
	sandbox->terms[SET_MAX_MEMORY] = report->budget.memory;
	sandbox->terms[SET_MAX_PROCESSES] = report->budget.processes;
	sandbox->terms[SET_MAX_CPU] = report->budget.cpu;
	return 0;
}

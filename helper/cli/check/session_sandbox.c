/* The sandbox that a session's process is in, as the kernel and its supervisor tell from outside.
 */
#include "cli/check/session.h"

#include <fcntl.h>

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/path.h"
#include "lib/base/proc.h"
#include "lib/base/timeout.h"
#include "lib/protocol/client.h"

#define STATUS_TIME (5 * SECOND)

static long count_filters(pid_t pid)
{
	static const char label[] = "Seccomp_filters:";
	AUTO_FCLOSE FILE *status = fopen(proc_path(pid, "status").text, "re");
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	while (status && getline(&line, &size, status) >= 0)
		if (strncmp(line, label, strlen(label)) == 0)
			return strtol(line + strlen(label), NULL, 10);
	return 0;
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

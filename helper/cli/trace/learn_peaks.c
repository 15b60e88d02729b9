/* The most processes and memory that a traced command needed at one time. */
#include <sys/mman.h>

#include "cli/trace/learn.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/proc.h"
#include "lib/sandbox/traps.h"

#define SAMPLE_GAP (10 * MSEC)
/* Well beyond the time for which a supervisor holds an untouched request against the cap. */
#define REQUEST_TIME (5 * SECOND)

void learn_peaks_process(struct peaks *peaks, pid_t pid, bool begun)
{
	if (begun && !ARRAY_GROW(peaks->living, peaks->living_count))
		peaks->out_of_memory = true;
	else if (begun)
		peaks->living[peaks->living_count++] = pid;
	for (size_t i = 0; !begun && i < peaks->living_count; i++)
		if (peaks->living[i] == pid)
			peaks->living[i] = peaks->living[--peaks->living_count];
	peaks->processes = MAX(peaks->processes, (int64_t)peaks->living_count);
}

/* Shared pages count once for each process, which errs on the safe side. */
static void sample(struct peaks *peaks)
{
	int64_t resident = 0;

	for (size_t i = 0; i < peaks->living_count; i++) {
		struct proc_status status;

		if (proc_status(peaks->living[i], &status))
			resident += status.resident;
	}
	peaks->sampled = clock_now();
	if (peaks->sampled - peaks->asked_at > REQUEST_TIME)
		peaks->untouched = 0;
	peaks->untouched = MAX(peaks->untouched - MAX(resident - peaks->resident, 0), 0);
	peaks->resident = resident;
	peaks->memory = MAX(peaks->memory, resident);
}

/* The size of a request of the kind that a supervisor judges, or 0. */
static int64_t large_request(const struct traced_thread *thread)
{
	const uint64_t *args = thread->args;
	uint64_t size = 0;

	if (trace_call_is(thread, " shmget ") ||
	    (trace_call_is(thread, " mmap mmap2 ") && args[2] & PROT_WRITE &&
	     (args[3] & FILTER_MAPPING_KIND) == MAP_ANONYMOUS))
		size = args[1];
	else if (trace_call_is(thread, " mremap ") && args[2] > args[1])
		size = args[2] - args[1];
	return size >= FILTER_LARGE_REQUEST && size < (uint64_t)(KIB * GIB) ? (int64_t)size : 0;
}

void learn_peaks_call(struct peaks *peaks, const struct traced_thread *thread)
{
	bool unmaps = trace_call_is(thread, " munmap ") && thread->args[1] >= FILTER_LARGE_REQUEST;
	int64_t request = large_request(thread);

	if (request || unmaps || clock_now() - peaks->sampled > SAMPLE_GAP ||
	    trace_call_is(thread, " exit_group execve "))
		sample(peaks);
	if (unmaps)
		peaks->untouched -= (int64_t)MIN(thread->args[1], (uint64_t)peaks->untouched);
	if (!request)
		return;
	peaks->untouched += request;
	peaks->asked_at = clock_now();
	peaks->memory_asked = MAX(peaks->memory_asked, peaks->resident + peaks->untouched);
}

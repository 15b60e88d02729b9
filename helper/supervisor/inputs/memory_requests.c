/* Large requests for memory: ENOMEM for those that cannot fit, and a claim for those that can. */
#include "supervisor/inputs/memory_requests.h"

#include <sys/ipc.h>

#include "supervisor/budget/claims.h"
#include "supervisor/budget/members.h"
#include "supervisor/budget/memory.h"
#include "supervisor/budget/meter.h"
#include "supervisor/budget/pacing.h"
#include "supervisor/budget/shared_memory.h"
#include "supervisor/budget/tracer.h"
#include "supervisor/state/lookup.h"
#include "supervisor/state/notice.h"

#define LARGEST_REQUEST (INT64_MAX / 4)
/* Left for the process that is to use the segment. */
#define SEGMENT_MARGIN MIB

static int64_t size_of(uint64_t argument)
{
	return (int64_t)MIN(argument, LARGEST_REQUEST);
}

/* Growing a mapping of a file, or one that cannot be written, takes no memory. */
static bool remaps_memory(const struct call *call)
{
	AUTO_FCLOSE FILE *maps = fopen(proc_path(call->tid, "maps").text, "re");
	AUTO_FREE char *line = NULL;
	struct proc_mapping mapping;
	size_t size = 0;

	while (maps && getline(&line, &size, maps) > 0)
		if (proc_parse_mapping(line, &mapping) && call->args[0] >= mapping.start &&
		    call->args[0] < mapping.end)
			return mapping.inode == 0 && mapping.access[1] == 'w';
	return !maps;
}

static bool fits(struct sandbox *sandbox, int64_t bytes)
{
	const struct memory *memory = &sandbox->memory;
	int64_t cap = sandbox->budget.memory;

	if (bytes > cap)
		return false;
	/* Below the cap this is all the work there is. */
	if (memory_at_most(sandbox) + memory->claimed + bytes <= cap)
		return true;
	meter_poll(sandbox);
	if (memory_at_most(sandbox) + memory->claimed + bytes <= cap)
		return true;
	if (memory->changed)
		memory_measure(sandbox);
	return memory->used + memory->claimed + bytes <= cap;
}

/* Returns true if the call was answered. */
static bool refuse(struct sandbox *sandbox, const struct call *call, int64_t bytes, int64_t held)
{
	notice_limit(sandbox, &(struct limit_hit){ .setting = SET_MAX_MEMORY,
						   .action = LIMIT_REFUSED,
						   .use = sandbox->memory.used + held,
						   .amount = bytes,
						   .pid = call->tid });
	if (!sandbox->terms.of[SET_ENFORCE])
		return false;
	if (call->kind == CALL_MMAP)
		tracer_refuse_brk(sandbox, call->tid);
	call_fail(call, ENOMEM);
	return true;
}

/* A segment outlives every process, so its whole size must fit when it is made. */
static bool segment_fits(struct sandbox *sandbox, const struct segments *segments, int64_t bytes)
{
	const struct memory *memory = &sandbox->memory;
	int64_t room = sandbox->budget.memory - memory->claimed - bytes - SEGMENT_MARGIN;

	if (memory_at_most(sandbox) + segments->size <= room)
		return true;
	memory_measure(sandbox);
	return memory->used - memory->segments + segments->size <= room;
}

static void request_segment(struct sandbox *sandbox, const struct call *call)
{
	key_t key = (key_t)call->args[0];
	int64_t bytes = size_of(call->args[1]);
	struct segments segments;

	sandbox->memory.uses_segments = true;
	if (key == IPC_PRIVATE || (call->args[2] & IPC_CREAT)) {
		segments = shared_memory_segments(sandbox, key);
		if (!segments.has_key && !segment_fits(sandbox, &segments, bytes) &&
		    refuse(sandbox, call, bytes, MAX(segments.size - segments.resident, 0)))
			return;
	}
	call_continue(call);
}

static void request_mapping(struct sandbox *sandbox, struct login *login, const struct call *call,
			    int64_t bytes)
{
	struct member *member = member_of_thread(sandbox, login, call->tid);
	pid_t pid;

	/* The carrier has no part in the budget. */
	if (!member) {
		call_continue(call);
		return;
	}
	pid = member->pid;
	if (member->claim.tid == call->tid)
		member->claim.tid = 0;
	memory_sample(sandbox, member, 0);
	if (!fits(sandbox, bytes)) {
		if ((call->kind == CALL_MREMAP && !remaps_memory(call)) ||
		    !refuse(sandbox, call, bytes, sandbox->memory.claimed))
			call_continue(call);
		return;
	}
	/* A poll may have seen it die. */
	member = member_find(sandbox, pid);
	if (member)
		claim_add(sandbox, member, call->tid, bytes);
	call_continue(call);
	pacing_wake(sandbox);
}

void memory_request(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	int64_t bytes = size_of(call->args[1]);

	if (call->kind == CALL_MREMAP)
		bytes = size_of(call->args[2]) - bytes;
	if (sandbox->budget.memory == SETTING_OFF || bytes <= 0)
		call_continue(call);
	else if (call->kind == CALL_SHMGET)
		request_segment(sandbox, call);
	else
		request_mapping(sandbox, login, call, bytes);
}

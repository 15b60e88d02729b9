/* Large requests for memory: ENOMEM for those that cannot fit, and a claim for those that can. */
#include "supervisor/inputs/inputs.h"

#include <sys/ipc.h>

#include "supervisor/budget/backend.h"
#include "supervisor/budget/memory.h"
#include "supervisor/budget/meter.h"
#include "supervisor/budget/nested.h"
#include "supervisor/output/notice.h"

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
	AUTO_MAPS struct proc_maps maps = proc_maps_open(call->tid);
	struct proc_mapping mapping;

	while (proc_maps_next(&maps, &mapping))
		if (call->args[0] >= mapping.start && call->args[0] < mapping.end)
			return mapping.inode == 0 && mapping.access[1] == 'w';
	return !maps.file;
}

static void deny(struct sandbox *sandbox, const struct call *call)
{
	/* malloc() would go on to brk(), which cannot be trapped. */
	if (call->kind == CALL_MMAP)
		sandbox->backend->refuse_brk(sandbox, call->tid);
	call_fail(call, ENOMEM);
}

/* Returns true if the call was answered. */
static bool refuse(struct sandbox *sandbox, const struct call *call, int64_t bytes, int64_t held)
{
	notice_limit(sandbox, &(struct limit_hit){ .setting = SET_MAX_MEMORY,
						   .action = LIMIT_REFUSED,
						   .use = sandbox->memory.used + held,
						   .amount = bytes,
						   .in_files = sandbox->memory.in_files,
						   .pid = call->tid });
	if (!sandbox->terms.of[SET_ENFORCE])
		return false;
	deny(sandbox, call);
	return true;
}

static void request_segment(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	key_t key = (key_t)call->args[0];
	int64_t bytes = size_of(call->args[1]);
	struct segments segments;
	int64_t untouched;

	ipc_note_request(sandbox, call->tid);
	if (key == IPC_PRIVATE || (call->args[2] & IPC_CREAT)) {
		segments = ipc_segments(sandbox, key);
		/* A segment outlives every process, so its whole size must fit when it is made. */
		untouched = MAX(segments.size - segments.resident, 0);
		/* What was touched since the last look is in none of the cheap figures yet. */
		sandbox->memory.grown_unmapped = MAX(sandbox->memory.grown_unmapped,
						     segments.resident - sandbox->memory.segments);
		sandbox->memory.changed = true;
		/* A cgroup does not count what an earlier sandbox left on the host. */
		if (!segments.has_key &&
		    (segments.on_host + bytes > sandbox->budget.memory ||
		     !sandbox->backend->fits(sandbox, bytes + untouched + SEGMENT_MARGIN)) &&
		    refuse(sandbox, call, bytes, untouched))
			return;
	}
	ipc_request(sandbox, login, call);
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
	/* If another of its threads has yet to make its call, that is caught as growth. */
	member->claim.tid = 0;
	memory_sample(sandbox, member, 0);
	if (member->run && (call->kind == CALL_MMAP || remaps_memory(call)) &&
	    !nested_grant(sandbox, member, bytes)) {
		deny(sandbox, call);
		return;
	}
	if (bytes > sandbox->budget.memory || !sandbox->backend->fits(sandbox, bytes)) {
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
		request_segment(sandbox, login, call);
	else
		request_mapping(sandbox, login, call, bytes);
}

/*
 * Large requests for memory. A request that is granted is claimed against the cap, so that the same
 * room is not promised twice. The claim shrinks as the memory is touched or unmapped, and lapses
 * when it has lain untouched for a moment: reservations are free.
 */
#include "supervisor/budget/claims.h"

#define CLAIM_TIME SECOND
/* Growth that shows a claim is being filled, not just sharing a process with other work. */
#define CLAIM_PROGRESS MIB
/* By then a granted call has run, even on a busy host. */
#define CALL_TIME (100 * MSEC)

static void set_claim(struct sandbox *sandbox, struct claim *claim, int64_t bytes)
{
	bytes = MAX(bytes, 0);
	sandbox->memory.claimed += bytes - claim->bytes;
	claim->bytes = bytes;
}

void claim_update(struct sandbox *sandbox, struct member *member, int64_t grown)
{
	struct claim *claim = &member->claim;
	int64_t missing = claim->address_space - member->status.address_space;
	int64_t now;

	if (claim->bytes == 0)
		return;
	now = clock_now();
	if (grown >= CLAIM_PROGRESS)
		claim->expires = now + CLAIM_TIME;
	set_claim(sandbox, claim, claim->bytes - MAX(grown, 0));
	if (missing <= 0 || now - claim->made >= CALL_TIME)
		claim->tid = 0;
	if (claim->tid == 0) {
		set_claim(sandbox, claim, claim->bytes - MAX(missing, 0));
		claim->address_space = member->status.address_space;
	}
	if (member->dying || now >= claim->expires)
		set_claim(sandbox, claim, 0);
}

void claim_add(struct sandbox *sandbox, struct member *member, pid_t tid, int64_t bytes)
{
	struct claim *claim = &member->claim;

	if (claim->bytes == 0)
		claim->address_space = member->status.address_space;
	claim->address_space += bytes;
	claim->tid = tid;
	claim->made = clock_now();
	claim->expires = claim->made + CLAIM_TIME;
	set_claim(sandbox, claim, claim->bytes + bytes);
}

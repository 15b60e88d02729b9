/*
 * Large requests for memory. A request that is granted is claimed against the cap, so that the same
 * room is not promised twice. The claim shrinks as the memory is touched or unmapped, and lapses
 * when it has lain untouched for a moment: reservations are free.
 */
#include "supervisor/budget/memory.h"

#define CLAIM_TIME SECOND
/* Growth that shows a claim is being filled, not just sharing a process with other work. */
#define CLAIM_PROGRESS MIB
/* A process that has run this long since its request was granted has made the call. */
#define CALL_TIME (MSEC / 2)

static void set_claim(struct sandbox *sandbox, struct claim *claim, int64_t bytes)
{
	bytes = MAX(bytes, 0);
	sandbox->memory.claimed += bytes - claim->bytes;
	claim->bytes = bytes;
}

static bool call_has_run(const struct member *member)
{
	const struct claim *claim = &member->claim;
	struct proc_stat stat;

	return member->status.address_space >= claim->address_space ||
	       clock_read(member->clock) - claim->cpu >= CALL_TIME ||
	       !proc_thread_stat(claim->tid, &stat) || (stat.state != 'R' && stat.state != 'D');
}

/*
 * Counting what is touched and unmapped would go wrong when one thread maps what another lets go.
 * What lies untouched now is a bound that holds whatever came between.
 */
static int64_t bounded_claim(const struct member *member, int64_t mapped)
{
	const struct claim *claim = &member->claim;

	if (claim->tid)
		mapped = MAX(mapped, claim->address_space);
	return MAX(MIN(claim->bytes, mapped - member->status.resident - claim->reserved), 0);
}

void claim_update(struct sandbox *sandbox, struct member *member, int64_t grown)
{
	struct claim *claim = &member->claim;
	int64_t now;

	if (claim->bytes == 0)
		return;
	now = clock_now();
	if (grown >= CLAIM_PROGRESS)
		claim->expires = now + CLAIM_TIME;
	set_claim(sandbox, claim, bounded_claim(member, member->status.address_space));
	if (member->dying || now >= claim->expires)
		set_claim(sandbox, claim, 0);
}

/*
 * During munmap() the status has lost the pages and still has the addresses, so what is going looks
 * untouched. The list of mappings has lost them already.
 */
int64_t claim_being_unmapped(const struct member *member)
{
	AUTO_MAPS struct proc_maps maps = proc_maps_open(member->living_tid);
	struct proc_mapping mapping;
	int64_t mapped = 0;

	while (proc_maps_next(&maps, &mapping))
		mapped += (int64_t)(mapping.end - mapping.start);
	if (mapped == 0 || !feof(maps.file))
		return 0;
	return member->claim.bytes - bounded_claim(member, mapped);
}

void claim_check_call(struct member *member)
{
	if (member->claim.bytes > 0 && member->claim.tid && call_has_run(member))
		member->claim.tid = 0;
}

void claim_add(struct sandbox *sandbox, struct member *member, pid_t tid, int64_t bytes)
{
	struct claim *claim = &member->claim;

	if (claim->bytes == 0)
		claim->reserved = member->status.address_space - member->status.resident;
	claim->address_space = member->status.address_space + bytes;
	claim->tid = tid;
	claim->cpu = clock_read(member->clock);
	claim->expires = clock_now() + CLAIM_TIME;
	set_claim(sandbox, claim, claim->bytes + bytes);
}

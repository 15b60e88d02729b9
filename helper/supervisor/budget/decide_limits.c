/* The budget's decisions. */
#include "supervisor/budget/decide_limits.h"

#define LONGEST_WAIT (2 * SECOND)
#define REFUSAL_PACE (4 * MSEC)
#define REFUSAL_BURST (200 * REFUSAL_PACE)
/* A shell, a command and the rest of a short pipeline. */
#define LOGIN_NEEDS 4

/* Less is a log that gains a line, not a file being filled. */
#define FILLING (128 * KIB)

/* In wall-clock time at the sandbox's share. Idle time buys at most 4% of any ten seconds. */
#define IDLE_CREDIT (400 * MSEC)
#define QUANTUM (30 * MSEC)
/* A quota spends the balance over this time, which is longer than the meter looks away. */
#define SPENDING_TIME (3 * LONGEST_GAP)

#define GAP_IN_DEBT (10 * MSEC)
/* How fast one core can fill memory, with huge pages. */
#define BYTES_PER_MSEC (6 * MIB)

/* A fork is allowed on a sum that is never below the truth, and refused on the truth alone. */
enum fork_verdict decide_fork(const struct fork_facts *facts)
{
	if (facts->doomed)
		return FORK_DOOMED;
	if (facts->held)
		return FORK_WAIT;
	if (facts->living >= facts->cap)
		return FORK_OVER_CAP;
	if (facts->living + facts->unsettled < facts->cap || !facts->enforced)
		return FORK_ALLOW;
	return facts->waited < LONGEST_WAIT ? FORK_WAIT : FORK_OVER_CAP;
}

int64_t decide_rest(int64_t rest_until, int64_t now)
{
	return MIN(MAX(rest_until, now - REFUSAL_BURST) + REFUSAL_PACE, now + LONGEST_REST);
}

bool decide_crowded(int64_t cap, int64_t in_use)
{
	return cap != SETTING_OFF && in_use > 0 && cap - in_use < MIN(LOGIN_NEEDS, cap / 2 + 1);
}

int64_t decide_ceiling(int64_t before, int64_t cap, int64_t living)
{
	return MAX(cap, MIN(before, living));
}

/* A file in memory belongs to no process, and its writer is often the smallest of all. */
enum blame decide_blame(const struct memory_facts *facts)
{
	if (facts->use <= facts->allowed)
		return BLAME_NOBODY;
	if (facts->files_rise >= FILLING && facts->files_rise > facts->others_rise &&
	    facts->files > facts->largest_alone)
		return BLAME_WRITER;
	return facts->use - facts->unfreeable > facts->allowed ? BLAME_LARGEST : BLAME_NOBODY;
}

int64_t decide_rank(const struct suspect *suspect, enum blame blame)
{
	if (suspect->dying || blame == BLAME_NOBODY)
		return -1;
	if (blame == BLAME_WRITER)
		return suspect->writing ? suspect->shared : -1;
	return suspect->own + suspect->shared;
}

int64_t decide_share(struct cpu_terms terms, int64_t time)
{
	return MIN(time / 100, INT64_MAX / 4 / terms.percent) * terms.percent;
}

int64_t decide_full_balance(struct cpu_terms terms)
{
	return decide_share(terms, IDLE_CREDIT) + terms.burst;
}

int64_t decide_balance(struct cpu_terms terms, int64_t balance, int64_t elapsed, int64_t used)
{
	return MIN(balance + decide_share(terms, elapsed) - used, decide_full_balance(terms));
}

/* Once held, a sandbox stays so until it has earned a turn that is worth the release. */
bool decide_in_debt(struct cpu_terms terms, int64_t balance, bool was_in_debt)
{
	return balance < (was_in_debt ? decide_share(terms, QUANTUM) : 0);
}

int64_t decide_quota(struct cpu_terms terms, int64_t balance, int cores)
{
	int64_t quota = terms.percent + balance / (SPENDING_TIME / 100);

	if (terms.burst == 0)
		return terms.percent;
	/* A debt is paid at half speed, so that a prompt still answers. */
	return quota >= (int64_t)cores * 100 ? SETTING_OFF : MAX(quota, (terms.percent + 1) / 2);
}

static int64_t memory_safe_gap(const struct pacing_facts *facts, int64_t cores)
{
	int64_t cap = facts->memory_cap, room;

	if (cap == SETTING_OFF)
		return NEVER;
	/* Half of the overshoot that the manual allows; the rest is for the time to act. */
	room = MAX(cap - facts->memory_used, 0) + cap / 20 + 16 * MIB;
	return MIN(room / (BYTES_PER_MSEC * cores), 1000) * MSEC;
}

static int64_t cpu_safe_gap(const struct pacing_facts *facts, int64_t cores)
{
	int64_t excess;

	if (facts->cpu_cap == SETTING_OFF)
		return NEVER;
	if (facts->in_debt)
		return GAP_IN_DEBT;
	excess = cores * 100 - facts->cpu_cap;
	return excess <= 0 ? NEVER : MIN(facts->balance / excess, SECOND) * 100;
}

int64_t decide_gap(const struct pacing_facts *facts, int threads)
{
	int64_t gap = MIN(memory_safe_gap(facts, MIN(threads + 1, facts->cores)),
			  cpu_safe_gap(facts, MIN(MAX(threads, 1), facts->cores)));

	return MAX(SHORTEST_GAP, MIN(gap, LONGEST_GAP));
}

/* The budget's decisions, as functions of plain figures. Nothing here reads or changes anything. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/util.h"
#include "lib/spec/settings.h"

/* Shared by all the logins that began while the sandbox was full. */
#define RESERVE_PROCESSES 8
#define RESERVE_MEMORY (16 * MIB)

/* Keeps the arithmetic of the meter far from overflow; no host comes near either. */
#define LARGEST_MEMORY ((int64_t)1 << 56)
#define LARGEST_CPU 1000000

/* Processes. */

struct fork_facts {
	size_t cap, living;
	size_t unsettled; /* forks that were allowed, and whose children are not known yet */
	bool doomed;	  /* its login is being killed */
	bool held;	  /* the sandbox is paused, or owes CPU time */
	bool enforced;
	int64_t waited;
};

enum fork_verdict {
	FORK_ALLOW,
	FORK_WAIT,
	FORK_OVER_CAP,
	FORK_DOOMED,
};

enum fork_verdict decide_fork(const struct fork_facts *facts);

/* After a refusal: until when further ones are put off, so that a fork bomb sleeps. */
#define LONGEST_REST (200 * MSEC)
int64_t decide_rest(int64_t rest_until, int64_t now);

/* True if a new login could not start a shell and a command. */
bool decide_crowded(int64_t cap, int64_t in_use);

/*
 * How many processes may live. Those that were there when the cap fell may stay, and are not
 * replaced. `before` is the last answer.
 */
int64_t decide_ceiling(int64_t before, int64_t cap, int64_t living);

/* Memory. */

struct suspect {
	int64_t own;	/* what its page tables show */
	int64_t shared; /* files in memory and buffers that it holds */
	bool dying;
	bool writing; /* it has just run, and can write to a file in memory */
};

enum blame {
	BLAME_NOBODY,
	BLAME_LARGEST,
	BLAME_WRITER,
};

struct memory_facts {
	int64_t use, allowed;
	int64_t unfreeable;    /* files that are left over, and that no death would free */
	int64_t files;	       /* the part of `use` that lies in files in memory */
	int64_t files_rise;    /* since the last look */
	int64_t others_rise;   /* the same for the rest of `use` */
	int64_t largest_alone; /* the most that one process has without those files */
};

enum blame decide_blame(const struct memory_facts *facts);

/* The suspect with the highest rank is the victim. One below 0 is never chosen. */
int64_t decide_rank(const struct suspect *suspect, enum blame blame);

/* CPU time. */

struct cpu_terms {
	int64_t percent;
	int64_t burst; /* nanoseconds of CPU time */
};

/* The CPU time that the sandbox earns in so much wall-clock time. */
int64_t decide_share(struct cpu_terms terms, int64_t time);
int64_t decide_full_balance(struct cpu_terms terms);
int64_t decide_balance(struct cpu_terms terms, int64_t balance, int64_t elapsed, int64_t used);
bool decide_in_debt(struct cpu_terms terms, int64_t balance, bool was_in_debt);

/* The percent of a core that the kernel is to allow until the next look; SETTING_OFF for all. */
int64_t decide_quota(struct cpu_terms terms, int64_t balance, int cores);

/* Pacing. */

#define SHORTEST_GAP (2 * MSEC)
#define LONGEST_GAP (100 * MSEC)
/* Of a run that is to have a report. */
#define TOTALS_GAP (10 * MSEC)
/* Growth of the estimate, as a part of the peak, that is worth an exact figure. */
#define PEAK_STEP 32

struct pacing_facts {
	int cores;
	int64_t memory_cap, memory_used; /* each cap is SETTING_OFF unless the meter upholds it */
	int64_t cpu_cap, balance;
	bool in_debt;
};

/* How long that many threads can be left alone, before they could get past a limit. */
int64_t decide_gap(const struct pacing_facts *facts, int threads);

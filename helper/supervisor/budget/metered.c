/* The back end for a sandbox without a cgroup. */
#include "supervisor/budget/backend.h"
#include "supervisor/budget/forks.h"
#include "supervisor/budget/metered_cpu.h"
#include "supervisor/budget/metered_forks.h"
#include "supervisor/budget/metered_memory.h"
#include "supervisor/budget/pacing.h"

/* Each poll reads the budget afresh. */
static int apply(struct sandbox *sandbox)
{
	pacing_wake(sandbox);
	return 0;
}

static void enforce(struct sandbox *sandbox)
{
	metered_memory_enforce(sandbox);
	metered_cpu_enforce(sandbox);
	forks_watch_tasks(sandbox);
}

static int64_t rest(struct sandbox *sandbox)
{
	bool metered = sandbox->budget.memory != SETTING_OFF || sandbox->budget.cpu != SETTING_OFF;

	/* No doorbell announces the end of a debt, or the child of a fork that is not trapped. */
	if (sandbox->cpu.in_debt || (metered && sandbox->untracked_logins > 0))
		return pacing_gap(sandbox, 0);
	/* Nor that a walk is still owed. */
	return metered_memory_rest(sandbox) ? NEVER : pacing_gap(sandbox, 0);
}

const struct backend metered_backend = {
	.apply = apply,
	.sweep = metered_forks_sweep,
	.settle = metered_forks_settle,
	.measure = metered_memory_measure,
	.fits = metered_memory_fits,
	.enforce = enforce,
	.rest = rest,
	.pause = metered_cpu_pause,
};

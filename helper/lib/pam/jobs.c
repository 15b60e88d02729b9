/* Whether the jobs that an account leaves with cron or at would be confined. */
#include "lib/pam/jobs.h"

#include "lib/base/text.h"

/* Each daemon is in /usr/sbin under the name of its PAM service. */
static const char *const services[][3] = {
	[SCHEDULER_CRON] = { "cron", "crond" },
	[SCHEDULER_AT] = { "atd" },
};

#define EXPLAIN(field, ...) (void)text_format(gap->field, sizeof(gap->field), __VA_ARGS__)

static bool line_confines(const struct stacks *stacks, const struct stack *stack,
			  const struct stack_line *ours, const char *conf,
			  const struct account *account, struct job_gap *gap)
{
	struct arguments arguments = stack_line_arguments(ours);
	const struct stack_line *skips = stack->lines;
	struct error ignored;

	while (skips < ours && !stack_line_can_skip(skips, ours))
		skips++;
	if (skips < ours) {
		EXPLAIN(cause, "%s at %s can skip " MODULE_NAME, skips->module, skips->place);
		EXPLAIN(fix, "move the line at %s above it", ours->place);
	} else if (!stack_line_refusal_counts(ours)) {
		EXPLAIN(cause, MODULE_NAME " at %s is optional or sufficient", ours->place);
		EXPLAIN(fix, "make that line `%s`", stacks_advised_line(stacks, conf, ours).text);
	} else if (!stack_line_reads(ours, conf)) {
		EXPLAIN(cause, "the line at %s reads another policy, %s", ours->place,
			arguments.conf);
		EXPLAIN(fix, "give that line conf=%s", conf);
	} else if (account->name && arguments_spare(&arguments, account, &ignored)) {
		EXPLAIN(cause, "the line at %s spares the account", ours->place);
		EXPLAIN(fix,
			"give that line the same exempt= and minimum_uid= as the other stacks");
	} else {
		return true;
	}
	return false;
}

static bool service_confines(const struct stacks *stacks, const char *conf,
			     const struct account *account, struct job_gap *gap)
{
	const struct stack *stack = stacks_in_force(stacks, gap->service);

	if (stack && stack->unread) {
		EXPLAIN(cause, "%s cannot be read", stack->unread);
		EXPLAIN(fix, "let every account read that file");
		return false;
	}
	EXPLAIN(cause, "the PAM stack of %s lacks " MODULE_NAME, gap->service);
	EXPLAIN(fix, "end /etc/pam.d/%s with the same `%s` line as the other stacks", gap->service,
		stacks_advised_line(stacks, conf, NULL).text);
	/* Backwards, so that the gap is that of the first line. */
	for (size_t i = stack ? stack->count : 0; i-- > 0;)
		if (stack_line_loads(&stack->lines[i], MODULE_NAME) &&
		    line_confines(stacks, stack, &stack->lines[i], conf, account, gap))
			return true;
	return false;
}

bool jobs_are_confined(const struct stacks *stacks, enum scheduler scheduler, const char *conf,
		       const struct account *account, struct job_gap *gap)
{
	bool uses_pam = false;

	/* Nothing tells which of two daemons will run the job, so both must confine it. */
	for (const char *const *service = services[scheduler]; *service; service++) {
		bool has_stack = stacks_find(stacks, *service);
		char daemon[32];

		gap->service = *service;
		text_format(daemon, sizeof(daemon), "/usr/sbin/%s", *service);
		if ((has_stack || access(daemon, F_OK) == 0) &&
		    !service_confines(stacks, conf, account, gap))
			return false;
		uses_pam |= has_stack;
	}
	/* A daemon that was built without PAM does not read the stack `other` either. */
	gap->service = services[scheduler][0];
	EXPLAIN(cause, "/etc/pam.d has no stack for %s, which may not use PAM", gap->service);
	EXPLAIN(fix, "install one that does, or restore its stack");
	return uses_pam;
}

/* A reported run starts from the same rlimits and signals, whatever its caller has set. */
#include "cli/run/run.h"
#include "launch/rlimits.h"

static const struct {
	int resource;
	enum setting_id setting; /* SET_COUNT if it has none */
	rlim_t usual;		 /* the soft limit without that setting */
	bool decides;		 /* a lower limit than the setting's would change verdicts */
} limits[] = {
	{ RLIMIT_STACK, SET_MAX_STACK, 8 * MIB, true },
	{ RLIMIT_FSIZE, SET_MAX_FILE_SIZE, RLIM_INFINITY, true },
	{ RLIMIT_CPU, SET_MAX_CPU_TIME, RLIM_INFINITY, true },
	{ RLIMIT_AS, SET_MAX_ADDRESS_SPACE, RLIM_INFINITY, true },
	{ RLIMIT_NOFILE, SET_MAX_OPEN_FILES, 1024, false },
	{ RLIMIT_NPROC, SET_MAX_TASKS, RLIM_INFINITY, false },
	{ RLIMIT_DATA, SET_COUNT, RLIM_INFINITY, false },
	{ RLIMIT_SIGPENDING, SET_COUNT, RLIM_INFINITY, false },
};

int run_reset_limits(const struct run *run, struct ticket *ticket, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		enum setting_id id = limits[i].setting;
		bool set = id != SET_COUNT && spec_number(run->spec, SET_ENFORCE) &&
			   spec_limited(run->spec, id);
		rlim_t wanted = set ? (rlim_t)rlimits_value(run->spec, id) : limits[i].usual;
		struct rlimit limit;

		if (getrlimit(limits[i].resource, &limit) < 0)
			return fail_errno(err, "cannot read a resource limit");
		/* Only root can raise a hard limit. */
		if (set && limits[i].decides && limit.rlim_max < wanted && !run->nested) {
			if (setrlimit(limits[i].resource, &(struct rlimit){ wanted, wanted }) == 0)
				continue;
			if (ticket_cannot_enforce(ticket, run->spec, id,
						  "the caller's hard limit (ulimit -H) is lower",
						  err) < 0)
				return -1;
		}
		/* This process needs room too. The command's lowers it to the setting. */
		limit.rlim_cur = MIN(MAX(wanted, limits[i].usual), limit.rlim_max);
		if (setrlimit(limits[i].resource, &limit) < 0)
			return fail_errno(err, "cannot reset a resource limit");
	}
	return 0;
}

int run_restore_signals(const struct run *run)
{
	sigset_t mask = run->signal_mask;

	if (sigaction(SIGCHLD, &run->on_child, NULL) < 0)
		return -1;
	for (int number = 1; run->spec->tallied && number < NSIG; number++) {
		sigdelset(&mask, number);
		/* nohup and `&` ignore these to keep the terminal from ending the job. */
		if (number != SIGHUP && number != SIGINT && number != SIGQUIT)
			(void)signal(number, SIG_DFL);
	}
	return sigprocmask(SIG_SETMASK, &mask, NULL);
}

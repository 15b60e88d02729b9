/*
 * RLIMIT_CPU kills with a plain SIGKILL. A timer for the same time on the same clock goes off in
 * the same tick, which tells that death from any other.
 */
#include "supervisor/budget/meter.h"

#include <sys/signalfd.h>

#include "supervisor/output/notice.h"

/* The low bits of a process's clock choose what it counts; 0 is the ticks, as RLIMIT_CPU does. */
#define CLOCK_KIND_BITS 3

/* The run whose RLIMIT_CPU the member has, or NULL if it has its login's. */
static struct nested_run *limiting_run(const struct member *member, int64_t *seconds)
{
	struct nested_run *run, *found = NULL;

	*seconds = member->login->max_cpu_time;
	FOREACH_RUN_OF(run, member) {
		int64_t own = clock_seconds(run->limits[SET_MAX_CPU_TIME]);

		own += own > 0 && run->watch.tallied;
		if (own > 0 && (*seconds <= 0 || own <= *seconds)) {
			*seconds = own;
			found = run;
		}
	}
	return found;
}

static void last_calls_ready(struct sandbox *sandbox, struct source *source, uint32_t events)
{
	struct signalfd_siginfo signal;

	(void)events;
	while (read(source->fd, &signal, sizeof(signal)) == sizeof(signal)) {
		struct member *member = member_find(sandbox, signal.ssi_int);
		struct limit_hit hit = { .setting = SET_MAX_CPU_TIME, .action = LIMIT_KILLED };
		struct nested_run *run;
		int64_t seconds;

		if (!member || member->dying || signal.ssi_code != SI_TIMER)
			continue;
		run = limiting_run(member, &seconds);
		hit.cap = hit.use = seconds * SECOND;
		hit.pid = member->pid;
		hit.command = member->stat.command;
		if (run)
			notice_run_limit(sandbox, run, &hit);
		else
			notice_limit(sandbox, &hit);
	}
}

int cpu_time_setup(struct sandbox *sandbox)
{
	sigset_t wanted;

	sigemptyset(&wanted);
	sigaddset(&wanted, CPU_TIME_SIGNAL);
	sandbox->meter.last_calls =
		(struct source){ signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK),
				 last_calls_ready };
	return events_add(sandbox, &sandbox->meter.last_calls);
}

/* Without a timer the process is ended all the same, and nobody is told. */
void cpu_time_watch(struct member *member)
{
	struct sigevent ring = { .sigev_notify = SIGEV_SIGNAL,
				 .sigev_signo = CPU_TIME_SIGNAL,
				 .sigev_value.sival_int = member->pid };
	struct itimerspec at = { 0 };
	int64_t seconds;

	(void)limiting_run(member, &seconds);
	at.it_value.tv_sec = (time_t)seconds;
	member->has_last_call =
		seconds > 0 && member->clock &&
		timer_create(member->clock & ~CLOCK_KIND_BITS, &ring, &member->last_call) == 0;
	if (member->has_last_call)
		(void)timer_settime(member->last_call, TIMER_ABSTIME, &at, NULL);
}

void cpu_time_part(struct sandbox *sandbox, struct member *member)
{
	if (!member->has_last_call)
		return;
	last_calls_ready(sandbox, &sandbox->meter.last_calls, 0);
	(void)timer_delete(member->last_call);
}

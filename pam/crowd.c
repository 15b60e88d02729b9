/*
 * What an account's logins may cost the host before they have a budget. Cron starts every job that
 * is due at once, so one that is past these bounds must be refused without running any program.
 */
#include <string.h>
#include <syslog.h>

#include "module.h"

/* A whole crontab each minute, and some more for at and for the host's own crontabs. */
#define JOBS_A_MINUTE (TURNS_QUEUE_LENGTH + 20)
#define JOB_RATE ((struct rate_limit){ JOBS_A_MINUTE, 60 * SECOND / JOBS_A_MINUTE })

int crowd_queue(pam_handle_t *pamh, struct host host, uid_t uid, enum turn_rate rate, int *place,
		struct error *err)
{
	int64_t denied;

	*place = turns_open(DEFAULT_STATE_DIR, uid);
	if (*place < 0)
		pam_syslog(
			pamh, LOG_WARNING,
			"cannot bound the waiting logins of uid %u: cannot use " DEFAULT_STATE_DIR
			"/" TURNS_FOLDER ": %s",
			uid, strerror(errno));
	if (!turns_take(*place, host.batch ? TURN_JOB : TURN_LOGIN, TURNS_QUEUE_LENGTH))
		return fail(err, "%d %s of this account are already waiting to start; %s",
			    TURNS_QUEUE_LENGTH, host.batch ? "cron or at jobs" : "logins",
			    host.batch ? "schedule fewer for one time" : "start fewer at once");
	if (host.batch && !turns_rate_allows(*place, rate, JOB_RATE, &denied))
		return fail(err, "an account may start %d cron or at jobs a minute; schedule fewer",
			    JOBS_A_MINUTE);
	return 0;
}

bool crowd_records_refusal(struct host host, uid_t uid, int64_t *suppressed)
{
	/* The other hosts run under their caller's rlimits, where a write could end them. */
	AUTO_CLOSE int turns = host.batch || host.carrier ? turns_open(DEFAULT_STATE_DIR, uid) : -1;

	return turns_rate_allows(turns, host.batch ? RATE_REFUSED_JOBS : RATE_REFUSED_LOGINS,
				 REFUSAL_RATE, suppressed);
}

/* What the logins lack of their policy. */
#include "supervisor/logins/degraded.h"

#include "lib/base/log.h"
#include "supervisor/state/notice.h"

void degraded_gather(const struct sandbox *sandbox, struct lacks *lacks)
{
	const struct login *login;

	/* The list runs from the newest to the oldest. */
	LIST_FOREACH(login, &sandbox->logins, link) {
		struct lacks older = login->lacks;

		lacks_merge(&older, lacks);
		*lacks = older;
	}
}

/* The module logs a warning for each. Only a failure is also an event of the account's history. */
void degraded_note_login(struct sandbox *sandbox, struct login *login, const struct lacks *lacks)
{
	struct lacks known = { 0 };

	degraded_gather(sandbox, &known);
	for (const struct lack *lack = lacks->items; lack < lacks->items + lacks->count; lack++) {
		const struct lack *first = lacks_find(&known, lack->setting);

		/* A later login knows that the sandbox began without it, and the first knew why. */
		if (lack->origin != LACK_CHANGE || !first || first->origin != LACK_FAILURE)
			first = lack;
		lacks_add(&login->lacks, first->setting, first->origin, first->cause);
		if (lack->origin == LACK_FAILURE)
			notice_log(sandbox, LOG_WARNING, "degraded", "setting=%s error=%s",
				   log_value(lack->setting).text, log_value(lack->cause).text);
	}
}

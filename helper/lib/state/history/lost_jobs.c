/* What was killed or ended. */
#include "lib/state/history/events.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/text.h"

static const char *why_ended(const char *reason)
{
	static const char *const words[][2] = {
		{ "stop", "the sandbox was stopped" },
		{ "stale", "the policy had changed" },
		{ "replaced", "a newer login needed its place" },
		{ "logind", "logind ended its session" },
		{ "on_logout", "the last login had ended (on_logout)" },
		{ "failure", "the sandbox failed" },
		{ "supervisor-died", "the sandbox's supervisor died" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strcmp(reason, words[i][0]) == 0)
			return words[i][1];
	return NULL;
}

static void describe_kill(char *out, size_t size, const struct history_event *event)
{
	const char *limit = history_event_text(event, "limit");
	int64_t pid = history_event_number(event, "pid"), cap = history_event_number(event, "cap");
	char who[96] = "a process", of[64] = "";

	if (pid > 0)
		text_format(who, sizeof(who), "%s (pid %" PRId64 ")",
			    history_event_text(event, "command"), pid);
	if (strcmp(limit, "max_memory") == 0 && cap > 0)
		text_format(of, sizeof(of), " of %s", text_size(cap).text);
	if (strcmp(limit, "host_memory") == 0 || strcmp(limit, "pool_memory") == 0)
		text_format(out, size, "%s was killed when the %.4s ran out of memory", who, limit);
	else
		text_format(out, size, "%s was killed by %s%s", who, limit, of);
}

static bool describe(char *out, size_t size, const struct history_event *event, bool unseen)
{
	int64_t processes = history_event_number(event, "processes");
	const char *reason = history_event_text(event, "reason"), *why = why_ended(reason);

	if (strcmp(event->name, "limit") == 0) {
		describe_kill(out, size, event);
		return history_event_has(event, "action", "killed") &&
		       !(unseen && history_event_has(event, "seen", "yes"));
	}
	if (processes <= 0 ||
	    (strcmp(event->name, "end") != 0 && strcmp(event->name, "failure") != 0))
		return false;
	text_format(out, size, "%" PRId64 " process%s ended: %s%s", processes,
		    processes == 1 ? " was" : "es were", why ? why : reason,
		    why ? "" : " was reached");
	return true;
}

static void add(struct lost_jobs *lost, const struct history_event *event, const char *text)
{
	struct lost_job *job;

	if (lost->count == LOST_JOBS_SHOWN)
		memmove(lost->latest, lost->latest + 1, --lost->count * sizeof(*job));
	job = &lost->latest[lost->count++];
	lost->total++;
	job->time = event->time;
	text_escape(job->text, sizeof(job->text), text);
}

void lost_jobs_find(struct lost_jobs *lost, struct history_reader *reader, uid_t uid, int64_t since,
		    bool unseen)
{
	struct lost_jobs before_stop = { 0 };
	struct history_event event;
	char text[sizeof(lost->latest[0].text)];

	*lost = before_stop;
	while (history_event_next(reader, &event)) {
		/* A `stop` follows the ends that it caused. One's own is no loss. */
		if (strcmp(event.name, "stop") == 0 &&
		    history_event_number(&event, "by_uid") == uid)
			*lost = before_stop;
		if (event.time >= since && describe(text, sizeof(text), &event, unseen))
			add(lost, &event, text);
		if (strcmp(event.name, "end") != 0 || !history_event_has(&event, "reason", "stop"))
			before_stop = *lost;
	}
}

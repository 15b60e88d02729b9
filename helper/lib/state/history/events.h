/* An account's events, one a line: "v1 CHECKSUM TIME event=EVENT key=value ...", as in syslog. */
#pragma once

#include "lib/state/history/store.h"

#define EVENT_LINE_SIZE 1536
#define EVENT_MAX_PAIRS 24

struct history_event {
	int64_t time;
	off_t offset;
	const char *name;
	size_t count;
	struct {
		const char *key, *value;
	} pairs[EVENT_MAX_PAIRS];
	char text[EVENT_LINE_SIZE];
};

/*
 * To a file that is open with O_RDWR | O_APPEND. An account that floods its history has a `flood`
 * recorded instead, so that it cannot push out its own past. -1 with errno set on failure.
 */
MUST_CHECK int history_event_append(int fd, const char *name, const char *pairs);

/* The same for a limit that killed a process. `seen`: a terminal showed it at the time. */
MUST_CHECK int history_kill_append(int fd, const char *pairs, bool seen);

/* False at the end, which a line that is still being written is too. */
bool history_event_next(struct history_reader *reader, struct history_event *event);

/* "" and 0 for a key that the event lacks. */
const char *history_event_text(const struct history_event *event, const char *key);
int64_t history_event_number(const struct history_event *event, const char *key);
bool history_event_has(const struct history_event *event, const char *key, const char *value);

/* The events in which an account lost work, in words for its user. */
#define LOST_JOBS_SHOWN 5

struct lost_jobs {
	size_t total;
	size_t count; /* the latest, oldest first */
	struct lost_job {
		int64_t time;
		char text[200];
	} latest[LOST_JOBS_SHOWN];
};

/* Reads to the end. With `unseen`, leaves out the kills that a terminal showed at the time. */
void lost_jobs_find(struct lost_jobs *lost, struct history_reader *reader, uid_t uid, int64_t since,
		    bool unseen);

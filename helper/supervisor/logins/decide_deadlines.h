/* The decisions about logins, deadlines and idleness. Each depends on its arguments alone. */
#pragma once

#include "lib/base/clock.h"
#include "lib/wire/protocol.h"

/* True if `open` logins leave no room for another. */
bool decide_logins_full(int64_t max_logins, size_t open);

/* Why a named run that asks for these terms cannot join a sandbox of that age, or NULL. */
const char *decide_run_mismatch(const struct terms *terms, struct budget budget, int64_t age,
				const struct terms *asked);

/* sshd opens further sessions on a connection without asking PAM, and so without a new login. */
enum shared_session {
	SHARED_ADMIT,
	SHARED_DENIED,
	SHARED_OLD_WALLS,
	SHARED_FULL,
};

/* `walls` are the connection's. `open` counts the sessions of all connections, but not this one. */
enum shared_session decide_shared_session(const struct terms *terms, uint64_t walls, size_t open);

/*
 * Whether a final rule that started at `since` ends a login. `settled` is the start of a final rule
 * that every login has been found to obey, or 0; another one then ends only what it walls in anew.
 */
bool decide_final_ends(int64_t settled, int64_t since, bool older, bool other_walls);

#define LONGEST_WARNING (300 * SECOND)

enum stage {
	STAGE_FAR,
	STAGE_WARN,
	STAGE_DUE
};

struct countdown {
	enum stage stage;
	int64_t next; /* when to look again, or NEVER */
};

/*
 * STAGE_WARN comes a quarter of `length` before the deadline, or LONGEST_WARNING before it
 * if that is later, and only if a warning is still wanted.
 */
struct countdown decide_countdown(int64_t now, int64_t deadline, int64_t length, bool warn);

/* What a sandbox has done between two looks. */
struct activity {
	int64_t elapsed, cpu; /* nanoseconds */
	int64_t bytes;
	bool terminal, paused, throttled;
};

bool decide_active(const struct activity *activity);

/* The time between two looks, for that idle_timeout. */
int64_t decide_idle_gap(int64_t timeout);

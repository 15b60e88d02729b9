/* What the table of settings says about each. */
#pragma once

#include "lib/spec/settings.h"

enum setting_type {
	TYPE_COUNT,
	TYPE_SIZE,
	TYPE_PERCENT,
	TYPE_DURATION,
	TYPE_TIME,
	TYPE_BOOLEAN,
	TYPE_CHOICE,
	TYPE_PATH,
	TYPE_MESSAGE,
	/* The rest are lists. */
	TYPE_NUMBERS,
	TYPE_PATHS,
	TYPE_SYSCALLS,
	TYPE_SETTINGS,
	TYPE_ON_EXEC,
	TYPE_WORDS, /* strings, each of which the row's check() accepts */
	TYPE_ENV,   /* strings of the form NAME=value */
};

enum setting_trait {
	ZERO_IS_LITERAL = 1 << 0, /* 0 does not switch it off */
	LOGIN_ONLY = 1 << 1,	  /* `run` has no flag for it */
	NEVER_EMPTY = 1 << 2,
	ALLOW_LIST = 1 << 3, /* an empty list differs from none */
	SUPERVISED = 1 << 4, /* the supervisor is told its number: see struct terms */
	NO_WALL = 1 << 5,    /* it is not fixed at entry, so a change makes no login stale */
	NOT_NESTED = 1 << 6, /* a run inside a sandbox, which has no supervisor, cannot have it */
	EXPANDED = 1 << 12,  /* of words: ~ and the % marks are filled in, as in a path */
	OF_RAM = 1 << 13,    /* of a size: it may be a percentage of the host's memory */
	FRACTIONS = 1 << 7,  /* a duration that need not be whole seconds */
	RELOADABLE = SUPERVISED | NO_WALL,
};

/* What a host may lack. `check` has a probe for each. */
enum feature {
	FEATURE_LISTENER,
	FEATURE_KILLABLE,
	FEATURE_RESTART,
	FEATURE_PIDFD,
	FEATURE_LANDLOCK,
	FEATURE_PORTS,
	FEATURE_MOUNT_NS,
	FEATURE_NET_NS,
	FEATURE_IPC_NS,
	FEATURE_USER_NS,
	FEATURE_OVERLAY,
	FEATURE_LOOP,
	FEATURE_COUNT
};

#define NEEDS(feature) (1U << FEATURE_##feature)

struct setting_info {
	const char *name;
	enum setting_type type;
	int64_t min, max; /* of the number, or of each number in the list */
	int64_t initial;
	const char *help;
	char letter;
	unsigned int traits;
	unsigned int needs;	  /* NEEDS() of each feature that it rests on */
	const char *const *words; /* of a choice; ends with NULL */
	const char *argument;	  /* for --help, where the type does not say enough */
	/* Judges each word, or a message. Its error does not name the setting. */
	int (*check)(const char *text, struct error *err);
};

const struct setting_info *setting_info(enum setting_id id);

static inline bool setting_has(enum setting_id id, enum setting_trait trait)
{
	return (setting_info(id)->traits & trait) == trait;
}

static inline bool setting_is_list(enum setting_id id)
{
	return setting_info(id)->type >= TYPE_NUMBERS;
}

/* True for the numbers that "unlimited" switches off. */
static inline bool setting_is_limit(enum setting_id id)
{
	return setting_info(id)->type <= TYPE_TIME;
}

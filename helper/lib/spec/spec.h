/* The specification: who is confined and how. */
#pragma once

#include "lib/spec/account.h"
#include "lib/spec/pool.h"
#include "lib/spec/settings.h"

#define DEFAULT_RUNTIME_DIR "/run/sandlock"
#define DEFAULT_STATE_DIR "/var/lib/sandlock"
#define DEFAULT_HISTORY ((int64_t)90 * 86400)
#define MAX_HISTORY ((int64_t)100 * 365 * 86400)

enum spec_kind {
	SPEC_LOGIN, /* a PAM session */
	SPEC_RUN,   /* sandlock run */
};

/* What rules in time mean for the account, as Unix times. */
struct spec_timing {
	int64_t next_change; /* when a rule that names it next starts or ends; 0 if never */
	int64_t final_since; /* the latest start of a final rule that matches; 0 if none is in time
			      */
	char *final_rule;    /* FILE:LINE of that rule; NULL if no final rule matches */
	bool final_timed;    /* a final rule that matches has from, until or hours */
};

struct spec {
	enum spec_kind kind;
	struct account account;
	char *runtime_dir;
	char *state_dir;
	int64_t history; /* how long records are kept, in seconds; 0 for none */
	struct pool pool;
	struct spec_timing timing;
	struct timeline *timeline; /* what the sandbox gets at other times; or NULL */
	bool tallied, called_back; /* of a run, as in struct wire_session */
	struct settings settings;  /* paths are absolute once spec_finish() has passed */
};

/* An empty specification with the built-in defaults. Allocates nothing. */
void spec_init(struct spec *spec, enum spec_kind kind);
void spec_free(struct spec *spec);
#define AUTO_SPEC __attribute__((cleanup(spec_free)))

/* Expands ~, %u and %U, fills in the folders that are still NULL, and validates the whole. */
MUST_CHECK int spec_finish(struct spec *spec, struct error *err);

/* True if best_effort lists the setting. */
bool spec_best_effort(const struct spec *spec, enum setting_id id);

static inline const struct setting_value *spec_value(const struct spec *spec, enum setting_id id)
{
	return &spec->settings.values[id];
}

static inline int64_t spec_number(const struct spec *spec, enum setting_id id)
{
	return spec->settings.values[id].number;
}

static inline bool spec_limited(const struct spec *spec, enum setting_id id)
{
	return spec_number(spec, id) != SETTING_OFF;
}

static inline bool spec_lists(const struct spec *spec, enum setting_id id, const char *word)
{
	return value_lists(spec_value(spec, id), word);
}

static inline bool spec_has_allow_list(const struct spec *spec)
{
	return spec_value(spec, SET_FS_READABLE)->given || spec_value(spec, SET_FS_WRITABLE)->given;
}

/* A run with --user, --report or --callback, whose command is taken to be someone else's. */
static inline bool spec_is_graded(const struct spec *spec)
{
	return spec->kind == SPEC_RUN && (spec->tallied || spec->account.uid != getuid());
}

/* A run, and a login without walls, has no use for account_tools. */
static inline bool spec_has_broker(const struct spec *spec)
{
	return spec->kind == SPEC_LOGIN && spec_number(spec, SET_ENFORCE) &&
	       spec_value(spec, SET_ACCOUNT_TOOLS)->count > 0;
}

/* Fails with the reason if deny_login or not_after keeps the account out at this moment. */
MUST_CHECK int admission_check(const struct spec *spec, struct error *err);

/*
 * True under a final rule with dates or hours, such as an exam's. Nothing that the account has
 * arranged beforehand may then start by itself.
 */
bool admission_is_sealed(const struct spec *spec);

/* Fails with the reason if the account's cron and at jobs are kept out. */
MUST_CHECK int admission_check_job(const struct spec *spec, struct error *err);

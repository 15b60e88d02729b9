/*
 * The compiled policy: a file of records from which a login takes only the rules that can concern
 * its account. sandlock-compiler makes it, and keeps the last that was valid.
 */
#pragma once

#include <limits.h>

#include "lib/base/text.h"
#include "lib/policy/policy.h"
#include "lib/policy/records.h"

/* Not under state_dir, which only the policy can tell. */
#define COMPILED_FOLDER DEFAULT_STATE_DIR "/.policy"
/* Of every record but RECORD_TEXTS, which a later release has to be able to read. */
#define COMPILED_FORMAT 4
#define COMPILED_NOT_STORED "the policy was not stored for on_error=last_good"

/* Each kind of record: what it is found by, and what it holds. */
enum record_kind {
	RECORD_STAMPS = 's',   /* policy's path: format, settled, host; each path, type, stamp */
	RECORD_TEXTS = 't',    /* policy's path: when it was stored; each file's path and text */
	RECORD_PROBLEMS = 'e', /* nothing: what is wrong with the files. It is never stored */
	RECORD_UNSERVED =
		'f',	   /* nothing: why the last good policy is withheld. Never stored either */
	RECORD_TOP = 'h',  /* nothing: format, and what the policy has outside its rules */
	RECORD_RULE = 'r', /* a rule's number: the rule */
	RECORD_PROFILE = 'p',  /* a profile's name: the profile */
	RECORD_USER = 'u',     /* an account's name: the numbers of the rules that name it */
	RECORD_GROUP = 'n',    /* a group's name: the same */
	RECORD_UIDS = 'i',     /* nothing: each first uid, last uid and rule's number */
	RECORD_PREFIXES = 'w', /* nothing: each wildcard's start and rule's number */
	RECORD_GID = 'g',      /* a gid: the names of the local groups that have it */
	RECORD_MEMBER = 'm',   /* an account's name: the names of the local groups that list it */
	RECORD_MANAGERS = 'a', /* nothing: each name in any `managers`, once */
	RECORD_REMOTE = 'x',   /* nothing: the names of the groups that only NSS can tell */
};

void compiled_path(char out[PATH_MAX], const char *conf);

/* Opens the stored copy, or sets `damaged`. The caller closes stored->fd. */
void compiled_open(struct records *stored, const char *conf);

/* The files as they were read. It starts as zeros, and the caller frees `record`. */
struct compiled_stamps {
	void *record;
	int64_t format, host;
	bool settled;
	struct reader files;
};

void compiled_read_stamps(struct compiled_stamps *stamps, struct records *records,
			  const char *conf);

/* True if it was made from the files as they are now, and they are still root's alone. */
bool compiled_is_fresh(const struct compiled_stamps *stamps);

/* True if one of the policy's files has changed since. A last good policy has no stamps to tell. */
bool compiled_was_edited(const struct compiled_stamps *stamps);

/* What the module learns of an account. It starts as zeros. */
struct compiled_match {
	char *state_dir;
	int64_t history;
	bool enforce;	 /* of a confined account */
	uint32_t *rules; /* in order, the numbers of those that can concern it at any time */
	size_t rule_count;
};

/*
 * The verdict that policy_resolve() gives now, without looking at any setting but `exempt` and
 * `enforce`. It means nothing if records->damaged is set afterwards, as it is by records that hold
 * no policy.
 */
MUST_CHECK enum verdict compiled_match(struct compiled_match *match, struct records *records,
				       const struct account *account, struct error *err);
void compiled_match_free(struct compiled_match *match);

/*
 * A policy with the rules that compiled_match() found. Resolving it for that account gives what the
 * whole would. NULL if the records are damaged.
 */
struct policy *compiled_load(struct records *records, const uint32_t *rules, size_t rule_count);

/* The name by which a number is looked up. */
struct short_text compiled_key(int64_t number);

/*
 * What root and managers have set for an account's logins: its meaning, and the file
 * STATE_DIR/overrides/UID that keeps it. While a supervisor runs, only that writes the file;
 * otherwise root does, holding the address's lock. Times are Unix times.
 */
#pragma once

#include "lib/base/clock.h"
#include "lib/state/log_value.h"
#include "lib/wire/timeline.h"

/* In STATE_DIR. It has each account's balance of CPU time, in a file named by the uid. */
#define BALANCES_FOLDER ".balances"

/* What the policy says. A final rule's deadline is not a standing one, even at the same time. */
struct deadline {
	int64_t not_after; /* may be SETTING_OFF */
	enum deadline_kind kind;
};

/* `phase` is the one that holds, or NULL. */
static inline struct deadline overrides_deadline_in(const struct phase *phase, int64_t not_after)
{
	return (struct deadline){ not_after,
				  phase && phase->final ? DEADLINE_FINAL : DEADLINE_ORDINARY };
}

/*
 * When access ends, with the extension. The account's timeline, if it has one, tells a deadline
 * that was moved from another.
 */
int64_t overrides_deadline(const struct overrides *overrides, const struct timeline *timeline,
			   struct deadline deadline);

/* The one that was given last, or NULL. */
static inline const struct extension *overrides_last_extension(const struct overrides *overrides)
{
	return overrides->extension_count ? &overrides->extension[overrides->extension_count - 1]
					  : NULL;
}

/* The lowest of the restrictions that hold, and when the first of them ends (0: never). */
struct budget overrides_budget(const struct overrides *overrides, int64_t now);
int64_t overrides_next_end(const struct overrides *overrides, int64_t now);

/*
 * Moves one of the account's deadlines, or puts them back. `deadline` is what the policy gives it
 * now. One that has passed is moved from now. A manager reaches only those under which they manage.
 */
MUST_CHECK int overrides_extend(struct overrides *overrides, const struct timeline *timeline,
				struct deadline deadline, const struct extend_request *request,
				int64_t now, struct error *err);

/* With `seconds` of 0 it holds until it is reset. */
MUST_CHECK int overrides_restrict(struct overrides *overrides, struct budget budget,
				  int64_t seconds, int64_t now, uid_t by, struct error *err);

/* The key=value pairs of the records of `extend` and `restrict`. */
struct log_value overrides_log_restriction(const struct budget *budget, int64_t seconds);
struct log_value overrides_log_extension(const struct overrides *overrides,
					 const struct extend_request *request);

/* No file, and one for an earlier account with that uid, both mean that nothing is set. */
MUST_CHECK int overrides_read(struct overrides *overrides, const char *state_dir, uid_t uid,
			      const char *account, struct error *err);

/* Adds each uid that may have something set. */
MUST_CHECK int overrides_list(const char *state_dir, struct uids *uids, struct error *err);

/* In one step, and also on a full disk. With nothing set, it removes the file. */
MUST_CHECK int overrides_write(const struct overrides *overrides, const char *state_dir, uid_t uid,
			       const char *account, struct error *err);

/* For root. The folder is closed to all but the supervisors: who has extra time is private. */
MUST_CHECK int overrides_make_folder(const char *state_dir, struct error *err);

/* Adds to *not_after the stored extension of the account, whose timeline is in the specification.
 */
MUST_CHECK int overrides_find_deadline(const struct spec *spec, int64_t *not_after,
				       struct error *err);

/* admission_check(), with the account's extension. The file is read only after the deadline. */
MUST_CHECK int overrides_admit(const struct spec *spec, struct error *err);

/* overrides_reserve.c: room that is set aside while the disk still has some. Failures set errno. */

/* In STATE_DIR. */
#define RESERVE_FILE ".overrides-reserve"
#define RESERVE_SLOT_SIZE 2048

/* For root. `group` is the supervisors'. */
MUST_CHECK int reserve_make(const char *state_dir, gid_t group);

/* 1 if it has a text for the uid, which then stands in for the uid's file; 0 if not; -1. */
MUST_CHECK int reserve_get(const char *state_dir, uid_t uid, char text[RESERVE_SLOT_SIZE]);

/* Replaces the uid's text in one step. NULL removes it. */
MUST_CHECK int reserve_put(const char *state_dir, uid_t uid, const char *text);

/* Adds the uids that it has a text for. */
MUST_CHECK int reserve_list(const char *state_dir, struct uids *uids, struct error *err);

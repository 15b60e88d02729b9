/* Room for overrides that is set aside while the disk still has some. Failures set errno. */
#pragma once

#include "lib/spec/uids.h"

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

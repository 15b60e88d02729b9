/* Root's part in recording. Nothing here can fail a login. */
#pragma once

#include "lib/spec/spec.h"
#include "lib/state/history/host_record.h"
#include "lib/wire/helper_messages.h"

/* Before a login: makes the account's files, for its supervisor to open and its walls to allow. */
void history_admit(const struct spec *spec);

/* An event that no supervisor records, unless `history` is 0. -1 with errno set on failure. */
MUST_CHECK int history_record(int store, const char *account, uid_t uid, const char *event,
			      const char *pairs);

void history_record_refusal(const struct helper_request *refusal);

/* Starts sandlock-expire, and does not wait for it. A failure is logged, and gives -1. */
pid_t history_start_expiry(int store, const struct host_record *host_record);

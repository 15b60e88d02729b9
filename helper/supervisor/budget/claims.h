/* Memory that was granted and has not been touched yet. */
#pragma once

#include "supervisor/state/sandbox.h"

/* The member's thread has been granted so many bytes. */
void claim_add(struct sandbox *sandbox, struct member *member, pid_t tid, int64_t bytes);

/* Before a sample, so that one which is taken after the call is known to be. */
void claim_check_call(struct member *member);

/* The member was sampled, and has grown by so many bytes. */
void claim_update(struct sandbox *sandbox, struct member *member, int64_t grown);

/* By how much its claim is too high for the moment. Dear: for when claims alone are in the way. */
int64_t claim_being_unmapped(const struct member *member);

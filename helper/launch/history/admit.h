/* Root's part in recording. Nothing here can fail a login: trouble is logged, and that is all. */
#pragma once

#include "lib/protocol/wire.h"
#include "lib/spec/spec.h"

/* Before a login: makes the account's files, for its supervisor to open and its walls to allow. */
void history_admit(const struct spec *spec);

void history_record_refusal(struct wire_refusal *refusal);

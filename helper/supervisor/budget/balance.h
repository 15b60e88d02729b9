/* Carrying an account's balance of CPU time from one sandbox of its logins to the next. */
#pragma once

#include "supervisor/state/sandbox.h"

/* As root. If there can be no file, this sandbox starts with nothing in store. */
void balance_load(struct sandbox *sandbox, const struct spec *spec);

/* After each settlement. It writes only once enough has been spent, so never while nothing runs. */
void balance_follow(const struct sandbox *sandbox, int64_t used);

void balance_save(const struct sandbox *sandbox);

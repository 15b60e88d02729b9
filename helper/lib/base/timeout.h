/* How long to wait for another process. */
#pragma once

#include <stdint.h>

/*
 * `usual`, or up to ten times that on a crowded machine: when a whole class logs in at once, each
 * step waits for a core, and a deadline that is meant for a hang would refuse healthy logins.
 */
int64_t timeout_under_load(int64_t usual);

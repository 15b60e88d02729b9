/* Reading what the members use: often while they run, and never while they sleep. */
#pragma once

#include "supervisor/state/sandbox.h"

/* A member comes, or goes. */
void meter_welcome(struct sandbox *sandbox, struct member *member);
void meter_part(struct sandbox *sandbox, struct member *member);

/* Something is happening: makes sure that a poll follows soon. */
void meter_wake(struct sandbox *sandbox);
void meter_doorbell(struct sandbox *sandbox, pid_t pid);

/* Samples every member that has run, and applies the memory and CPU limits. */
void meter_poll(struct sandbox *sandbox);

/* How long the sandbox can be left alone, even if it fills every core. */
int64_t meter_leeway(const struct sandbox *sandbox);

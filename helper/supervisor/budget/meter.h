/* Reading what the members use: often while they run, and never while they sleep. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Samples every member that has run, and applies the memory and CPU limits. */
void meter_poll(struct sandbox *sandbox);

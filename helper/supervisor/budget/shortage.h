/* Processes that the kernel killed for want of memory: which, and whose memory ran out. */
#pragma once

#include "supervisor/state/sandbox.h"

void shortage_begin(struct sandbox *sandbox);
void shortage_note_departure(struct sandbox *sandbox, const struct member *member);

/* At each poll, with a cgroup and without. */
void shortage_watch_cgroup(struct sandbox *sandbox);
void shortage_watch_host(struct sandbox *sandbox);

/* The descriptors that the event loop watches. */
#pragma once

#include "supervisor/state/sandbox.h"

MUST_CHECK int events_add(struct sandbox *sandbox, struct source *source);
void events_remove(struct sandbox *sandbox, struct source *source);
void events_close(struct sandbox *sandbox, struct source *source);

/* False, with EMFILE, for the last few descriptors: without them the meter would be blind. */
bool events_can_keep(const struct sandbox *sandbox, int fd);

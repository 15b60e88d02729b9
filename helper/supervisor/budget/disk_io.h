/* What the members move to and from storage, in meter.disk. Only the history needs it. */
#pragma once

#include "supervisor/state/sandbox.h"

void disk_io_arrive(struct sandbox *sandbox, const struct member *member);
/* False if it read nothing. */
bool disk_io_sample(struct sandbox *sandbox, struct member *member);
void disk_io_part(struct sandbox *sandbox, struct member *member, bool reaped_inside);

/* Reading one member's figures. */
#pragma once

#include "supervisor/state/sandbox.h"

void sample_member(struct sandbox *sandbox, struct member *member, int64_t now);

/* A member comes, or goes. */
void sample_arrival(struct sandbox *sandbox, struct member *member);

void sample_departure(struct sandbox *sandbox, struct member *member);

/* Brings its bytes_read and bytes_written up to date, unless that could mean a long wait. */
void sample_io(struct sandbox *sandbox, struct member *member);

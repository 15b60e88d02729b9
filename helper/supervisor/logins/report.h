/* The supervisor's account of its sandbox, for `list`, `status` and `top`. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Fills a zeroed report with fresh figures. */
void report_fill(struct sandbox *sandbox, struct report *report, bool with_processes);

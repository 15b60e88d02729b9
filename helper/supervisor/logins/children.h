/* The supervisor's own children and tracees. */
#pragma once

#include "supervisor/state/sandbox.h"

/* Deals with each that has stopped or ended. */
void children_collect(struct sandbox *sandbox);

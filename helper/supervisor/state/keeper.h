/* The keeper: a second process whose only job is to end the sandbox if the supervisor dies. */
#pragma once

#include "lib/base/util.h"

struct sandbox;

MUST_CHECK int keeper_start(struct sandbox *sandbox);

/* The first keeper is older than the cgroup. */
MUST_CHECK int keeper_give_cgroup(const struct sandbox *sandbox);

/* The sandbox is over: lets the keeper go and waits for it. */
void keeper_dismiss(struct sandbox *sandbox);

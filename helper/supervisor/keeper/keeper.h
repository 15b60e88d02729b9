/* The keeper: a second process whose only job is to end the sandbox if the supervisor dies. */
#pragma once

#include "lib/sandbox/purge.h"

struct sandbox;

MUST_CHECK int keeper_start(struct sandbox *sandbox);

/* The first keeper is older than the cgroup. */
MUST_CHECK int keeper_give_cgroup(struct sandbox *sandbox, struct purge_cgroup cgroup);

/* The sandbox is over: lets the keeper go and waits for it. */
void keeper_dismiss(struct sandbox *sandbox);

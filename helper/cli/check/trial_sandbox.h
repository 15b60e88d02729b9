/* The sandbox that a trial's process is in, as the kernel and its supervisor tell from outside. */
#pragma once

#include "lib/spec/spec.h"

struct trial_sandbox {
	pid_t supervisor;
	bool has_cgroup;
	bool own_mounts, own_network;
	bool filtered;		  /* it has a seccomp filter that the caller has not */
	int64_t terms[SET_COUNT]; /* of the supervised settings, as they are in force */
};

bool trial_is_confined(pid_t pid);
MUST_CHECK int trial_examine(pid_t pid, const struct spec *spec, struct trial_sandbox *sandbox,
			     struct error *err);

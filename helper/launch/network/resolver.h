/* The process that looks up a sandbox's names, outside the sandbox and without privilege. */
#pragma once

#include "launch/network/rules.h"

/*
 * Starts it, and fills in its first answers and failures. Returns the socket on which it sends
 * later answers, for the firewall. It exits when that closes. Unless `hosts` is -1, it keeps the
 * allowed names in that file too.
 */
MUST_CHECK int resolver_start(struct net_rules *rules, int hosts, pid_t supervisor,
			      int64_t deadline, struct error *err);

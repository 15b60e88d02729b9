/* The names in the address rules: looking them up, and keeping the answers current. */
#pragma once

#include <netdb.h>

#include "launch/network/rules.h"

/* How long a login, or `explain`, waits for them. */
#define NAMES_FIRST_WAIT (2 * SECOND)

/* Zero it before the first round. */
struct names {
	struct lookup *lookups[FIREWALL_MAX_RULES]; /* those under way */
	int64_t seen[FIREWALL_MAX_ANSWERS];	    /* when each answer was last given */
	int64_t answered[FIREWALL_MAX_RULES];	    /* and when each rule's name last had any */
};

/*
 * One round: updates rules->request.answers, and each name's `failure`. A lookup that is not over
 * by the deadline goes on, and the next round takes it up.
 */
void names_look_up(struct names *names, struct net_rules *rules, int64_t deadline);

/*
 * After a round of lookups: writes the /etc/hosts of a sandbox that has no DNS, with the names of
 * net_allow and then the host's lines. -1 with errno set on failure.
 */
MUST_CHECK int hosts_write(int fd, const struct net_rules *rules, const struct names *names);

/*
 * Starts the process that looks the names up, outside the sandbox and without privilege, and fills
 * in its first answers and failures. Returns the socket on which it sends later answers, for the
 * firewall. It exits when that closes. Unless `hosts` is -1, it keeps the allowed names in that
 * file too.
 */
MUST_CHECK int resolver_start(struct net_rules *rules, int hosts, pid_t supervisor,
			      int64_t deadline, struct error *err);

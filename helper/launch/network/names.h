/* Looking up the names of the address rules, all at once. */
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

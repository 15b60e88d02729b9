/* Whether a sandbox would reach a destination, by the very rules that a login would get. */
#pragma once

#include "launch/network/rules.h"

struct net_verdict {
	bool allowed;
	bool own_loopback;	 /* not the host's address, but the sandbox's own servers answer */
	enum setting_id setting; /* that decides; SET_COUNT if none has a say */
	const char *entry;	 /* the item of the list, or NULL */
	const char *why;	 /* a clause for people */
};

/* Before loading, and outside any sandbox: leaves out what best_effort would drop on this host. */
void net_rules_fit_host(struct net_rules *rules, const struct spec *spec);

/* Makes the rules, which are zeroed, and looks their names up. Fails where a login would. */
MUST_CHECK int net_rules_load(struct net_rules *rules, const struct spec *spec, struct error *err);

/* For IPPROTO_TCP or IPPROTO_UDP, and an address of AF_INET or AF_INET6. */
struct net_verdict net_decide(const struct net_rules *rules, int protocol,
			      const struct sockaddr *address);
struct net_verdict net_decide_for(const struct net_rules *rules, const struct destination *one);

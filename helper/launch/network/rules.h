/* From net_allow and net_deny to the firewall's rules. It needs no privilege. */
#pragma once

#include "lib/base/destination.h"
#include "lib/spec/spec.h"
#include "lib/wire/firewall.h"

#define NET_MAX_ITEMS 256 /* of each list */
#define NET_MAX_NAMESERVERS 3

/* Where a rule comes from. */
struct net_origin {
	enum setting_id setting;
	const char *entry; /* the list's item, or NULL */
	const char *why;
	char *name;  /* to be looked up, or NULL */
	int failure; /* of that lookup: an EAI_ code, or 0 */
};

struct net_rules {
	const struct spec *spec;
	struct firewall_request request;
	struct net_origin origins[FIREWALL_MAX_RULES];
	size_t name_count;
	bool allows_names;	       /* net_allow has one */
	bool opens_dns;		       /* one of the host's DNS servers can be asked */
	bool relays_dns;	       /* to a server on the host's loopback */
	bool drops_lists, drops_relay; /* see net_rules_fit_host() */
};

/* `relayed`: the rules are for a namespace behind a relay. The names are yet to be looked up. */
MUST_CHECK int net_rules_make(struct net_rules *rules, const struct spec *spec, bool relayed,
			      struct error *err);
void net_rules_free(struct net_rules *rules);
#define AUTO_NET_RULES __attribute__((cleanup(net_rules_free)))

/* The index of the rule that decides, or -1. */
int net_rules_find(const struct net_rules *rules, const struct destination *one);

/* After the lookups: says what the failure of that rule's name means. -1 if it refuses logins. */
MUST_CHECK int net_rules_failure(const struct net_rules *rules, size_t rule, struct error *err);

/* The addresses of a private network. They are the same in every sandbox, and on no real link. */
#define PRIVATE_RANGE "169.254.2.0/29"
#define PRIVATE_PREFIX "29"
#define PRIVATE_ADDRESS "169.254.2.1"
#define PRIVATE_GATEWAY "169.254.2.2"
#define PRIVATE_NAMESERVER "169.254.2.3" /* stands for one on the host's loopback */
#define PRIVATE_ADDRESS6 "fd73:6e64:6c6b::1"
#define PRIVATE_GATEWAY6 "fe80::1"

/* The host's DNS servers. */
struct nameservers {
	size_t count;
	struct destination of[NET_MAX_NAMESERVERS]; /* port 53, with no protocol */
	/* The one on the host's loopback to which a relay passes questions on, or NULL. */
	const struct destination *relayed;
};

MUST_CHECK int nameservers_read(struct nameservers *servers, struct error *err);

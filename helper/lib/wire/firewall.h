/*
 * What is said to a firewall. These structures travel as they lie in memory, so that it needs no
 * decoder. A firewall outlives an upgrade. For the host's network, a new FIREWALL_VERSION starts a
 * second one, in the run-time folder. A private network keeps the one that it has, so the
 * structures must not change.
 */
#pragma once

#include "lib/base/destination.h"

#define FIREWALL_VERSION 2
/* The descriptor on which it gets a socket to listen on, or its one connection. */
#define FIREWALL_FD 3
/* Its argument if it serves one sandbox's private network, and not the host's. */
#define FIREWALL_PRIVATE "--private"
/* Its arguments, with a pid and a marker's name, to remove the table of a firewall that died. */
#define FIREWALL_REMOVE "--remove"
/* An empty file says that a table exists. Its name is this, the pid, a dot and the socket's name.
 */
#define FIREWALL_MARKER "table-"

#define FIREWALL_MAX_RULES 528
#define FIREWALL_MAX_ANSWERS 1024

struct firewall_rule {
	struct destination to;
	uint16_t allow;
	uint16_t named; /* it stands for one rule with each address that answers it */
};

/* What the names resolve to. All that a resolver can do is to send this anew. */
struct firewall_answers {
	uint32_t count;
	struct firewall_answer {
		uint32_t rule;
		struct in6_addr address;
	} of[FIREWALL_MAX_ANSWERS];
};

/* Replaces an account's rules. The first rule that covers a destination decides; if none, allow. */
struct firewall_request {
	uint32_t uid;
	uint32_t count;
	struct firewall_rule rules[FIREWALL_MAX_RULES];
	struct firewall_answers answers;
};

/* With a request. The rules stay until the first two have exited and their socket has gone. */
enum {
	FIREWALL_SUPERVISOR, /* a pidfd */
	FIREWALL_KEEPER,     /* a pidfd */
	FIREWALL_RESOLVER,   /* a socket, if any rule is named */
	FIREWALL_REQUEST_FDS
};

/* With the answer. Nobody can remove the table while its socket, which is inert, is held. */
enum {
	FIREWALL_PROCESS, /* a pidfd */
	FIREWALL_TABLE,
	FIREWALL_ANSWER_FDS
};

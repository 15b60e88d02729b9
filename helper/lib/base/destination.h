/* Where a connection goes: an item of net_allow or net_deny, as text and as numbers. */
#pragma once

#include <netinet/in.h>

#include "lib/base/error.h"

#define HOST_NAME_SIZE 255

/* It travels to the firewall as it lies in memory. */
struct destination {
	struct in6_addr address; /* IPv4 in its mapped form */
	uint8_t family;		 /* AF_INET, AF_INET6, or AF_UNSPEC for every address */
	uint8_t prefix;		 /* how many of the 128 bits count */
	uint16_t protocol;	 /* IPPROTO_TCP, IPPROTO_UDP, or 0 for every one */
	uint16_t first_port;	 /* 0 for every port */
	uint16_t last_port;
};

/*
 * Reads [tcp:|udp:]HOST[:PORT[-PORT]], where HOST is an address, a range, a name or "*". For a
 * name the address is left open, and otherwise `name` is empty.
 */
MUST_CHECK int destination_parse(const char *text, struct destination *to,
				 char name[HOST_NAME_SIZE], struct error *err);
MUST_CHECK int destination_check(const char *text, struct error *err);

/* Narrows it to one address. */
void destination_set_address(struct destination *to, const struct in6_addr *address);

/* Where the kernel sends what is addressed to an AF_INET or AF_INET6 socket address. */
struct destination destination_from_socket(int protocol, const struct sockaddr *address);

bool destination_is_loopback(const struct destination *one);

/* `one` has a single address, port and protocol. */
bool destination_covers(const struct destination *range, const struct destination *one);

struct destination_text {
	char text[72];
};

struct destination_text destination_address_text(const struct destination *one);

/* One address and port, as an item of the lists: "tcp:[2001:db8::1]:443". */
struct destination_text destination_text(const struct destination *one);

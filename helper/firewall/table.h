/* The nftables table of this network namespace. On failure each returns -1 with errno set. */
#pragma once

#include "lib/protocol/firewall.h"

/*
 * Makes the table, and returns the socket that owns it: nothing else can change or flush it. In a
 * private network the one account's rules bind every packet, whoever sends it.
 */
int table_create(bool private_network);

/* Each is one transaction. Without answers, a named denial covers every address. */
MUST_CHECK int table_set(uint32_t uid, const struct firewall_rule *rules, uint32_t count,
			 const struct firewall_answers *answers);
MUST_CHECK int table_remove(uint32_t uid);

/* The nftables table of this network namespace. On failure each returns -1 with errno set. */
#pragma once

#include "lib/wire/firewall.h"

/* First of all: says which firewall's table is meant. Returns the socket that is to own it. */
int table_open(pid_t firewall);

/*
 * The table outlasts this process. On the host nothing else can change or flush it meanwhile. In a
 * private network the one account's rules bind every packet, whoever sends it.
 */
MUST_CHECK int table_create(bool private_network);
/* It need not be there. EPERM: another process holds the socket that owns it. */
MUST_CHECK int table_destroy(void);

/* Without answers, a named denial covers every address. */
MUST_CHECK int table_set(uint32_t uid, const struct firewall_rule *rules, uint32_t count,
			 const struct firewall_answers *answers);
MUST_CHECK int table_remove(uint32_t uid);

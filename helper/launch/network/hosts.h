/* The /etc/hosts of a sandbox that has no DNS: the names of net_allow, and then the host's lines.
 */
#pragma once

#include "launch/network/names.h"

/* Brings the file up to date, after a round of lookups. -1 with errno set on failure. */
MUST_CHECK int hosts_write(int fd, const struct net_rules *rules, const struct names *names);

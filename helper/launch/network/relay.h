/* A private network: its namespace, and its relay, pasta, which turns packets into sockets. */
#pragma once

#include "launch/network/rules.h"
#include "lib/spec/account.h"

struct relay {
	pid_t pid;
	int gate;   /* it waits for a word on this socket, and exits if none comes */
	int output; /* its errors, and then its pid */
};

/* What this host lacks for a relay, with the fix; or NULL. */
const char *relay_lack(void);

/* The ids that the relay runs with: the account's, unless that is root. */
uid_t relay_uid(const struct account *account);
gid_t relay_gid(const struct account *account);

bool relay_is_alive(pid_t pid, uint32_t sandbox);

/* In two steps, so that the supervisor has it in hand before it runs. */
MUST_CHECK int relay_fork(struct relay *relay, const struct net_rules *rules, int network,
			  uint32_t sandbox, struct error *err);
MUST_CHECK int relay_release(struct relay *relay, int64_t deadline, struct error *err);

void relay_close(struct relay *relay);
#define AUTO_RELAY __attribute__((cleanup(relay_close)))

/* Returns a new namespace, or -1 with errno set. An ordinary user has entered a user namespace by
 * now. */
int namespace_create(const struct account *account);

/* Suits the caller's present namespace to the relay, as far as the host allows. */
void namespace_tune(const struct account *account);

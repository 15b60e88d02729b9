/* The namespace of a private network. */
#pragma once

#include "lib/spec/account.h"

/* Returns it open, or -1 with errno set. An ordinary user has entered a user namespace by now. */
int namespace_create(const struct account *account);

/* For the caller's present namespace, as far as the host allows: ping then needs no privilege. */
void namespace_allow_ping(const struct account *account);

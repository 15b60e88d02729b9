/* The namespace of a private network. */
#pragma once

#include "lib/spec/account.h"

/* Returns it open, or -1 with errno set. An ordinary user has entered a user namespace by now. */
int namespace_create(const struct account *account);

/* Suits the caller's present namespace to the relay, as far as the host allows. */
void namespace_tune(const struct account *account);

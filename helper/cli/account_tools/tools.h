/* account_tools: inside a login, this program stands in for passwd and crontab. */
#pragma once

#include "lib/base/error.h"
#include "lib/wire/broker.h"

int passwd_main(int argc, char **argv);
int crontab_main(int argc, char **argv);

/* Asks the broker to run a tool on these descriptors. Returns the socket for request_finish(). */
int request_start(enum broker_request type, int in, int out, int errors, struct error *err);

/* Waits, and returns the tool's exit status as a shell would give it, or -1. */
int request_finish(int reply, struct error *err);

/* True if the name is that of the caller's account. */
bool request_is_for_self(const char *name);

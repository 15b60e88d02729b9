/* Telling an ssh client why its session was refused. */
#pragma once

#include "lib/base/util.h"

/*
 * For a child of sshd's carrier, which gets the client's streams only after our fork handler. It
 * then changes to the home folder, before it runs anything: at that call it prints the reason and
 * exits. If this fails, the caller has to exit at once.
 */
MUST_CHECK int refusal_at_start(const char *reason);

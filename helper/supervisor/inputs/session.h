/* Logins: admitting them, taking their processes in, and retiring them. */
#pragma once

#include "supervisor/state/sandbox.h"

/*
 * Opens a login on *socket, which it takes over and answers on. err->errnum is EBUSY if the
 * sandbox is ending, and a fresh one can be had soon.
 */
MUST_CHECK int login_open(struct sandbox *sandbox, int *socket, const struct join *join,
			  struct error *err);

struct login *login_find(const struct sandbox *sandbox, uint32_t id);
bool login_is_carrier(const struct login *login, pid_t pid);

/* The PAM sessions, or runs, that are open. */
size_t logins_count_open(const struct sandbox *sandbox);

/* Sends to the login's session, if login is not NULL and the other side has room. */
void login_tell(const struct login *login, enum wire_type type, const void *data, size_t size);

/* Frees the login if it has neither a session nor a process left. */
void login_retire_if_over(struct sandbox *sandbox, struct login *login);
void login_retire(struct sandbox *sandbox, struct login *login);

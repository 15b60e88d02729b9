/* Finding a login or a member, and reaching it. */
#pragma once

#include "supervisor/state/sandbox.h"

struct login *login_find(const struct sandbox *sandbox, uint32_t id);

bool login_is_carrier(const struct login *login, pid_t pid);

/* The PAM sessions, or runs, that are open. */
size_t logins_count_open(const struct sandbox *sandbox);

/* Sends to the login's session, if login is not NULL and the other side has room. */
void login_tell(const struct login *login, enum wire_type type, const void *data);

struct member *member_find(const struct sandbox *sandbox, pid_t pid);

void member_signal(const struct member *member, int signal);

/* For a limit. */
void member_kill(struct member *member);

/* True once the process behind a pidfd has exited. */
bool pidfd_has_exited(int pidfd);

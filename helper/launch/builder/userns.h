/*
 * User namespaces for ordinary accounts. Ubuntu's AppArmor lets anyone make one, but gives
 * capabilities in it only to a process with a profile. So only using one shows whether it works.
 */
#pragma once

#include "lib/base/proc.h"

#define USERNS_SYSCTL "kernel.apparmor_restrict_unprivileged_userns"

static inline bool userns_is_restricted(void)
{
	return proc_sysctl("kernel/apparmor_restrict_unprivileged_userns") > 0;
}

/* Moves to one in which the caller keeps its ids. EACCES: a security module withholds it. */
MUST_CHECK int userns_enter(void);

/* For a child that then exits: gives up root, enters one and mounts there. Fails likewise. */
long userns_probe(long unused);

/* Whether such a child meets EACCES, under that AppArmor profile unless it is NULL. */
bool userns_is_withheld(const char *profile);

/* Why an ordinary user's mounts have failed with that errno, and what would help. */
const char *userns_refusal(int errnum);

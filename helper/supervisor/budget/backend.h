/*
 * The budget has two back ends. In a cgroup the kernel counts and refuses (kernel_*.c); without
 * one the supervisor does (metered_*.c). This table is all that differs between them.
 */
#pragma once

#include "supervisor/budget/cgroup.h"

struct backend {
	/* Puts the budget and the terms in force. -1 with errno set on failure. */
	int (*apply)(struct sandbox *sandbox);
	/* Brings the list of members up to date. */
	void (*sweep)(struct sandbox *sandbox);
	/* Sweeps, and sets right whatever depends on the count of processes. */
	void (*settle)(struct sandbox *sandbox);
	/* Makes memory.used, and each member's part of it, exact. */
	void (*measure)(struct sandbox *sandbox);
	/* Whether so many more bytes fit beside what is used and claimed. */
	bool (*fits)(struct sandbox *sandbox, int64_t bytes);
	/* After each poll of the members: acts on the limits. */
	void (*enforce)(struct sandbox *sandbox);
	/* Nothing runs. Returns how long until the next poll, if no doorbell rings; or NEVER. */
	int64_t (*rest)(struct sandbox *sandbox);
	void (*pause)(struct sandbox *sandbox, bool paused);
};

extern const struct backend kernel_backend, metered_backend;

static inline const struct backend *backend_of(const struct sandbox *sandbox)
{
	return cgroup_in_force(sandbox) ? &kernel_backend : &metered_backend;
}

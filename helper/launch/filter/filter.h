/* The seccomp filter: what is denied, and what the supervisor is told about. */
#pragma once

#include <seccomp.h>

#include "launch/builder/walls.h"

/* Smaller requests for memory are not worth a round trip; the meter catches them as growth. */
#define FILTER_LARGE_REQUEST (4 * MIB)

/* Groups of calls that go to the supervisor. Each is trapped only when a setting needs it. */
enum filter_trap {
	TRAP_FORK = 1 << 0,
	TRAP_MEMORY = 1 << 1,
	TRAP_EXEC = 1 << 2,
};

uint32_t filter_traps(const struct spec *spec);

/* Compiles the filter into the ticket, whose cores must be set. */
MUST_CHECK int filter_build(const struct spec *spec, const struct walls *walls,
			    struct ticket *ticket, struct error *err);

/* The 32-bit architecture whose programs this kernel may run, or 0. */
uint32_t filter_compat_arch(void);

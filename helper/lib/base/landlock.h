/* The kernel's Landlock interface, declared here because distributions' headers lag behind. */
#pragma once

#include "lib/base/util.h"

enum landlock_right {
	FS_EXECUTE = 1 << 0,
	FS_WRITE_FILE = 1 << 1,
	FS_READ_FILE = 1 << 2,
	FS_READ_DIR = 1 << 3,
	/* Bits 4 to 12 remove and make each kind of file. */
	FS_REFER = 1 << 13,
	FS_TRUNCATE = 1 << 14,
	FS_IOCTL_DEV = 1 << 15,
	FS_RESOLVE_UNIX = 1 << 16,

	FS_READ = FS_EXECUTE | FS_READ_FILE | FS_READ_DIR,
	FS_WRITE = FS_WRITE_FILE | FS_TRUNCATE,
	FS_DEVICE = FS_READ_FILE | FS_READ_DIR | FS_WRITE | FS_IOCTL_DEV,
	FS_OPEN = FS_READ_FILE | FS_WRITE_FILE,
	FS_EVERYTHING = (1 << 17) - 1,
};

enum {
	NET_BIND_TCP = 1 << 0,
	NET_CONNECT_TCP = 1 << 1,
};

enum {
	SCOPE_ABSTRACT_SOCKETS = 1 << 0,
	SCOPE_SIGNALS = 1 << 1,
};

/* What a ruleset denies unless a rule allows it. The layout is the kernel's. */
struct landlock_handled {
	uint64_t files, ports, scopes;
};

/* All that this kernel can handle: nothing if it has no Landlock, or has it switched off. */
struct landlock_handled landlock_offered(void);

/* On failure these return -1 with errno set. */
int landlock_create(const struct landlock_handled *handled);
MUST_CHECK int landlock_allow_file(int ruleset, int fd, bool folder, uint64_t rights);
MUST_CHECK int landlock_allow_port(int ruleset, uint32_t port, uint64_t rights);

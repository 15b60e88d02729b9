/* All that sandlock-supervisor is told when it starts. The policy's terms come with each login. */
#pragma once

#include "lib/wire/address.h"

enum setup_fd {
	SETUP_DIR,    /* the folder of its socket */
	SETUP_SOCKET, /* listening; an unnamed run may have neither */
	SETUP_FD_COUNT
};

/* The first message on its standard input. */
struct supervisor_setup {
	char release[32];
	char dir[FIELD_SIZE(address, dir)], file[FIELD_SIZE(address, file)];
	int fds[SETUP_FD_COUNT];
	char user[ACCOUNT_NAME_SIZE];
	uid_t uid;
	gid_t gid;
	uint8_t limits_brk; /* it may have to lower a process's RLIMIT_DATA */

	/* For a run. */
	pid_t command; /* already its child */

	/* For the logins of an account. */
	uid_t system_uid;
	gid_t system_gid;
	char state_dir[PATH_MAX];
	uint8_t keeps_history, has_cpu_burst;
};

/*
 * account_tools: what passes between a login and its broker, which runs the host's passwd and
 * crontab outside the walls. A request is a message with no data, whose type is one of those below.
 */
#pragma once

#include "lib/base/util.h"

/* The numbers are part of the protocol: append only. */
enum broker_request {
	BROKER_PASSWD = 1,
	BROKER_CRONTAB_LIST,
	BROKER_CRONTAB_REMOVE,
	BROKER_CRONTAB_INSTALL, /* its input is a memfd with BROKER_SEALS, or a filled pipe */
};

/* A request's descriptors. The reply is WIRE_OK with the tool's wait status, or WIRE_ERROR. */
enum broker_fd {
	BROKER_STDIN,
	BROKER_STDOUT,
	BROKER_STDERR,
	BROKER_REPLY,
	BROKER_FD_COUNT
};

#define BROKER_SEALS (F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK)
#define BROKER_MAX_CRONTAB (256 * KIB)
/*
 * cronie's crontab saves the old table in the user's home, which is not to be written from outside
 * the walls. It gets a folder that cannot exist, and the caller drops its complaint about that.
 */
#define BROKER_NO_CACHE "/dev/null/no-cache"
#define BROKER_TOOL_DIR "/usr/bin/"

/* The system call, which no kernel has, by which a process gets its login's socket to the broker.
 */
#define BROKER_CALL 1001

/* Where the broker finds the other end, and the account's file of lib/state/turns.h. */
#define BROKER_SOCKET_FD 3
#define BROKER_TURNS_FD 4

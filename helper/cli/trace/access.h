/* From a traced system call to what it asked of the files or the network. */
#pragma once

#include <limits.h>
#include <sys/socket.h>

#include "cli/trace/trace.h"
#include "lib/base/landlock.h"

enum access_kind {
	ACCESS_NONE,
	ACCESS_LOOK, /* stat(), chdir(): only a mode, or a cover, can refuse it */
	ACCESS_READ,
	ACCESS_LIST,  /* a folder that is opened may never be listed */
	ACCESS_WRITE, /* to what is there: its contents, mode or times */
	ACCESS_MAKE,
	ACCESS_REMOVE,
	ACCESS_RUN,
	ACCESS_SOCKET, /* connecting to one that has a path */
	ACCESS_CONNECT,
	ACCESS_BIND,
};

struct access {
	enum access_kind kind;
	char path[PATH_MAX]; /* absolute; links are not followed */
	int protocol;	     /* IPPROTO_TCP or IPPROTO_UDP */
	struct sockaddr_storage address;
};

/* The notes of a traced thread. */
struct accesses {
	struct access of[2]; /* rename() and link() have two */
	/* libc connects UDP sockets only to sort addresses, so that counts once something is sent.
	 */
	int udp_socket;
	struct sockaddr_storage udp_peer;
};

/* As the call begins: fills in the thread's notes, and returns them. */
const struct accesses *access_decode(const struct traced_thread *thread);

/* The Landlock right that an access to a path needs. */
uint64_t access_right(const struct access *access);

uint16_t access_port(const struct access *access);

/* True for what common programs try, and do as well without. */
bool access_is_probe(const struct access *access);

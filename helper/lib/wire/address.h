/*
 * Where a supervisor's socket is. The sandboxes of logins, and root's runs, live in the run-time
 * folder. An ordinary user cannot write there, so their runs live in /tmp/sandlock-UID.
 */
#pragma once

#include <limits.h>
#include <sys/un.h>

#include "lib/base/rights.h"
#include "lib/wire/protocol.h"

#define ADDRESS_USER_DIR "/tmp/sandlock-"
#define RUN_NAME_MAX 48

struct address {
	uid_t uid;
	char name[SANDBOX_NAME_SIZE]; /* of a run; empty for the logins of an account */
	char dir[sizeof(((struct sockaddr_un *)0)->sun_path)];
	char file[SANDBOX_NAME_SIZE + 32];
	struct sockaddr_un socket;
};

/* name is NULL for the logins of an account. */
MUST_CHECK int address_make(struct address *address, const char *runtime_dir, uid_t uid,
			    const char *name, struct error *err);

/* The reverse, for an entry of a folder. False if the file is no supervisor's socket. */
bool address_parse(struct address *address, const char *dir, const char *file);

/* Where the deputy of that account listens. The lock of its logins guards this file too. */
struct address address_of_deputy(const struct address *logins);

/* True for a name that a user may give a run. Unnamed runs get "run+PID", which is not one. */
bool address_valid_name(const char *name);

/* The sandbox number in the tags of an account's logins. It outlasts any one supervisor. */
uint32_t address_login_sandbox(const struct address *address);

/*
 * That of any sandbox whose socket is in the open folder `dir`. A run's follows from the socket's
 * file, so that its processes can be found without its supervisor. -1 with errno set on failure.
 */
MUST_CHECK int address_sandbox(const struct address *address, int dir, uint32_t *sandbox);

/* Whose the folder is. */
static inline uid_t address_owner(const struct address *address)
{
	return address->name[0] ? address->uid : 0;
}

/* In a user's own folder root acts as that user, who can put anything there. */
struct rights address_rights(const struct address *address);

/*
 * 1 if the file is there and nobody listens, 0 if not, -1 with errno set. It wakes nobody. *probe
 * starts as -1, serves any number of calls, and is the caller's to close.
 */
int address_is_dead(const struct address *address, int *probe);

/* Makes the folder if need be, checks that nobody else controls it, and returns it open. */
MUST_CHECK int address_open_dir(const struct address *address, struct error *err);

/* Only the holder of the lock may start a supervisor, remove a dead one's socket or prepare a
 * login. */
struct address_lock {
	int dir, fd;
	char file[SANDBOX_NAME_SIZE + 40];
};

#define ADDRESS_LOCK_INIT                                                                          \
	{                                                                                          \
		.dir = -1, .fd = -1                                                                \
	}
#define AUTO_UNLOCK __attribute__((cleanup(address_unlock)))

MUST_CHECK int address_lock(struct address_lock *lock, const struct address *address,
			    int64_t deadline, struct error *err);
void address_unlock(struct address_lock *lock);

/* Returns a new socket there, to which only its uid and root can connect. `dir` is the lock's. */
int address_listen(const struct address *address, int dir, int backlog, struct error *err);

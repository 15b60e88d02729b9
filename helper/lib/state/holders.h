/*
 * Which name each uid had when it was given a sandbox, a history or a manager's rights. The kernel
 * knows only uids, so this is how we notice that one has passed to another account. Each entry is a
 * link, named by the uid, whose target is the name.
 */
#pragma once

#include "lib/wire/protocol.h"

/* Not under state_dir: accounts that pass before the policy is read are looked up too. */
#define HOLDERS_FOLDER DEFAULT_STATE_DIR "/.uids"
/* The name of a holder who is not known. No account has it. */
#define HOLDER_UNKNOWN ":"
/* Stands before the name of a holder who has been deleted. */
#define HOLDER_DELETED ':'
/* The subcommand that takes from a uid what was an earlier holder's. */
#define HOLDERS_COMMAND "account-changed"

/* False, with errno set, if the folder could not be made now. */
bool holders_can_begin(void);

/* Makes the folder. It is not `complete` if something is stored already that has to be entered. */
bool holders_begin(bool complete);
bool holders_are_complete(void);
MUST_CHECK int holders_mark_complete(void);

/* False if the uid has no entry. */
bool holder_read(uid_t uid, char name[ACCOUNT_NAME_SIZE]);

/* True if the uid's entry has another name. */
bool holder_differs(uid_t uid, const char *name);

/* Adds an entry, if the folder is there and has none. NULL is the present name. Failure is logged.
 */
void holder_note(uid_t uid, const char *name);

/* -1 with errno set. */
MUST_CHECK int holder_replace(uid_t uid, const char *name);

/* The table of `allow`: each name opens one thing that is otherwise closed. */
#pragma once

#include "lib/base/util.h"

struct spec;

/* The numbers are never stored or sent. */
enum allow_id {
	ALLOW_CONTAINERS,
	ALLOW_PERF,
	ALLOW_KVM,
	ALLOW_KERBEROS, /* from here to ALLOW_PRINTING, each keeps data outside the sandbox */
	ALLOW_SLURM,
	ALLOW_POSTGRESQL,
	ALLOW_MYSQL,
	ALLOW_PRINTING,
	ALLOW_HOST_IPC,
	ALLOW_CRON,
	ALLOW_MAIL_FORWARDING,
	ALLOW_COUNT
};

enum allow_use {
	ALLOW_TO_READ,
	ALLOW_TO_CONNECT, /* the folder that holds a server's sockets */
	ALLOW_ONE_SOCKET,
	ALLOW_AS_DEVICE,
};

struct allow_path {
	const char *path;
	enum allow_use use;
};

/* Each list ends with a NULL, and may itself be NULL. */
struct allow_row {
	const char *name;
	const char *lets;		/* completes "It lets the account ..." */
	const char *const *calls;	/* taken from the built-in deny list */
	const struct allow_path *paths; /* added to an allow-list */
};

extern const struct allow_row allow_table[ALLOW_COUNT];

/* NOLINTBEGIN(bugprone-macro-parentheses): `entry` is the name that it declares. */
#define FOR_EACH_ALLOWED_PATH(entry, id)                                                           \
	for (const struct allow_path *entry = allow_table[id].paths; entry && entry->path; entry++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The row with that name, or the first that opens the call or the absolute path; or ALLOW_COUNT. */
enum allow_id allow_find(const char *name);
enum allow_id allow_find_call(const char *call);
enum allow_id allow_find_path(const char *path);

bool allow_opens_call(enum allow_id id, const char *call);
/* Whether it is a server's entry in /run, which is removed and made anew when that restarts. */
bool allow_path_is_remade(const struct allow_path *entry);

/* spec.c */
bool spec_allows(const struct spec *spec, enum allow_id id);
/* Whether one of the specification's names opens the call. */
bool spec_allows_call(const struct spec *spec, const char *call);

/* Where the name service gets its answers from. */
#pragma once

#include "lib/base/util.h"

#define NSS_FILES "files"
#define NSS_BLANKS " \t\r\n"
/* Room for a group with all its members. */
#define NSS_GROUP_SIZE ((size_t)(4 * MIB))

struct nss_line {
	char text[256];
};

/* What follows "passwd:" or "group:" in nsswitch.conf, without a comment. */
struct nss_line nss_line(const char *database);

/* A word of such a line, such as "sss". */
struct nss_source {
	char name[32];
};

bool nss_is_local(const char *source);

/* The first source of accounts that is not on this host. Its name is empty if there is none. */
struct nss_source nss_directory(void);

/* The source that has the group, or an empty name. */
struct nss_source nss_source_of(const char *group);

/* Asks that source alone: 1 if it has the group, 0 if it says that it has none, else -1. */
int nss_source_has(const char *source, const char *group);

/* The files in a home from which a mail server takes commands, and runs them outside the walls. */
#pragma once

#include <limits.h>

#include "lib/spec/spec.h"

/* Stands in for a delivery agent's file. Nobody can make anything at this path. */
#define MAIL_NO_FILE "/proc/closed-by-sandlock"
/* No more files than this are followed from one ~/.forward. */
#define MAIL_MAX_INCLUDES 16

struct mail_file {
	const char *name;
	const char *agent; /* the delivery agent that reads it; NULL for the server's ~/.forward */
};

/* The last has no name. */
extern const struct mail_file mail_files[];

/* False too if the host's sendmail only passes mail on to another host. */
bool mail_has_server(void);

/* On a host with a mail server: whether the file's reader is installed. */
bool mail_file_is_read(const struct mail_file *file);

/* False if the policy leaves the file to the account. */
bool mail_file_is_guarded(const struct spec *spec, const struct mail_file *file);

/* Whether the file rules of a finished specification let the account add files to its home. */
bool mail_home_is_writable(const struct spec *spec);

/*
 * The text of the regular file behind an O_PATH descriptor. The
 * caller frees it. NULL with errno set on failure, which is EFBIG if it is too long or is not text.
 */
char *mail_read(int fd);

/* Copies the path of the next :include: in such a text, and moves past it. False at the end. */
bool mail_next_include(const char **text, char path[PATH_MAX]);

/*
 * Where history is kept: STATE_DIR/history/ACCOUNT/. Root makes and owns every file, and an ACL on
 * the folder says who may read. A supervisor writes through descriptors that it opened as root.
 *
 * Records are only ever appended. Old ones go by punching a hole at the start of the file, so an
 * offset means the same for ever, and writers and readers need no lock.
 */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "lib/base/util.h"

#define HISTORY_FOLDER "history"
#define HISTORY_EVENTS "events"
#define HISTORY_SAMPLES "samples"
/* How many bytes of its events the account has been shown. A supervisor locks it, to show that the
 * folder is in use. */
#define HISTORY_READ_MARK "told"

/* Beside the accounts: the host's name, and on a second line when the store came to that name. */
#define HISTORY_ORIGIN ".host"

/* The descriptor as which sandlock-expire is given the folder of all accounts. */
#define HISTORY_STORE_FD 3

#define HISTORY_DAY ((int64_t)86400)
/* The most disk that one file takes. */
#define HISTORY_FILE_MAX (16 * MIB)
/* The most that is read of one. A copy may have zeros where the file has its hole. */
#define HISTORY_READ_MAX (256 * MIB)

/* False for a name that cannot be a folder's. Such an account has no history. */
bool history_valid_name(const char *account);

/* On failure each returns -1 with errno set. */
int history_open_store(const char *state_dir); /* EPERM: others than root can write there */
int history_open_file(int store, const char *account, const char *file, int flags);
/* For reading, through no link. ELOOP: it is one, or lies in one. ENODEV: a pipe or a device. */
int history_open_untrusted(int store, const char *account, const char *file);

/* Whose store it is. All copies of one store say the same, and no other store does. */
struct history_origin {
	char host[HOST_NAME_MAX + 1], since[32];
};

/* False, with errno set and *origin all zeros, if the store does not say. */
bool history_read_origin(int store, struct history_origin *origin);

/* Unix times. A record from after the second has a wrong time, and goes with those that follow. */
struct history_expiry {
	int64_t before, after;
};

/* Frees all that comes before the offset. */
MUST_CHECK int history_drop_before(int fd, off_t offset);

/* Where to cut a file that has outgrown HISTORY_FILE_MAX; 0 if it has not. */
off_t history_excess(const struct stat *file);

/* The records that add to a sample, the latest of each kind: see samples.c. */
struct history_parts {
	unsigned char latest[16][16];
	int detail; /* of a reader: the kind of the last record, if that was one of details */
	int64_t steady[7]; /* of a reader: the details that seldom change, unpacked */
	off_t end;	   /* of a writer: the file's size after its last write */
};

/* Reads a file from `offset` on, and again later for what has been appended. */
struct history_reader {
	/* With an account, fd is the store, and the file is open only while it is being read. */
	int fd;
	int held; /* the file, if the caller keeps it open; or -1 */
	const char *account, *file;
	off_t offset; /* of buffer[used] */
	ino_t inode;
	off_t taken;	 /* since the end was last reached */
	bool after_hole; /* zeros here are records that have expired */
	size_t damaged, newer;
	int errnum;
	struct history_parts parts;
	size_t used, size;
	char buffer[16 * KIB];
};

void history_reader_start(struct history_reader *reader, int fd, const char *account,
			  const char *file, off_t offset);

/* Spares a reader with an account the opening for each read. The caller closes the result. */
int history_reader_hold(struct history_reader *reader);

/* Reads on, keeping what is not used yet. False if there is no more, or if errnum was set. */
bool history_reader_fill(struct history_reader *reader);

static inline void history_reader_skip(struct history_reader *reader, size_t size)
{
	reader->used += size;
	reader->offset += (off_t)size;
}

/* Passes the next event or sample, and returns its time; -1 at the end. */
int64_t history_next_time(struct history_reader *reader);

/* Moves a reader with an account to shortly before the records of that time. */
void history_seek(struct history_reader *reader, int64_t time);

/*
 * Drops the expired records of the file HISTORY_EVENTS or HISTORY_SAMPLES. Returns 1 if any are
 * left, 0 if not, or -1 with errno set.
 */
MUST_CHECK int history_expire(int fd, const char *file, struct history_expiry expiry);

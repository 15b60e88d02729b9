/* Whose history a command is about, and from when. The folders' ACLs decide who may read. */
#pragma once

#include <time.h>

#include "cli/inventory/selection.h"
#include "lib/base/text.h"
#include "lib/state/history/events.h"
#include "lib/state/history/store.h"

/* The history of one host. */
struct host_store {
	int fd;			       /* -1 while nothing has been recorded */
	char host[HOST_NAME_MAX + 16]; /* any bytes; whoever prints it escapes it */
	struct string_set accounts;    /* the chosen ones, in name order */
	const char *copy;	       /* as --state-dir gave it; NULL for this host's own */
	struct history_origin origin;
	struct stat status;
};

struct archive {
	struct inventory inventory;
	struct selection selection;
	int64_t since, until;
	gid_t gid; /* of --group */
	bool csv;
	struct string_set copies;  /* --state-dir */
	struct host_store *stores; /* by the hosts' names, which differ */
	size_t store_count;
	bool failed; /* a store or a file could not be read */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is the name that it declares. */
#define FOR_EACH_STORE(each, archive)                                                              \
	for (struct host_store *each = (archive)->stores;                                          \
	     each < (archive)->stores + (archive)->store_count; each++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline bool archive_covers(const struct archive *archive, int64_t time)
{
	return time >= archive->since && time <= archive->until;
}

static inline void host_store_close(struct host_store *store)
{
	string_set_free(&store->accounts);
	fd_close(&store->fd);
}

/* copies.c. The second takes over a copy whose accounts are listed, and keeps one of each store. */
MUST_CHECK int copy_open(struct host_store *copy, struct error *err);
void copy_add(struct archive *archive, struct host_store *copy);
void copies_name_apart(struct archive *archive);

#define ARCHIVE_HELP                                                                               \
	"  --group G      the members of G, as far as you may see them\n"                          \
	"  --all          every account that you may see; for root the default\n"                  \
	"  --since T      from a time ago (7d), a date, a date and time, @UNIXTIME or now\n"       \
	"  --until T      up to that time\n"                                                       \
	"  --state-dir D  read this copy of a host's state_dir; repeat it to merge hosts\n"        \
	"  --csv          print CSV\n"

/* The argument of --since, --until or --at as a Unix time. Exits on a usage error. */
int64_t archive_parse_time(const struct cli *cli, const char *option, const char *text);

/* Initializes the archive, from selection_parse() with --since, --until, --state-dir and --csv. */
void archive_parse(struct archive *archive, struct cli *cli, int argc, char **argv,
		   const struct cli_flag *flags);

MUST_CHECK int archive_open(struct archive *archive, const struct cli *cli, struct error *err);
void archive_close(struct archive *archive);
#define AUTO_ARCHIVE __attribute__((cleanup(archive_close)))

/* Finds this host's accounts anew. */
MUST_CHECK int archive_list(struct archive *archive, struct error *err);

/* Says on standard error what a reader has skipped or failed at since the last call. */
void archive_note_trouble(struct archive *archive, const struct host_store *store,
			  struct history_reader *reader);

/* In the local time zone. */
struct short_text archive_time(int64_t time, const char *format)
	__attribute__((format(strftime, 2, 0)));

/* One event as a line of text, JSON or CSV. */

/* `host` may be NULL. The widths are those of the two columns. */
void event_print_text(const char *host, int host_width, const char *user, int width,
		      const struct history_event *event);
void event_print_json(const char *host, const char *user, const struct history_event *event);
void event_print_csv_heading(void);
void event_print_csv(const char *host, const char *user, const struct history_event *event);

/* Text that has passed text_escape(), as a field of CSV that no spreadsheet takes for a formula. */
void csv_escaped(const char *escaped);

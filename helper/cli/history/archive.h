/* Whose history a command is about, and from when. The folders' ACLs decide who may read. */
#pragma once

#include <time.h>

#include "cli/inventory/selection.h"
#include "lib/base/text.h"
#include "lib/state/history/events.h"
#include "lib/state/history/store.h"

struct archive {
	struct inventory inventory;
	struct selection selection;
	int64_t since;
	bool csv;
	int store;		    /* -1 while nothing has been recorded */
	struct string_set accounts; /* in name order */
	bool failed;		    /* a file could not be read */
};

#define ARCHIVE_HELP                                                                               \
	"  --group G      the members of G, as far as you may see them\n"                          \
	"  --all          every account that you may see; for root the default\n"                  \
	"  --since T      from a time ago (7d), a date, a date and time, @UNIXTIME or now\n"       \
	"  --csv          print CSV\n"

/* Initializes the archive, from selection_parse() with --since and --csv. */
void archive_parse(struct archive *archive, struct cli *cli, int argc, char **argv,
		   const struct cli_flag *flags);

MUST_CHECK int archive_open(struct archive *archive, const struct cli *cli, struct error *err);
void archive_close(struct archive *archive);
#define AUTO_ARCHIVE __attribute__((cleanup(archive_close)))

/* Finds the accounts anew. */
MUST_CHECK int archive_list(struct archive *archive, struct error *err);

/* Says on standard error what a reader has skipped or failed at since the last call. */
void archive_note_trouble(struct archive *archive, struct history_reader *reader);

/* In the local time zone. */
struct short_text archive_time(int64_t time, const char *format)
	__attribute__((format(strftime, 2, 0)));

/* One event as a line of text, JSON or CSV. */

void event_print_text(const char *user, int width, const struct history_event *event);
void event_print_json(const char *user, const struct history_event *event);
void event_print_csv_heading(void);
void event_print_csv(const char *user, const struct history_event *event);

/* One field of CSV, which a spreadsheet will not take for a formula. */
void csv_text(const char *text);

/* sandlock history: what happened, in order of time. */
#include <inttypes.h>
#include <poll.h>
#include <string.h>

#include "cli/history/archive.h"
#include "lib/base/array.h"
#include "lib/state/history/samples.h"

#define FOLLOW_PAUSE_MS 500

/* One file, and its next record. */
struct stream {
	char account[NAME_MAX + 1];
	bool of_samples, closed;
	struct history_event event;
	struct history_reader reader;
};

struct history {
	struct archive *archive;
	bool follow, samples;
	struct stream **streams;
	size_t count;
	int width; /* of the longest name */
	size_t printed;
	struct timespec listed; /* the store's last change, as of the last listing */
};

static void describe_sample(struct history_event *event, const struct history_sample *sample)
{
	static const char *const keys[] = { "seconds", "memory", "processes", "cpu_seconds" };
	const int64_t numbers[] = { sample->seconds, sample->of[FIGURE_MEMORY],
				    sample->of[FIGURE_PROCESSES] };
	const size_t room = sizeof(event->text) / ARRAY_SIZE(keys);

	event->time = sample->time;
	event->name = "sample";
	event->count = ARRAY_SIZE(keys);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		char *value = event->text + i * room;

		if (i < ARRAY_SIZE(numbers))
			text_format(value, room, "%" PRId64, numbers[i]);
		else
			text_format(value, room, "%.2f", (double)sample->of[FIGURE_CPU] / 100);
		event->pairs[i].key = keys[i];
		event->pairs[i].value = value;
	}
}

static bool advance(struct archive *archive, struct stream *stream)
{
	struct history_sample sample;

	if (stream->closed)
		return false;
	while (!stream->of_samples && history_event_next(&stream->reader, &stream->event))
		if (stream->event.time >= archive->since)
			return true;
	while (stream->of_samples && history_sample_next(&stream->reader, &sample)) {
		if (sample.limits || sample.time < archive->since)
			continue;
		describe_sample(&stream->event, &sample);
		return true;
	}
	archive_note_trouble(archive, &stream->reader);
	stream->closed = stream->reader.errnum != 0;
	return false;
}

/* A record from the future must not hold back those behind it, so it goes first. */
static bool comes_before(const struct stream *a, const struct stream *b)
{
	int64_t latest = time(NULL) + 1;
	int64_t one = a->event.time <= latest ? a->event.time : 0;
	int64_t other = b->event.time <= latest ? b->event.time : 0;

	return one != other ? one < other : strverscmp(a->account, b->account) < 0;
}

static void sift_down(struct stream **heap, size_t count, size_t at)
{
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		struct stream *parent = heap[at];

		child += child + 1 < count && comes_before(heap[child + 1], heap[child]);
		if (!comes_before(heap[child], parent))
			return;
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

/* Merges the files, holding only one record of each. */
static int print_new(struct history *history, struct error *err)
{
	AUTO_FREE struct stream **heap = calloc(history->count + 1, sizeof(struct stream *));
	struct archive *archive = history->archive;
	size_t count = 0;

	if (!heap)
		return fail_memory(err);
	for (size_t i = 0; i < history->count; i++)
		if (advance(archive, history->streams[i]))
			heap[count++] = history->streams[i];
	for (size_t i = count / 2; i-- > 0;)
		sift_down(heap, count, i);
	for (; count > 0 && !ferror(stdout); history->printed++) {
		if (archive->inventory.cli->json)
			event_print_json(heap[0]->account, &heap[0]->event);
		else if (archive->csv)
			event_print_csv(heap[0]->account, &heap[0]->event);
		else
			event_print_text(heap[0]->account, history->width, &heap[0]->event);
		if (!advance(archive, heap[0]))
			heap[0] = heap[--count];
		sift_down(heap, count, 0);
	}
	return fflush(stdout) != 0 ? fail_errno(err, "cannot write to standard output") : 0;
}

static int add_stream(struct history *history, const char *account, bool of_samples,
		      struct error *err)
{
	struct stream *stream;

	if (!array_grow(&history->streams, history->count, sizeof(struct stream *)) ||
	    !(stream = calloc(1, sizeof(*stream))))
		return fail_memory(err);
	history->streams[history->count++] = stream;
	text_format(stream->account, sizeof(stream->account), "%s", account);
	stream->of_samples = of_samples;
	history_reader_start(&stream->reader, history->archive->store, stream->account,
			     of_samples ? HISTORY_SAMPLES : HISTORY_EVENTS, 0);
	history->width = MAX(history->width, (int)strlen(account));
	return 0;
}

static int add_new_accounts(struct history *history, struct error *err)
{
	const struct archive *archive = history->archive;
	size_t known = history->count;

	for (size_t i = 0; archive->store >= 0 && i < archive->accounts.count; i++) {
		const char *account = archive->accounts.items[i];
		size_t at = 0;

		while (at < known && strcmp(history->streams[at]->account, account) != 0)
			at++;
		if (at == known &&
		    (add_stream(history, account, false, err) < 0 ||
		     (history->samples && add_stream(history, account, true, err) < 0)))
			return -1;
	}
	return 0;
}

/* A new account's folder gets its ACL a moment after it is made, so a fresh change counts twice. */
static bool store_has_changed(struct history *history)
{
	struct stat store;
	bool changed;

	if (history->archive->store < 0 || fstat(history->archive->store, &store) < 0)
		return true;
	changed = memcmp(&store.st_mtim, &history->listed, sizeof(history->listed)) != 0;
	if (labs(time(NULL) - store.st_mtime) > 2)
		history->listed = store.st_mtim;
	return changed;
}

static int print_history(struct history *history, struct error *err)
{
	struct archive *archive = history->archive;

	if (archive->csv)
		event_print_csv_heading();
	if (add_new_accounts(history, err) < 0 || print_new(history, err) < 0)
		return -1;
	/* The pause ends early only if the reader of the output has gone. */
	while (history->follow &&
	       poll(&(struct pollfd){ .fd = STDOUT_FILENO }, 1, FOLLOW_PAUSE_MS) <= 0)
		if ((store_has_changed(history) &&
		     (archive_list(archive, err) < 0 || add_new_accounts(history, err) < 0)) ||
		    print_new(history, err) < 0)
			return -1;
	if (!history->printed && !history->follow && !archive->csv && !archive->inventory.cli->json)
		puts("No records.");
	return 0;
}

static int history_main(struct cli *cli, int argc, char **argv)
{
	AUTO_ARCHIVE struct archive archive;
	struct history history = { .archive = &archive };
	struct error err;
	bool failed;

	archive_parse(&archive, cli, argc, argv,
		      CLI_FLAGS({ "follow", .given = &history.follow },
				{ "samples", .given = &history.samples }));
	failed = archive_open(&archive, cli, &err) < 0 || print_history(&history, &err) < 0;
	for (size_t i = 0; i < history.count; i++)
		free(history.streams[i]);
	free(history.streams);
	return failed ? cli_fail(&err) : archive.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_history = {
	.name = "history",
	.summary = "Show past logins, refusals, limit events and administrators' acts",
	.arguments = SELECTION_USAGE " [--since T] [--follow] [--samples] [--json | --csv]",
	.help = ARCHIVE_HELP "  --follow       go on printing records as they come\n"
			     "  --samples      add the samples of use\n",
	.reports = true,
	.main = history_main,
};

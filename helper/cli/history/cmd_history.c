/* sandlock history: what happened, in order of time. */
#include <poll.h>
#include <string.h>

#include "cli/history/archive.h"
#include "lib/base/array.h"
#include "lib/state/history/samples.h"

#define FOLLOW_PAUSE_MS 500

/* One file, and its next record. */
struct stream {
	const struct host_store *store;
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
	int width, host_width; /* of the longest names */
	size_t printed;
	struct timespec listed; /* the store's last change, as of the last listing */
};

/* Each pair has its share of the event's text. */
static void add_pair(struct history_event *event, const char *key, const char *text)
{
	const size_t room = sizeof(event->text) / EVENT_MAX_PAIRS;
	char *value = event->text + event->count * room;

	text_format(value, room, "%s", text);
	event->pairs[event->count].key = key;
	event->pairs[event->count++].value = value;
}

static void describe_sample(struct history_event *event, const struct history_sample *sample)
{
	static const char *const keys[] = { "seconds",
					    "memory",
					    "processes",
					    "cpu_seconds",
					    "read_bytes",
					    "written_bytes",
					    "host_cpu_percent",
					    "host_available_memory",
					    "host_load",
					    "host_cpu_pressure",
					    "host_memory_pressure",
					    "host_io_pressure",
					    "logins",
					    "host_cores",
					    "host_memory" };
	const int64_t numbers[] = { sample->seconds, sample->of[FIGURE_MEMORY],
				    sample->of[FIGURE_PROCESSES], sample->of[FIGURE_CPU] };
	const size_t first = ARRAY_SIZE(numbers);

	event->time = sample->time;
	event->name = "sample";
	event->count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		int64_t number = i < first ? numbers[i] : sample->detail[i - first];
		bool hundredths = i == first - 1 || i == first + DETAIL_LOAD;
		struct short_text value;

		text_format(value.text, sizeof(value.text), "%.*f", hundredths ? 2 : 0,
			    (double)number / (hundredths ? 100 : 1));
		if (number >= 0)
			add_pair(event, keys[i], value.text);
	}
	if (sample->command[0])
		add_pair(event, "command", sample->command);
}

static bool advance(struct archive *archive, struct stream *stream)
{
	struct history_sample sample;

	if (stream->closed)
		return false;
	while (!stream->of_samples && history_event_next(&stream->reader, &stream->event))
		if (archive_covers(archive, stream->event.time))
			return true;
	while (stream->of_samples && history_sample_next(&stream->reader, &sample)) {
		if (sample.limits || !archive_covers(archive, sample.time))
			continue;
		describe_sample(&stream->event, &sample);
		return true;
	}
	archive_note_trouble(archive, stream->store, &stream->reader);
	stream->closed = stream->reader.errnum != 0;
	return false;
}

/* A record from the future must not hold back those behind it, so it goes first. */
static bool comes_before(const struct stream *a, const struct stream *b)
{
	int64_t latest = time(NULL) + 1;
	int64_t one = a->event.time <= latest ? a->event.time : 0;
	int64_t other = b->event.time <= latest ? b->event.time : 0;

	if (one != other)
		return one < other;
	return a->store != b->store ? a->store < b->store : strverscmp(a->account, b->account) < 0;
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
		const struct stream *next = heap[0];

		if (archive->inventory.cli->json)
			event_print_json(next->store->host, next->account, &next->event);
		else if (archive->csv)
			event_print_csv(next->store->host, next->account, &next->event);
		else
			event_print_text(next->store->copy ? next->store->host : NULL,
					 history->host_width, next->account, history->width,
					 &next->event);
		if (!advance(archive, heap[0]))
			heap[0] = heap[--count];
		sift_down(heap, count, 0);
	}
	return fflush(stdout) != 0 ? fail_errno(err, "cannot write to standard output") : 0;
}

static int add_stream(struct history *history, const struct host_store *store, const char *account,
		      bool of_samples, struct error *err)
{
	struct stream *stream;

	if (!array_grow(&history->streams, history->count, sizeof(struct stream *)) ||
	    !(stream = calloc(1, sizeof(*stream))))
		return fail_memory(err);
	history->streams[history->count++] = stream;
	text_format(stream->account, sizeof(stream->account), "%s", account);
	stream->store = store;
	stream->of_samples = of_samples;
	history_reader_start(&stream->reader, store->fd, stream->account,
			     of_samples ? HISTORY_SAMPLES : HISTORY_EVENTS, 0);
	history->width = MAX(history->width, (int)strlen(account));
	history->host_width = MAX(history->host_width, (int)strlen(store->host));
	return 0;
}

/* The streams before `known` may be this store's already. */
static int add_accounts(struct history *history, const struct host_store *store, size_t known,
			struct error *err)
{
	for (size_t i = 0; store->fd >= 0 && i < store->accounts.count; i++) {
		const char *account = store->accounts.items[i];
		size_t at = 0;

		while (at < known && strcmp(history->streams[at]->account, account) != 0)
			at++;
		if (at == known &&
		    (add_stream(history, store, account, false, err) < 0 ||
		     (history->samples && add_stream(history, store, account, true, err) < 0)))
			return -1;
	}
	return 0;
}

/* A new account's folder gets its ACL a moment after it is made, so a fresh change counts twice. */
static bool store_has_changed(struct history *history)
{
	struct stat store;
	bool changed;

	if (fstat(history->archive->stores->fd, &store) < 0)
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
	FOR_EACH_STORE(store, archive)
		if (add_accounts(history, store, 0, err) < 0)
			return -1;
	if (print_new(history, err) < 0)
		return -1;
	/* The pause ends early only if the reader of the output has gone. */
	while (history->follow && time(NULL) <= archive->until &&
	       poll(&(struct pollfd){ .fd = STDOUT_FILENO }, 1, FOLLOW_PAUSE_MS) <= 0)
		if ((store_has_changed(history) &&
		     (archive_list(archive, err) < 0 ||
		      add_accounts(history, archive->stores, history->count, err) < 0)) ||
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
	if (history.follow && archive.copies.count)
		cli_usage_error(cli,
				"--follow reads this host's own history, and takes no --state-dir");
	failed = archive_open(&archive, cli, &err) < 0 || print_history(&history, &err) < 0;
	for (size_t i = 0; i < history.count; i++)
		free(history.streams[i]);
	free(history.streams);
	return failed ? cli_fail(&err) : archive.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_history = {
	.name = "history",
	.summary = "Show past logins, refusals, limit events and administrators' acts",
	.arguments = SELECTION_USAGE
	" [--since T] [--until T] [--state-dir DIR]... [--follow] [--samples] [--json | --csv]",
	.help = ARCHIVE_HELP "  --follow       go on printing records as they come\n"
			     "  --samples      add the samples of use\n",
	.reports = true,
	.main = history_main,
};

/* Going by the records' times, in a file of either kind: to seek, and to drop what has expired. */
#include <string.h>

#include "lib/state/history/events.h"
#include "lib/state/history/samples.h"

/* A record from so long before is taken to have a wrong date. */
#define FARTHEST_SEEK (1000 * HISTORY_DAY)

int64_t history_next_time(struct history_reader *reader)
{
	struct history_sample sample;
	struct history_event event;

	if (strcmp(reader->file, HISTORY_SAMPLES) == 0)
		return history_sample_next(reader, &sample) ? sample.time : -1;
	return history_event_next(reader, &event) ? event.time : -1;
}

void history_seek(struct history_reader *reader, int64_t time)
{
	const bool of_samples = strcmp(reader->file, HISTORY_SAMPLES) == 0;
	const off_t block = 4 * KIB;
	AUTO_CLOSE int fd =
		reader->held < 0 ? history_open_untrusted(reader->fd, reader->account, reader->file)
				 : -1;
	const int file = MAX(fd, reader->held);
	struct history_reader probe;
	off_t low = 0, high = file < 0 ? 0 : lseek(file, 0, SEEK_END) / block;

	while (high - low > 1) {
		off_t middle = (low + high) / 2;
		int64_t found;

		history_reader_start(&probe, reader->fd, reader->account, reader->file,
				     middle * block);
		probe.held = file;
		found = history_next_time(&probe);
		if (found < time && found >= MAX(time - FARTHEST_SEEK, 0))
			low = middle;
		else
			high = middle;
	}
	/* Some hours earlier, for the limits and names that the samples refer to. */
	reader->offset = MAX(low - 2 * (off_t)of_samples, 0) * block;
}

int history_expire(int fd, const char *file, struct history_expiry expiry)
{
	struct history_reader reader;
	bool more = false;
	off_t cut = 0;

	history_reader_start(&reader, fd, NULL, file, 0);
	for (int64_t time; (time = history_next_time(&reader)) >= 0;) {
		more = time >= expiry.before;
		if (!more)
			cut = reader.offset;
		else if (time <= expiry.after)
			break;
	}
	return history_drop_before(fd, cut) < 0 ? -1 : more || reader.newer || reader.errnum;
}

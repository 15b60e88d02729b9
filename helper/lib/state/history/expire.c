/* Dropping the records of one file that have expired. */
#include <string.h>

#include "lib/state/history/events.h"
#include "lib/state/history/samples.h"

int history_expire(int fd, const char *file, struct history_expiry expiry)
{
	bool of_samples = strcmp(file, HISTORY_SAMPLES) == 0, more = false;
	struct history_reader reader;
	struct history_sample sample;
	struct history_event event;
	off_t cut = 0;

	history_reader_start(&reader, fd, NULL, NULL, 0);
	while (of_samples ? history_sample_next(&reader, &sample)
			  : history_event_next(&reader, &event)) {
		int64_t time = of_samples ? sample.time : event.time;

		more = time >= expiry.before;
		if (!more)
			cut = reader.offset;
		else if (time <= expiry.after)
			break;
	}
	return history_drop_before(fd, cut) < 0 ? -1 : more || reader.newer || reader.errnum;
}

/* Writing and reading events. */
#include "lib/state/history/events.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "lib/base/checksum.h"
#include "lib/base/text.h"

#define VERSION "v1 "
#define HEAD_SIZE (sizeof(VERSION "12345678 ") - 1)
#define FLOOD "flood"
/* Of events in 24 hours: those of some 1,500 logins. Kills and ends get twice as much. */
#define DAILY_BYTES (512 * KIB)

/* Undoes text_quote() in place, and returns what follows the value. */
static char *unquote(char *value)
{
	char *in = value + 1, *out = value;

	while (*in && *in != '"') {
		if (in[0] == '\\' && in[1] == 'x' && isxdigit((unsigned char)in[2]) &&
		    isxdigit((unsigned char)in[3])) {
			*out++ = (char)strtol((char[]){ in[2], in[3], '\0' }, NULL, 16);
			in += 4;
		} else {
			*out++ = *in++;
		}
	}
	*out = '\0';
	return *in ? in + 1 : in;
}

static bool is_in_key(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_' || c == '-';
}

/* False if a key is none of ours: keys are printed as they are. */
static bool split_pairs(struct history_event *event, char *rest)
{
	event->name = NULL;
	event->count = 0;
	while (event->count < EVENT_MAX_PAIRS) {
		char *key = rest, *value;

		while (*key == ' ')
			key++;
		for (value = key; is_in_key(*value);)
			value++;
		if (*value != '=')
			return !strchr(value, '=') && event->name;
		*value++ = '\0';
		rest = *value == '"' ? unquote(value) : strchrnul(value, ' ');
		if (*rest)
			*rest++ = '\0';
		if (!event->name) {
			event->name = value;
			continue;
		}
		event->pairs[event->count].key = key;
		event->pairs[event->count++].value = value;
	}
	return event->name;
}

static bool parse(struct history_event *event, const char *line, size_t length)
{
	char *rest;

	if (length <= HEAD_SIZE || length >= sizeof(event->text) ||
	    memcmp(line, VERSION, strlen(VERSION)) != 0)
		return false;
	memcpy(event->text, line, length);
	event->text[length] = '\0';
	if (strtoul(event->text + strlen(VERSION), NULL, 16) !=
	    checksum_of(line + HEAD_SIZE, length - HEAD_SIZE))
		return false;
	event->time = strtoll(event->text + HEAD_SIZE, &rest, 10);
	return split_pairs(event, rest) && event->time >= 0 && event->time <= UINT32_MAX;
}

static void count_skipped(struct history_reader *reader, const char *line, size_t length)
{
	bool newer =
		length > 2 && line[0] == 'v' && line[1] > '1' && line[1] <= '9' && line[2] == ' ';

	reader->newer += newer;
	reader->damaged += !newer && length > 0;
}

bool history_event_next(struct history_reader *reader, struct history_event *event)
{
	for (;;) {
		const char *line = reader->buffer + reader->used, *end;
		size_t left = reader->size - reader->used, zeros = 0, length;

		while (zeros < left && !line[zeros])
			zeros++;
		/* Between records, zeros are what a loss of power leaves. */
		if (zeros) {
			reader->damaged += !reader->after_hole;
			reader->after_hole = true;
			history_reader_skip(reader, zeros);
			continue;
		}
		end = memchr(line, '\n', left);
		if (!end && left < sizeof(reader->buffer)) {
			if (!history_reader_fill(reader))
				return false;
			continue;
		}
		length = end ? (size_t)(end - line) : left;
		event->offset = reader->offset;
		reader->after_hole = false;
		history_reader_skip(reader, length + (end != NULL));
		if (parse(event, line, length))
			return true;
		count_skipped(reader, line, length);
	}
}

const char *history_event_text(const struct history_event *event, const char *key)
{
	for (size_t i = 0; i < event->count; i++)
		if (strcmp(event->pairs[i].key, key) == 0)
			return event->pairs[i].value;
	return "";
}

int64_t history_event_number(const struct history_event *event, const char *key)
{
	return strtoll(history_event_text(event, key), NULL, 10);
}

bool history_event_has(const struct history_event *event, const char *key, const char *value)
{
	return strcmp(history_event_text(event, key), value) == 0;
}

/* The first whole event from that offset on. */
static bool event_at(int fd, off_t offset, struct history_event *event)
{
	struct history_reader reader;

	history_reader_start(&reader, fd, NULL, NULL, offset);
	return history_event_next(&reader, event);
}

/* The file itself is the measure, so that the next supervisor starts with no new allowance. */
static bool is_flooded(int fd, off_t size, off_t allowance, int64_t now)
{
	struct history_event then;

	return allowance && size > allowance && event_at(fd, size - allowance, &then) &&
	       then.offset < size - allowance / 2 && then.time <= now &&
	       then.time > now - HISTORY_DAY;
}

/* `allowance` is how many bytes of events in a day keep this one out, or 0 if nothing does. */
static int append(int fd, const char *name, const char *pairs, off_t allowance)
{
	static const char flood_end[] = " event=" FLOOD "\n";
	char raw[EVENT_LINE_SIZE], body[EVENT_LINE_SIZE - HEAD_SIZE], line[EVENT_LINE_SIZE + 2];
	char tail[sizeof(flood_end)] = "\n";
	int64_t now = time(NULL);
	struct history_event first;
	struct stat file;
	size_t tail_size;
	ssize_t written;

	if (fstat(fd, &file) < 0)
		return -1;
	tail_size = (size_t)MIN(file.st_size, (off_t)sizeof(tail) - 1);
	if (tail_size && pread(fd, tail, tail_size, file.st_size - (off_t)tail_size) < 0)
		return -1;
	if (is_flooded(fd, file.st_size, allowance, now)) {
		if (strcmp(tail, flood_end) == 0)
			return 0;
		name = FLOOD;
		pairs = "";
	}
	if (history_excess(&file) &&
	    history_drop_before(fd, event_at(fd, history_excess(&file), &first) ? first.offset
										: file.st_size) < 0)
		return -1;
	text_format(raw, sizeof(raw), "%" PRId64 " event=%s%s%s", now, name, pairs[0] ? " " : "",
		    pairs);
	text_escape_record(body, sizeof(body), raw);
	/* A line that a crash cut short must not take this one with it. */
	text_format(line, sizeof(line), "%s" VERSION "%08" PRIx32 " %s\n",
		    tail_size && tail[tail_size - 1] != '\n' && tail[tail_size - 1] ? "\n" : "",
		    checksum_of(body, strlen(body)), body);
	written = write(fd, line, strlen(line));
	if (written >= 0)
		errno = ENOSPC;
	return written == (ssize_t)strlen(line) ? 0 : -1;
}

int history_event_append(int fd, const char *name, const char *pairs)
{
	if (text_starts(pairs, "by_uid=0"))
		return append(fd, name, pairs, 0);
	return append(fd, name, pairs, strcmp(name, "end") == 0 ? 2 * DAILY_BYTES : DAILY_BYTES);
}

int history_kill_append(int fd, const char *pairs, bool seen)
{
	char marked[EVENT_LINE_SIZE];

	text_format(marked, sizeof(marked), "%s%s", pairs, seen ? " seen=yes" : "");
	return append(fd, "limit", marked, 2 * DAILY_BYTES);
}

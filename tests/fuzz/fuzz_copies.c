/*
 * A copy of another host's history, through each command that reads one. The input is the choice of
 * a command, the file that names the host, a NUL, lines of events, a NUL, and samples.
 */
#include <inttypes.h>

#include "cli/history/archive.h"
#include "fuzz.h"
#include "lib/base/checksum.h"
#include "lib/base/path.h"

extern const struct command command_history, command_report, command_top;

static const struct view {
	const struct command *command;
	const char *option, *format;
} views[] = {
	{ &command_history, "--samples", NULL },	{ &command_history, "--samples", "--json" },
	{ &command_history, "--samples", "--csv" },	{ &command_report, "--by=user", NULL },
	{ &command_report, "--by=host", "--json" },	{ &command_report, "--by=user", "--csv" },
	{ &command_report, "--html=-", NULL },		{ &command_top, "--at=@1700000000", NULL },
	{ &command_top, "--at=@1700000000", "--json" },
};

static FILE *create(const char *path)
{
	FILE *file = fopen(path, "we");

	require(file);
	return file;
}

/* A forger can compute the checksums, and a fuzzer cannot. A line that starts with v stays raw. */
static void write_events(const char *text, size_t size)
{
	AUTO_FCLOSE FILE *file = create("copy/history/ann/events");

	for (const char *end = text + size, *next; text < end; text = next + 1) {
		next = memchr(text, '\n', (size_t)(end - text)) ?: end;
		if (*text != 'v')
			(void)fprintf(file, "v1 %08" PRIx32 " ",
				      checksum_of(text, (size_t)(next - text)));
		(void)fprintf(file, "%.*s\n", (int)(next - text), text);
	}
}

/* A last byte of 0xff stays, and so damages its record. */
static void write_samples(const char *data, size_t size)
{
	AUTO_FCLOSE FILE *file = create("copy/history/ann/samples");

	for (size_t at = 0; at < size; at += 16) {
		size_t length = MIN(size - at, 16);
		uint32_t word[4] = { 0 }, sum;

		memcpy(word, data + at, length);
		sum = word[0] * 0x9e3779b1U ^ word[1] * 0x85ebca6bU ^ word[2] * 0xc2b2ae35U ^
		      ((word[3] & 0xffff) << 8 | (word[3] >> 16 & 0xff)) * 0x27d4eb2fU;
		if (word[3] >> 24 != 0xff)
			word[3] = (word[3] & 0xffffff) | (sum & 0xff000000);
		require(fwrite(word, length, 1, file) == 1);
	}
}

static void write_copy(const char *data, size_t size)
{
	AUTO_FCLOSE FILE *origin = create("copy/history/" HISTORY_ORIGIN);
	size_t host = strnlen(data, size), events = MIN(host + 1, size);
	size_t length = strnlen(data + events, size - events),
	       samples = MIN(events + length + 1, size);

	(void)fprintf(origin, "%.*s", (int)host, data);
	write_events(data + events, length);
	write_samples(data + samples, size - samples);
}

static void judge(const struct view *view, char *output)
{
	bool is_json = view->format && strcmp(view->format, "--json") == 0;

	for (const unsigned char *c = (void *)output; *c; c++)
		require(*c == '\n' || (*c >= ' ' && *c != 0x7f));
	if (strcmp(view->option, "--html=-") == 0)
		require(!strcasestr(output, "<script"));
	while (is_json && *output) {
		char *one = view->command == &command_history ? strsep(&output, "\n") : output;
		json_tokener *tokener = json_tokener_new();
		json_object *json;

		json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
		json = json_tokener_parse_ex(tokener, one, -1);
		require(json);
		json_object_put(json);
		json_tokener_free(tokener);
		is_json = one != output;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct view *view = &views[size ? data[0] % ARRAY_SIZE(views) : 0];
	const char *argv[] = { view->command->name, "--state-dir=copy", view->option, view->format,
			       NULL };
	struct cli cli = { .command = view->command, .conf = "/dev/null" };
	FILE *real[] = { stdout, stderr };
	AUTO_FREE char *output = NULL, *said = NULL;
	size_t lengths[2];
	int status;

	if (size == 0)
		return 0;
	require(path_make_dirs("copy/history/ann", 0700) == 0);
	write_copy((const char *)data + 1, size - 1);
	stdout = open_memstream(&output, &lengths[0]);
	stderr = open_memstream(&said, &lengths[1]);
	optind = 0;
	require(stdout && stderr);
	status = view->command->main(&cli, 3 + !!view->format, (char **)argv);
	require(fclose(stdout) == 0 && fclose(stderr) == 0);
	stdout = real[0];
	stderr = real[1];
	require(status == 0);
	judge(view, output);
	judge(&views[0], said);
	return 0;
}

/* Finding the compiled policy, and telling whether it is up to date. */
#include "lib/policy/compiled.h"

#include <inttypes.h>

#include "lib/policy/file.h"

void compiled_path(char out[PATH_MAX], const char *conf)
{
	text_format(out, PATH_MAX, COMPILED_FOLDER "/%016" PRIx64,
		    records_hash(0, conf, strlen(conf)));
}

struct short_text compiled_key(int64_t number)
{
	struct short_text key;

	text_format(key.text, sizeof(key.text), "%" PRId64, number);
	return key;
}

void compiled_open(struct records *stored, const char *conf)
{
	char path[PATH_MAX];
	struct error ignored;

	compiled_path(path, conf);
	records_open(stored, file_open(path, S_IFREG, true, &ignored));
}

/* The policy's own files have a type; the host's, such as /etc/group, have none. */
static bool stamps_hold(struct reader in, bool of_host_too)
{
	while (in.left && !in.bad) {
		const char *path = get_text(&in);
		mode_t type = (mode_t)get_number(&in, 0, S_IFMT);
		struct stamp then = { 0 }, now;

		get_bytes(&in, &then, sizeof(then));
		if (!in.bad && (type || of_host_too) &&
		    (!stamp_take(&now, path, type) || memcmp(&then, &now, sizeof(now)) != 0))
			return false;
	}
	return !in.bad;
}

void compiled_read_stamps(struct compiled_stamps *stamps, struct records *records, const char *conf)
{
	struct reader *in = &stamps->files;

	free(stamps->record);
	stamps->record = records_find(records, RECORD_STAMPS, conf, in);
	stamps->format = get_any_number(in);
	stamps->settled = get_number(in, 0, 1);
	stamps->host = get_any_number(in);
}

bool compiled_is_fresh(const struct compiled_stamps *stamps)
{
	return stamps->record && stamps->format == COMPILED_FORMAT && stamps->settled &&
	       stamps->host == stamp_host() && stamps_hold(stamps->files, true);
}

bool compiled_was_edited(const struct compiled_stamps *stamps)
{
	return stamps->record && !stamps_hold(stamps->files, false);
}

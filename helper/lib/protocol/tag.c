/* Writing and reading the tag. */
#include "lib/protocol/tag.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

#include "lib/base/fd.h"
#include "lib/base/text.h"

/* From the top: 8 bits that no administrator would choose, 32 of sandbox, 24 of login. */
#define MARK ((uint64_t)0x53)

int tag_set(struct tag tag)
{
	uint64_t value = MARK << 56 | (uint64_t)tag.sandbox << 24 | tag.login;
	struct rlimit64 limit = { value, value };

	return setrlimit64(RLIMIT_LOCKS, &limit);
}

/* `label` starts the resource's line in /proc. */
static int read_limit(pid_t pid, int resource, const char *label, uint64_t *value)
{
	char path[48], text[2048];
	struct rlimit64 limit;
	const char *line;

	if (prlimit64(pid, resource, NULL, &limit) == 0) {
		*value = limit.rlim_cur;
		return 0;
	}
	/* prlimit() needs the same user; the file is open to all. */
	text_format(path, sizeof(path), "/proc/%d/limits", pid);
	if (errno == ESRCH || fd_read_file(AT_FDCWD, path, text, sizeof(text)) < 0)
		return -1;
	line = strstr(text, label);
	if (!line)
		return -1;
	line += strlen(label);
	line += strspn(line, " ");
	*value = *line == 'u' ? RLIM64_INFINITY : strtoull(line, NULL, 10);
	return 0;
}

enum tag_reading tag_read(pid_t pid, struct tag *tag)
{
	uint64_t value;

	if (read_limit(pid, RLIMIT_LOCKS, "\nMax file locks", &value) < 0)
		return TAG_UNREADABLE;
	if (value >> 56 != MARK)
		return TAG_ABSENT;
	*tag = (struct tag){ (uint32_t)(value >> 24), value & TAG_MAX_LOGIN };
	return TAG_PRESENT;
}

bool tag_get(pid_t pid, struct tag *tag)
{
	return tag_read(pid, tag) == TAG_PRESENT;
}

int tag_set_nested(void)
{
	/* Without the second, a real-time thread would be killed rather than refused. */
	const struct rlimit none = { 0, 0 };

	return setrlimit(RLIMIT_RTTIME, &none) < 0 ? -1 : setrlimit(RLIMIT_RTPRIO, &none);
}

bool tag_is_nested(pid_t pid)
{
	uint64_t value;

	return read_limit(pid, RLIMIT_RTTIME, "\nMax realtime timeout", &value) < 0 || value == 0;
}

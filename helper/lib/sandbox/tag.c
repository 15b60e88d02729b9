/* Writing and reading the tag. */
#include "lib/sandbox/tag.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

#include "lib/base/fd.h"
#include "lib/base/text.h"

/* From the top: 8 bits that no administrator would choose, 32 of sandbox, TAG_SEALED, 23 of login.
 */
#define MARK ((uint64_t)0x53)

int tag_set(struct tag tag)
{
	uint64_t value = MARK << 56 | (uint64_t)tag.sandbox << 24 | tag.login;
	struct rlimit64 limit = { value, value };

	return setrlimit64(RLIMIT_LOCKS, &limit);
}

/* Takes one column off a line of /proc/PID/limits. */
static uint64_t take_column(const char **line)
{
	const char *start = *line + strspn(*line, " ");

	*line = start + strcspn(start, " ");
	return *start == 'u' ? RLIM64_INFINITY : strtoull(start, NULL, 10);
}

/* `label` starts the resource's line in /proc. */
static int read_limit(pid_t pid, int resource, const char *label, struct rlimit64 *limit)
{
	char path[48], text[2048];
	const char *line;

	if (prlimit64(pid, resource, NULL, limit) == 0)
		return 0;
	/* prlimit() needs the same user; the file is open to all. */
	text_format(path, sizeof(path), "/proc/%d/limits", pid);
	if (errno == ESRCH || fd_read_file(AT_FDCWD, path, text, sizeof(text)) < 0)
		return -1;
	/* The file of a process that has just ended is empty. */
	line = strstr(text, label);
	if (!line) {
		errno = ESRCH;
		return -1;
	}
	line += strlen(label);
	limit->rlim_cur = take_column(&line);
	limit->rlim_max = take_column(&line);
	return 0;
}

enum tag_reading tag_read(pid_t pid, struct tag *tag)
{
	struct rlimit64 limit;

	if (read_limit(pid, RLIMIT_LOCKS, "\nMax file locks", &limit) < 0)
		return TAG_UNREADABLE;
	if (limit.rlim_cur >> 56 != MARK)
		return TAG_ABSENT;
	*tag = (struct tag){ (uint32_t)(limit.rlim_cur >> 24), limit.rlim_cur & TAG_MAX_LOGIN };
	return TAG_PRESENT;
}

bool tag_get(pid_t pid, struct tag *tag)
{
	return tag_read(pid, tag) == TAG_PRESENT;
}

bool tag_is_sealed(pid_t pid)
{
	struct rlimit64 limit;

	return read_limit(pid, RLIMIT_LOCKS, "\nMax file locks", &limit) < 0 ||
	       (limit.rlim_cur >> 56 == MARK && (limit.rlim_cur & TAG_SEALED));
}

int tag_set_nested(void)
{
	/* At 0, the kernel kills any thread that has a CPU timer, even if it is not real-time. */
	const struct rlimit least = { 1, 1 }, none = { 0, 0 };
	struct rlimit now;

	if (getrlimit(RLIMIT_RTTIME, &now) < 0 ||
	    (now.rlim_max > 1 && setrlimit(RLIMIT_RTTIME, &least) < 0))
		return -1;
	/* So that a real-time thread is refused rather than killed. */
	return setrlimit(RLIMIT_RTPRIO, &none);
}

/* The soft limit will not do: the kernel raises it by a second whenever it is reached. */
bool tag_is_nested(pid_t pid)
{
	struct rlimit64 limit;

	return read_limit(pid, RLIMIT_RTTIME, "\nMax realtime timeout", &limit) < 0 ||
	       limit.rlim_max <= 1;
}

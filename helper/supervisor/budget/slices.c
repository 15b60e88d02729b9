/* Reading the cgroups above the sandbox. */
#include "supervisor/budget/slices.h"

#include <fcntl.h>
#include <limits.h>

#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "supervisor/budget/cgroup.h"

#define MOST_LEVELS 8
/* The scope, and the account's slice. */
#define OWN_LEVELS 2

/* Without a cgroup of its own, the work is in the same slice as the supervisor. */
static int open_lowest(const struct sandbox *sandbox)
{
	char text[PATH_MAX], path[PATH_MAX];
	const char *own;

	if (cgroup_in_force(sandbox))
		return openat(sandbox->cgroup.files.fds[CGROUP_WORK], "..", O_PATH | O_CLOEXEC);
	if (fd_read_file(AT_FDCWD, "/proc/self/cgroup", text, sizeof(text)) < 0 ||
	    !(own = strstr(text, "0::/")))
		return -1;
	own += strlen("0::");
	text_format(path, sizeof(path), "/sys/fs/cgroup%.*s", (int)strcspn(own, "\n"), own);
	return open(path, O_PATH | O_CLOEXEC);
}

/* As cgroup_number(), that many levels above `lowest`. -1 if there is no such file. */
static int64_t read_at(int lowest, int level, const char *file, const char *key)
{
	struct cgroup_text text = { "\n" };
	char path[64];

	text_format(path, sizeof(path), "%.*s%s", 3 * level, "../../../../../../../../", file);
	if (lowest < 0 || fd_read_file(lowest, path, text.text + 1, sizeof(text.text) - 1) < 0)
		return -1;
	return cgroup_figure(&text, key);
}

struct slice_limit slices_memory(const struct sandbox *sandbox)
{
	AUTO_CLOSE int lowest = open_lowest(sandbox);
	struct slice_limit found = { .cap = SETTING_OFF };

	for (int level = 0; level < MOST_LEVELS; level++) {
		int64_t times = read_at(lowest, level, "memory.events.local", "oom");
		int64_t cap = times > 0 ? read_at(lowest, level, "memory.max", NULL) : INT64_MAX;

		found.times += MAX(times, 0);
		if (cap != INT64_MAX && limit_covers(found.cap, cap))
			found.cap = cap;
	}
	return found;
}

struct slice_limit slices_tasks(const struct sandbox *sandbox)
{
	AUTO_CLOSE int lowest = open_lowest(sandbox);
	struct slice_limit found = { .cap = SETTING_OFF };

	for (int level = 0; level < MOST_LEVELS; level++) {
		int64_t cap = read_at(lowest, level, "pids.max", NULL), use;

		/* The root has no such file. */
		if (cap < 0)
			break;
		if (cap == INT64_MAX)
			continue;
		use = read_at(lowest, level, "pids.current", NULL);
		if (level < OWN_LEVELS)
			found.times += MAX(read_at(lowest, level, "pids.events.local", "max"), 0);
		if (found.cap == SETTING_OFF || cap - use < found.cap - found.use) {
			found.cap = cap;
			found.use = use;
		}
	}
	return found;
}

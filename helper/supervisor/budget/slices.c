/* Reading the cgroups above the sandbox. */
#include "supervisor/budget/oom.h"

#include <fcntl.h>

#include "lib/base/fd.h"
#include "lib/base/text.h"

#define MOST_LEVELS 8
/* The scope, and the account's slice. */
#define OWN_LEVELS 2

bool cgroup_text_read(int dir, const char *file, struct cgroup_text *out)
{
	out->text[0] = '\n';
	if (dir >= 0 && fd_read_file(dir, file, out->text + 1, sizeof(out->text) - 1) >= 0)
		return true;
	out->text[1] = '\0';
	return false;
}

int64_t cgroup_figure(const struct cgroup_text *text, const char *key)
{
	char label[32] = "\n";
	const char *value;

	if (key)
		text_format(label, sizeof(label), "\n%s ", key);
	value = strstr(text->text, label);
	if (!value)
		return 0;
	value += strlen(label);
	return *value == 'm' ? INT64_MAX : strtoll(value, NULL, 10);
}

/* As cgroup_figure(), that many levels above `lowest`. -1 if there is no such file. */
static int64_t read_at(int lowest, int level, const char *file, const char *key)
{
	struct cgroup_text text;
	char path[64];

	text_format(path, sizeof(path), "%.*s%s", 3 * level, "../../../../../../../../", file);
	return cgroup_text_read(lowest, path, &text) ? cgroup_figure(&text, key) : -1;
}

struct slice_limit slices_memory(int dir, const char *path)
{
	AUTO_CLOSE int lowest = openat(dir, path, O_PATH | O_CLOEXEC);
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

struct slice_limit slices_tasks(int dir, const char *path)
{
	AUTO_CLOSE int lowest = openat(dir, path, O_PATH | O_CLOEXEC);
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

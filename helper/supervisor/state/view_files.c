/* Keeping the files of the smaller machine fresh. */
#include "supervisor/state/view_files.h"

#include "lib/base/clock.h"

/* The kernel takes a while over /proc/stat on a large host. */
#define STAT_INTERVAL (200 * MSEC)

void view_refresh_file(const struct shared *shared, enum view_file file,
		       const struct view_figures *figures)
{
	struct shared_state state = shared_load(shared);
	int fd = shared->fds[SHARED_VIEW + file];

	if (fd >= 0 && view_write(fd, file, &state.cpus, figures) < 0)
		return; /* the last contents stay, and the next refresh tries again */
}

void view_refresh(const struct shared *shared, const struct view_figures *figures)
{
	static int64_t stat_due;
	int64_t now = clock_now();

	view_refresh_file(shared, VIEW_MEMINFO, figures);
	if (now >= stat_due) {
		stat_due = now + STAT_INTERVAL;
		view_refresh_file(shared, VIEW_STAT, figures);
	}
}

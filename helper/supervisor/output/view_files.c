/* Keeping the files of the smaller machine fresh. */
#include "supervisor/output/view_files.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/clock.h"

/* The kernel takes a while over /proc/stat and /proc/vmstat on a large host. */
#define STAT_INTERVAL (200 * MSEC)

void view_refresh_file(const struct shared *shared, enum view_file file,
		       const struct view_figures *figures)
{
	int fd = shared->fds[SHARED_VIEW + file];

	if (fd >= 0 && view_write(fd, file, &shared->state.cpus, figures) < 0)
		return; /* the last contents stay, and the next refresh tries again */
}

static void refresh_folder(int folder, const struct view_figures *figures)
{
	for (enum view_file file = VIEW_FILE_COUNT; folder >= 0 && file < VIEW_SWAPS; file++) {
		AUTO_CLOSE int fd = openat(folder, basename(view_path(file)), O_WRONLY | O_CLOEXEC);

		if (fd < 0 || view_write(fd, file, NULL, figures) < 0)
			return; /* as above */
	}
}

void view_refresh(const struct shared *shared, const struct view_figures *figures)
{
	static int64_t stat_due, cap;
	int64_t now = clock_now();

	view_refresh_file(shared, VIEW_MEMINFO, figures);
	if (now >= stat_due || figures->max_memory != cap) {
		stat_due = now + STAT_INTERVAL;
		cap = figures->max_memory;
		view_refresh_file(shared, VIEW_STAT, figures);
		refresh_folder(shared->fds[SHARED_FIGURES], figures);
	}
}

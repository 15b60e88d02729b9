/* Ending a sandbox that has lost its supervisor. */
#include "lib/sandbox/purge.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/proc.h"
#include "lib/sandbox/tag.h"

/*
 * A process that is being forked can slip past one pass through /proc. Without a cgroup, no fork
 * begins once the supervisor has gone. With one, only the kernel can stop a loop of fork and exit.
 */
#define CLEAN_PASSES 3
#define LONGEST_PURGE (3 * SECOND)

/* Returns the number to wait for, or -1. */
static int kill_tagged(struct purge *purge)
{
	AUTO_CLOSEDIR DIR *proc = opendir("/proc");
	int count = 0, awaited = 0;
	pid_t pid;

	if (!proc)
		return -1;
	while ((pid = proc_next_number(proc)) >= 0) {
		struct proc_status status;
		struct proc_stat stat;
		struct tag tag;
		bool known, dead;

		if (!tag_get(pid, &tag) || tag.sandbox != purge->sandbox)
			continue;
		known = proc_status(pid, &status);
		if (purge->owner != 0 && (!known || status.uid != purge->owner))
			continue;
		/* Asked first: the kill may work at once. A zombie with threads still runs. */
		dead = proc_stat(pid, &stat) && stat.state == 'Z' && stat.threads <= 1;
		if (kill(pid, SIGKILL) < 0 || dead)
			continue;
		count++;
		awaited += purge->account == 0 || !known || status.uid == purge->account;
	}
	purge->ended = MAX(purge->ended, count);
	return awaited;
}

static bool is_empty(int cgroup)
{
	char events[128];

	if (cgroup < 0)
		return true;
	/* Only an empty one can have been removed. */
	if (fd_read_file(cgroup, "cgroup.events", events, sizeof(events)) < 0)
		return errno == ENOENT || errno == ENODEV;
	return strstr(events, "populated 0") != NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as runs are nested, which is bounded. */
int purge_remove_cgroup(int parent, const char *name)
{
	AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSEDIR DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	if (folder)
		(void)take_fd(&fd);
	while (folder && (entry = readdir(folder)))
		if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
			(void)purge_remove_cgroup(dirfd(folder), entry->d_name);
	return unlinkat(parent, name, AT_REMOVEDIR);
}

bool purge_sandbox(struct purge *purge, struct purge_cgroup cgroup)
{
	int64_t longest = clock_now() + LONGEST_PURGE, deadline = MIN(purge->deadline, longest);

	for (int clean = 0; clean < CLEAN_PASSES; clock_pause(2 * MSEC)) {
		/* Before the kernel takes them, so that they are counted. */
		int count = kill_tagged(purge);

		if (cgroup.stop >= 0 && write(cgroup.stop, "1", 1) < 0)
			log_debug("cannot kill the cgroup: %s", strerror(errno));
		clean = count == 0 && is_empty(cgroup.work) ? clean + 1 : 0;
		if (!clean && clock_now() >= deadline)
			return false;
	}
	return true;
}

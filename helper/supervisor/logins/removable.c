/* Letting go of a device that the host has unmounted: see launch/mounts/removable.c. */
#include "supervisor/logins/logins.h"

#include <sys/epoll.h>

#include "lib/base/log.h"
#include "lib/base/mount_table.h"
#include "lib/base/path.h"

/* A class that logs in changes the host's mounts many times a second. */
#define GAP SECOND

/* A device that it never had is one of another mount namespace, and not ours to judge. */
static struct mount_table last_seen;

/* A place's name is its device, and for a file a suffix. */
static bool has_device(const struct mount_table *table, const char *name)
{
	size_t length = strcspn(name, ".");

	FOR_EACH_MOUNT(row, table)
		if (strncmp(row->device, name, length) == 0 && !row->device[length])
			return true;
	return false;
}

void removable_check(struct sandbox *sandbox)
{
	int folder = sandbox->shared.fds[SHARED_REMOVABLE];
	AUTO_CLOSEDIR DIR *places = path_list(folder);
	AUTO_MOUNT_TABLE struct mount_table now = { 0 };
	const struct dirent *place;

	sandbox->removable.checked = clock_now();
	if (!places || mount_table_read_own(&now) < 0) {
		sandbox->removable.due = sandbox->removable.checked + GAP;
		return;
	}
	while ((place = path_next(places)))
		if (has_device(&last_seen, place->d_name) && !has_device(&now, place->d_name) &&
		    unlinkat(folder, place->d_name, place->d_type == DT_DIR ? AT_REMOVEDIR : 0) < 0)
			log_system(LOG_WARNING, "cannot let go of the unmounted device %s: %s",
				   place->d_name, strerror(errno));
	mount_table_free(&last_seen);
	last_seen = now;
	now = (struct mount_table){ 0 };
}

static void mounts_changed(struct sandbox *sandbox, struct source *source, uint32_t events)
{
	(void)source;
	(void)events;
	due_by(&sandbox->removable.due, sandbox->removable.checked + GAP);
}

int removable_watch(struct sandbox *sandbox)
{
	struct source *bell = &sandbox->removable.bell;

	if (sandbox->shared.fds[SHARED_REMOVABLE] < 0)
		return 0;
	sandbox->removable.due = 0;
	if (bell->ready)
		return 0;
	*bell = (struct source){ open(MOUNT_TABLE, O_RDONLY | O_CLOEXEC), mounts_changed };
	/* The file is always readable, so only the edge tells anything. */
	return epoll_ctl(sandbox->epoll, EPOLL_CTL_ADD, bell->fd,
			 &(struct epoll_event){ EPOLLIN | EPOLLET, { .ptr = bell } });
}

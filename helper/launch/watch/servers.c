/*
 * Shows the sockets of the host's servers. systemd removes a server's folder in /run when it stops,
 * and both a mount and a Landlock rule go with the folder. So each has a place in the shared folder
 * instead (mounts/tree.c), and this watcher mounts there whatever has that name on the host now.
 * The mount propagates to each login. It reads only fixed names in /run, which is root's.
 */
#include <sys/inotify.h>

#include "launch/builder/builder.h"
#include "launch/watch/watcher.h"
#include "lib/base/caps.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"

/* Where the places are in the watcher's own namespace. Any folder but /run would do. */
#define PLACES "/tmp"

static int places = -1;

static int collect(const struct watcher *watcher)
{
	(void)watcher;
	return places = mount_clone(AT_FDCWD, SERVERS_FOLDER);
}

static int follow(const char *path)
{
	AUTO_CLOSE int host = path_open(AT_FDCWD, path, O_PATH, RESOLVE_NO_SYMLINKS);
	struct stat wanted, shown;
	char place[PATH_MAX];

	text_format(place, sizeof(place), PLACES "/%s/%s", basename(path), basename(path));
	/* Without a place, no login has asked for it. A server that is gone leaves a dead socket.
	 */
	if (host < 0 || lstat(place, &shown) < 0)
		return errno == ENOENT || errno == ELOOP ? 0 : -1;
	if (fstat(host, &wanted) < 0)
		return -1;
	if (path_same_file(&wanted, &shown))
		return 0;
	while (umount2(place, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
		continue;
	/* ENOENT: the host has removed it again, which is another event. */
	return mount_bind(host, MOUNT_SEALED, AT_FDCWD, place) < 0 && errno != ENOENT ? -1 : 0;
}

static int pass(const struct watcher *watcher)
{
	AUTO_CLOSE int run = open("/run", O_PATH | O_CLOEXEC);
	int cause = 0;

	if (run < 0 || watcher_add(watcher, run, IN_CREATE | IN_MOVED_TO) < 0 ||
	    (places >= 0 && mount_attach(places, AT_FDCWD, PLACES) < 0))
		return -1;
	fd_close(&places);
	for (enum allow_id id = 0; id < ALLOW_COUNT; id++)
		FOR_EACH_ALLOWED_PATH(entry, id)
			if (allow_path_is_remade(entry) && follow(entry->path) < 0)
				cause = errno;
	errno = cause;
	return cause ? -1 : 0;
}

const struct watcher_job watcher_of_servers = {
	.name = "sandlock-mounts",
	.task = "show the servers' sockets",
	.capabilities = CAP_BIT(CAP_SYS_ADMIN),
	.collect = collect,
	.pass = pass,
};

/*
 * A watcher keeps something of the host's current inside a sandbox, for as long as that lives. It
 * has the account's rights over files, and the account can neither signal nor trace it.
 */
#pragma once

#include "launch/builder/walls.h"

struct watcher {
	const struct spec *spec;
	/* inotify; -1 if the sandbox has this watcher already, and we only make a pass. */
	int events;
};

/* The functions return -1 with errno set on failure. */
struct watcher_job {
	const char *name; /* of the process, and of its lock in the shared folder */
	const char *task; /* completes "cannot ..." */
	uint64_t capabilities;
	/* With privilege, in the shared folder's namespace. ENOENT: there is nothing to watch. */
	int (*collect)(const struct watcher *watcher);
	/* Among the host's mounts: once at each login, and then after each event that matters. */
	int (*pass)(const struct watcher *watcher);
	bool (*matters)(const char *name);
};

extern const struct watcher_job watcher_of_servers, watcher_of_caches;

/* Asks for the IN_ events of an open file or folder. */
MUST_CHECK int watcher_add(const struct watcher *watcher, int fd, uint32_t events);

/* Returns after the first pass of each that `allow` needs. A failure only degrades the sandbox. */
void watchers_start(const struct spec *spec, const struct shared *shared, pid_t supervisor,
		    struct ticket *ticket, int64_t deadline);

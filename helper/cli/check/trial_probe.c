/* What a process finds by trying. It runs none of the user's programs, and leaves no file. */
#include "cli/check/trial_probe.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lib/base/identity.h"
#include "lib/base/landlock.h"

#define MAX_LANDLOCK_LAYERS 16

const struct probe_access probe_accesses[PROBE_ACCESSES] = {
	{ "read_shell", "read its shell", NULL, O_RDONLY },
	{ "read_home", "list its home", "~", O_RDONLY | O_DIRECTORY },
	{ "write_home", "write in its home", "~", O_TMPFILE | O_WRONLY },
	{ "write_tmp", "write in /tmp", "/tmp", O_TMPFILE | O_WRONLY },
	{ "read_homes", "list /home", "/home", O_RDONLY | O_DIRECTORY },
	{ "read_root", "list /", "/", O_RDONLY | O_DIRECTORY },
};

static int try_access(const struct probe_access *attempt, const struct passwd *entry)
{
	const char *path = !attempt->path	     ? entry->pw_shell
			   : attempt->path[0] == '~' ? entry->pw_dir
						     : attempt->path;
	AUTO_CLOSE int fd = open(*path ? path : "/bin/sh",
				 attempt->flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0600);

	/* NFS has no nameless files. */
	if (fd < 0 && errno == EOPNOTSUPP && access(path, W_OK) == 0)
		return 0;
	return fd < 0 ? errno : 0;
}

/* Nothing shows a Landlock domain, but each one takes a layer of the few that there can be. */
static int count_landlock_layers(void)
{
	AUTO_CLOSE int ruleset = landlock_create(&(struct landlock_handled){ .files = FS_EXECUTE });
	int added = 0;

	if (ruleset < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0)
		return 0;
	while (added < MAX_LANDLOCK_LAYERS && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0)
		added++;
	return MAX_LANDLOCK_LAYERS - added;
}

int probe_as(const struct passwd *entry, struct probe *probe, struct error *err)
{
	if (identity_set_ids(entry->pw_uid, entry->pw_gid) < 0)
		return fail_errno(err, "cannot become the account");
	probe->no_new_privs = prctl(PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L) == 1;
	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		struct rlimit limit;

		if (getrlimit(resource, &limit) < 0)
			return fail_errno(err, "cannot read a limit");
		probe->hard_limits[resource] = limit.rlim_max;
	}
	for (size_t i = 0; i < PROBE_ACCESSES; i++)
		probe->errnums[i] = try_access(&probe_accesses[i], entry);
	probe->landlock = count_landlock_layers() > 0;
	return 0;
}

/* fs_base: what every login needs, whatever the allow-list says. */
#include <fcntl.h>
#include <sys/sysmacros.h>

#include "launch/landlock/rules.h"
#include "lib/base/path.h"
#include "lib/base/proc.h"
#include "lib/base/selinux.h"

static const struct {
	const char *path;
	uint64_t rights;
} base[] = {
	{ "/usr", FS_READ },
	{ "/etc", FS_READ },
	{ "/sys", FS_READ },
	{ "/run/utmp", FS_READ },
	{ "/var/cache/man", FS_READ },

	{ "/dev/null", FS_DEVICE },
	{ "/dev/zero", FS_DEVICE },
	{ "/dev/full", FS_DEVICE },
	{ "/dev/random", FS_DEVICE },
	{ "/dev/urandom", FS_DEVICE },
	{ "/dev/tty", FS_DEVICE },
	{ "/dev/ptmx", FS_DEVICE },
	{ "/dev/shm", FS_EVERYTHING },

	/* Folders, not sockets: a daemon that restarts makes its socket anew. */
	{ "/dev/log", FS_RESOLVE_UNIX },
	{ "/run/systemd/journal", FS_RESOLVE_UNIX },
	{ "/run/systemd/userdb", FS_READ | FS_RESOLVE_UNIX },
	{ "/run/nslcd", FS_RESOLVE_UNIX },
	{ "/run/samba/winbindd", FS_RESOLVE_UNIX },
	{ "/var/lib/sss/pipes", FS_RESOLVE_UNIX },
	{ "/var/lib/sss/mc", FS_READ },
	{ "/var/lib/sss/pubconf", FS_READ },
	{ "/var/lib/extrausers", FS_READ },

	/* Where /etc/resolv.conf may lead. */
	{ "/etc/resolv.conf", FS_READ },
	{ "/run/resolvconf", FS_READ },
	{ "/run/NetworkManager", FS_READ_FILE },
};

/* Where /usr is merged these are links into it, which need no rule and are slow to follow. */
static int allow_beside_usr(struct builder *b)
{
	static const char *const folders[] = { "/bin", "/sbin", "/lib", "/lib32", "/lib64" };

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		char target[32] = "", merged[32];

		text_format(merged, sizeof(merged), "usr%s", folders[i]);
		if ((readlink(folders[i], target, sizeof(target) - 1) < 0 ||
		     strcmp(target, merged) != 0) &&
		    files_allow_if_present(b, folders[i], FS_READ) < 0)
			return -1;
	}
	return 0;
}

static bool is_console(const char *name)
{
	static const char *const families[] = { "tty", "ttyS", "ttyAMA", "hvc", "console" };
	size_t length = strcspn(name, "0123456789");

	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		if (strncmp(name, families[i], length) == 0 && !families[i][length])
			return true;
	return false;
}

/* Under containers each console would need a mount, so only the host's own is allowed. */
static int allow_hosts_console(struct builder *b)
{
	struct proc_stat helper, host;
	char link[64], device[PATH_MAX], path[PATH_MAX];

	if (!proc_stat(getppid(), &helper) || !proc_stat(helper.parent, &host))
		return 0;
	text_format(link, sizeof(link), "/sys/dev/char/%u:%u", major(host.terminal),
		    minor(host.terminal));
	if (path_read_link(AT_FDCWD, link, device) < 0 || !is_console(basename(device)))
		return 0;
	text_format(path, sizeof(path), "/dev/%s", basename(device));
	return files_allow_if_present(b, path, FS_DEVICE);
}

/* login(1) reopens its terminal by name. File modes keep the account off all the others. */
static int allow_consoles(struct builder *b)
{
	AUTO_CLOSEDIR DIR *dev = opendir("/dev");
	struct dirent *entry;

	if (builder_opens_containers(b))
		return allow_hosts_console(b);
	while (dev && (entry = path_next(dev))) {
		AUTO_CLOSE int fd = -1;
		char path[PATH_MAX];
		struct grant *grant;

		if (entry->d_type == DT_CHR && is_console(entry->d_name))
			fd = openat(dirfd(dev), entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (fd < 0)
			continue;
		/* There may be a hundred, and none needs a mount, so each is recorded by name. */
		text_format(path, sizeof(path), "/dev/%s", entry->d_name);
		if (ruleset_allow(b, fd, FS_DEVICE) < 0 ||
		    !(grant = grants_add_path(&b->grants, path)))
			return fail_errno(b->err, "cannot allow %s", path);
		grant->rights = FS_DEVICE;
		grant->cause = b->cause;
	}
	return 0;
}

/*
 * Debuggers write /proc/PID/mem, and threads their names. Root could write /proc/sys too, unless
 * there is a namespace in which to make that read-only.
 */
int files_allow_proc(struct builder *b)
{
	bool safe = b->user.uid != 0 || b->has_mounts;

	return files_allow_if_present(b, "/proc", FS_READ | (safe ? FS_WRITE : 0));
}

/*
 * Both daemons look up host names, and so would carry questions out of a sandbox that has a network
 * of its own. Before Linux 7.1 a socket is closed only if its folder is not in the tree.
 */
static int allow_resolvers(struct builder *b)
{
	int64_t network = spec_number(b->spec, SET_NETWORK);

	if (network != NETWORK_NONE && files_allow_if_present(b, NSCD_DIR, FS_RESOLVE_UNIX) < 0)
		return -1;
	if (network == NETWORK_HOST)
		return files_allow_if_present(b, RESOLVED_DIR, FS_READ | FS_RESOLVE_UNIX);
	if (files_allow_if_present(b, RESOLVED_DIR "/resolv.conf", FS_READ) < 0)
		return -1;
	return files_allow_if_present(b, RESOLVED_DIR "/stub-resolv.conf", FS_READ);
}

/* Under max_terminals, /dev/stdout leads to the login's terminal without passing /dev/pts. */
static int allow_terminals(struct builder *b)
{
	bool capped = builder_own_terminals(b) > 0;

	b->hosts_terminals = true;
	if (files_allow_if_present(b, "/dev/pts", FS_DEVICE) < 0 ||
	    (capped && files_allow_if_present(b, "/dev/pts/host", FS_DEVICE) < 0) ||
	    (b->spec->kind == SPEC_LOGIN && allow_consoles(b) < 0))
		return -1;
	b->hosts_terminals = false;
	return capped ? files_allow_if_present(b, "/dev/pts/own", FS_DEVICE) : 0;
}

/* Only Landlock can keep the other devices in it closed. */
static int allow_dev(struct builder *b, uint64_t rights)
{
	return builder_opens_containers(b) ? 0 : files_allow_if_present(b, "/dev", rights);
}

int files_allow_base(struct builder *b)
{
	for (size_t i = 0; i < ARRAY_SIZE(base); i++)
		if (files_allow_if_present(b, base[i].path, base[i].rights) < 0)
			return -1;
	if (allow_dev(b, FS_RESOLVE_UNIX) < 0 || allow_beside_usr(b) < 0 ||
	    files_allow_proc(b) < 0 || allow_resolvers(b) < 0)
		return -1;
	/* sshd and cron work out the user's context, and set it in /proc, from inside the walls. */
	if (b->spec->kind == SPEC_LOGIN &&
	    files_allow_if_present(b, SELINUX_DIR, FS_READ | FS_WRITE) < 0)
		return -1;
	return allow_terminals(b);
}

/*
 * Without fs_base, the tree still has /dev and /proc, with no right to open anything there. The
 * dynamic loader and /dev/stdin follow their links, and /dev/ptmx works only beside /dev/pts.
 */
int files_allow_ways(struct builder *b)
{
	char shm[PATH_MAX];

	if (!builder_has_tree(b))
		return 0;
	path_resolve("/dev/shm", shm);
	if (!grants_hold(&b->grants, shm) && files_give_own(b, shm, "closed", 0111) < 0)
		return -1;
	return allow_dev(b, 0) < 0 ? -1 : files_allow_if_present(b, "/proc", 0);
}

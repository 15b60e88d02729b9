/*
 * The sandbox's own temporary folders. private_tmp is one tmpfs with a folder on it for each of
 * them. Without it, max_memory brings a tmpfs for /dev/shm alone, whose files count as memory.
 */
#include <inttypes.h>
#include <sys/sysinfo.h>
#include <sys/vfs.h>

#include "launch/builder/lookup.h"
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"
#include "lib/base/selinux.h"

/* Empty files take no room under the cap, but each holds about 1K of the kernel's memory. */
#define BYTES_PER_INODE 4096
#define MIN_INODES 1024
#define ROOM_FOR_A_SHELL (16 * MIB)

struct file_system {
	enum setting_id setting;
	const char *name; /* in the shared folder */
	enum shared_fd shared;
	const char *const *folders;
};

static const struct file_system private_tmp = {
	SET_PRIVATE_TMP, "tmp", SHARED_TMP, (const char *const[]){ "tmp", "var", "shm", NULL }
};
static const struct file_system own_shm = { SET_MAX_MEMORY, "shm", SHARED_SHM,
					    (const char *const[]){ NULL } };

static int resize(int mount, int64_t bytes)
{
	char size[32], inodes[32];

	text_format(size, sizeof(size), "%" PRId64, bytes);
	text_format(inodes, sizeof(inodes), "%" PRId64, MAX(bytes / BYTES_PER_INODE, MIN_INODES));
	return mount_reconfigure(mount, MOUNT_OPTIONS("size", size, "nr_inodes", inodes));
}

static int create(struct builder *b, const struct file_system *fs)
{
	bool is_tmp = fs == &private_tmp && selinux_is_on();
	const char *const *options =
		MOUNT_OPTIONS("source", "tmpfs", SELINUX_LABEL(is_tmp, "rootcontext", "tmp_t"));
	AUTO_CLOSE int mount = mount_new("tmpfs", options, MOUNT_INERT);

	if (mount < 0)
		return -1;
	for (const char *const *folder = fs->folders; *folder; folder++)
		if (mkdirat(mount, *folder, 01777) < 0)
			return -1;
	return shared_folder_keep(b, mount, fs->name);
}

/* Returns the file system, which the supervisor keeps too, to read how much its files take. */
static int provide(struct builder *b, const struct file_system *fs)
{
	int *shared = &b->walls->shared.fds[fs->shared];

	if (shared_folder_open(b) < 0)
		return -1;
	if ((!shared_folder_holds(b, fs->name) && create(b, fs) < 0) ||
	    (*shared < 0 && (*shared = openat(b->shared_folder, fs->name, O_PATH | O_CLOEXEC)) < 0))
		return fail_errno(b->err, "%s: cannot make its file system",
				  setting_name(fs->setting));
	return *shared;
}

static int provide_private_tmp(struct builder *b)
{
	int64_t bytes = spec_number(b->spec, SET_PRIVATE_TMP);
	int mount = provide(b, &private_tmp);

	if (mount < 0)
		return -1;
	if (bytes != b->walls->shared.state.tmp_size && resize(mount, bytes) < 0)
		return fail_errno(
			b->err,
			"private_tmp: cannot change its size to %s; if it holds more than "
			"that, stop the sandbox first",
			text_size(bytes).text);
	b->walls->shared.state.tmp_size = bytes;
	b->has_private_tmp = true;
	return 0;
}

/* Whether the file system gets smaller while it holds files, which may then not fit. */
static bool shrinks_with_files(int mount, int64_t bytes)
{
	struct statfs fs;

	return fstatfs(mount, &fs) == 0 && (int64_t)fs.f_blocks * fs.f_bsize > bytes &&
	       fs.f_files - fs.f_ffree > 1;
}

int tmp_refit_shm(int mount, int64_t cap, struct error *err)
{
	/* Without a cap it gets the usual size. With one, it fills while a shell still has room. */
	int64_t bytes = cap == SETTING_OFF ? (int64_t)get_phys_pages() / 2 * getpagesize()
					   : cap - MIN(ROOM_FOR_A_SHELL, cap / 4);
	bool may_not_fit = shrinks_with_files(mount, bytes);

	/* The supervisor holds the lower cap meanwhile, and a login can remove the files. */
	if (resize(mount, bytes) < 0 && !(errno == EINVAL && may_not_fit))
		return fail_errno(err, "max_memory: cannot change the size of /dev/shm");
	return 0;
}

int tmp_provide(struct builder *b)
{
	int shm;

	if (spec_limited(b->spec, SET_PRIVATE_TMP))
		return b->has_mounts ? provide_private_tmp(b)
				     : builder_cannot(b, SET_PRIVATE_TMP, b->no_mounts);
	if (b->no_mounts[0] && b->spec->kind == SPEC_LOGIN &&
	    spec_limited(b->spec, SET_MAX_MEMORY) && !spec_allows(b->spec, ALLOW_HOST_IPC))
		ticket_lack(b->ticket, setting_name(SET_MAX_MEMORY), LACK_HOST,
			    "max_memory does not bound what is left in /dev/shm: %s", b->no_mounts);
	if (builder_shm_setting(b) != SET_MAX_MEMORY)
		return 0;
	shm = provide(b, &own_shm);
	return shm < 0 ? -1 : tmp_refit_shm(shm, spec_number(b->spec, SET_MAX_MEMORY), b->err);
}

/* Paths in the host's temporary folder, with a mount of each to go in the private one. */
struct kept_paths {
	const char *folder;
	struct grants *mounts;
};

static bool lies_in(const struct builder *b, const char *real, const char *named)
{
	char top[PATH_MAX];
	AUTO_CLOSE int fd = named ? lookup_canonical(b->spec, named, top) : -1;

	return fd >= 0 && path_within(real, top);
}

/* Everything beneath a private folder is allowed, so only its mount can keep a path read-only. */
static bool stays_writable(const struct builder *b, const char *real)
{
	const struct setting_value *writable = spec_value(b->spec, SET_FS_WRITABLE);

	for (size_t i = 0; i < writable->count; i++)
		if (lies_in(b, real, writable->strings[i]))
			return true;
	return !spec_has_allow_list(b->spec) ||
	       lies_in(b, real, spec_value(b->spec, SET_WORKDIR)->text);
}

static int keep_mount(struct kept_paths *kept, int fd, const char *path, bool writable)
{
	if (!path_within(path, kept->folder) || strcmp(path, kept->folder) == 0)
		return 0;
	return grants_add_mount(kept->mounts, path, fd, writable ? 0 : MOUNT_ATTR_RDONLY);
}

/* A path that is named from outside the folder may still lead into it. */
static int keep_path(struct builder *b, struct kept_paths *kept, const char *path)
{
	char real[PATH_MAX];
	AUTO_CLOSE int fd = path ? lookup_canonical(b->spec, path, real) : -1;

	return fd < 0 ? 0
		      : keep_mount(kept, fd, path_within(path, kept->folder) ? path : real,
				   stays_writable(b, real));
}

/* A run's working folder in /dev/shm stays as writable as it would be without max_memory. */
static int keep_cwd(struct builder *b, struct kept_paths *kept, const char *cwd)
{
	char real[PATH_MAX];
	AUTO_CLOSE int fd = cwd ? lookup_canonical(b->spec, cwd, real) : -1;

	return fd < 0 ? 0
		      : keep_mount(kept, fd, real,
				   spec_number(b->spec, SET_FS_BASE) || stays_writable(b, real));
}

/* What the settings name inside a temporary folder must not vanish beneath the private one. */
static int find_all_kept(struct builder *b, struct kept_paths *kept, const char *cwd)
{
	static const enum setting_id lists[] = { SET_FS_READABLE, SET_FS_WRITABLE };
	const char *command = b->command;

	/* First, so that what the lists name in it goes on top. */
	if (keep_cwd(b, kept, cwd) < 0)
		return -1;
	if (command && grants_hold(kept->mounts, command))
		command = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		const struct setting_value *list = spec_value(b->spec, lists[i]);

		for (size_t j = 0; j < list->count; j++)
			if (keep_path(b, kept, list->strings[j]) < 0)
				return -1;
	}
	if (keep_path(b, kept, b->walls->control_dir) < 0 ||
	    keep_path(b, kept, spec_value(b->spec, SET_WORKDIR)->text) < 0)
		return -1;
	return keep_path(b, kept, command);
}

static int attach_kept(const struct kept_paths *kept, int top)
{
	for (size_t i = 0; i < kept->mounts->count; i++) {
		const struct grant *item = &kept->mounts->items[i];
		AUTO_CLOSE int place =
			mount_point_make(top, item->path + strlen(kept->folder), 0755,
					 item->folder ? S_IFDIR | 0755 : S_IFREG | 0644);

		if (place < 0 || mount_attach(item->mount, place, "") < 0)
			return -1;
	}
	return 0;
}

/* pam_tmpdir has made a folder for the account in the host's /tmp, and names it in TMPDIR. */
static void repeat_tmpdir(struct builder *b, int host, int own)
{
	AUTO_CLOSE int folder = -1;
	char path[32];

	text_format(path, sizeof(path), "user/%u", b->user.uid);
	if (faccessat(host, path, F_OK, AT_EACCESS) == 0 &&
	    (folder = mount_point_make(own, path, 0711, S_IFDIR | 0700)) < 0)
		ticket_warn(b->ticket, "private_tmp: cannot make %s in it: %s", path,
			    strerror(errno));
}

static int replace(struct builder *b, const char *path, const char *in_shared_folder,
		   const char *cwd)
{
	AUTO_GRANTS struct grants mounts = { 0 };
	struct kept_paths kept = { path, &mounts };
	AUTO_CLOSE int place = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC), mount = -1;

	if (place < 0 && errno == ENOENT)
		return 0;
	if (place < 0 || (mount = shared_folder_clone(b, in_shared_folder)) < 0 ||
	    mount_restrict(mount, "", noexec_flags(b)) < 0)
		return fail_errno(b->err, "cannot prepare the sandbox's own %s", path);
	if (builder_as_user(b) < 0)
		return -1;
	if (find_all_kept(b, &kept, cwd) < 0)
		return fail_errno(b->err, "cannot keep the paths named in %s", path);
	if (strcmp(path, "/tmp") == 0)
		repeat_tmpdir(b, place, mount);
	if (builder_as_self(b) < 0)
		return -1;
	if (mount_replace(mount, place, "") < 0 || attach_kept(&kept, mount) < 0)
		return fail_errno(b->err, "cannot mount the sandbox's own %s", path);
	return 0;
}

int tmp_make_private(struct builder *b, const char *cwd)
{
	enum setting_id shm = builder_shm_setting(b);

	if (b->has_private_tmp && (replace(b, "/tmp", "tmp/tmp", NULL) < 0 ||
				   replace(b, "/var/tmp", "tmp/var", NULL) < 0))
		return -1;
	if (shm == SET_PRIVATE_TMP)
		return replace(b, "/dev/shm", "tmp/shm", NULL);
	return shm == SET_MAX_MEMORY ? replace(b, "/dev/shm", own_shm.name, cwd) : 0;
}

/*
 * fs_noexec: no mount is both writable and executable. Landlock's right to execute would not do,
 * since the dynamic loader only reads and maps a program. An allow-list has made the rest
 * read-only already. Without one, the installed software is, and nothing else can be run.
 */
#include "launch/builder/lookup.h"
#include "launch/builder/software.h"
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"

int noexec_mark(const struct builder *b, int mount)
{
	return spec_number(b->spec, SET_FS_NOEXEC) ? mount_restrict(mount, "", MOUNT_ATTR_NOEXEC)
						   : 0;
}

/* A place, and a copy of the mounts there to put back on top. Both are -1 if it is missing. */
struct copy {
	int place, mount;
};

static void free_copy(struct copy *copy)
{
	fd_close(&copy->place);
	fd_close(&copy->mount);
}

#define AUTO_COPY __attribute__((cleanup(free_copy)))

/* A site may keep its homes among the software, as in /opt/home. */
static int copy_if_among_software(struct builder *b, const char *path, struct copy *copy,
				  char real[PATH_MAX])
{
	AUTO_CLOSE int fd = -1;
	const char *folder;

	if (!path)
		return 0;
	if (builder_as_user(b) < 0)
		return -1;
	fd = lookup_path(b->spec, path);
	if (fd < 0 ? lookup_was_starved(errno) : path_canonical(fd, real) < 0)
		return fail_errno(b->err, "fs_noexec: cannot look up %s", path);
	if (builder_as_self(b) < 0)
		return -1;
	if (fd < 0)
		return 0;
	folder = software_folder_of(real);
	if (!folder || strcmp(folder, real) == 0)
		return 0;
	copy->mount = mount_clone(fd, "");
	if (copy->mount < 0 || noexec_mark(b, copy->mount) < 0)
		return fail_errno(b->err, "fs_noexec: cannot keep %s writable", path);
	return 0;
}

static int put_back(struct builder *b, struct copy *copy, const char *real)
{
	if (copy->mount < 0)
		return 0;
	copy->place = path_open(AT_FDCWD, real, O_PATH, RESOLVE_NO_SYMLINKS);
	if (copy->place < 0 || mount_replace(copy->mount, copy->place, "") < 0)
		return fail_errno(b->err, "fs_noexec: cannot keep %s writable", real);
	return 0;
}

/* A link among them leads into another. */
static int copy_software(const char *folder, struct copy *copy)
{
	copy->place = path_open(AT_FDCWD, folder, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	if (copy->place < 0)
		return errno == ENOENT || errno == ELOOP ? 0 : -1;
	copy->mount = mount_clone(copy->place, "");
	return copy->mount < 0 ? -1 : mount_restrict(copy->mount, "", MOUNT_ATTR_RDONLY);
}

/* The copies are taken on the way down, so that they keep the right to execute. */
static int close_all_but(const char *const *folders)
{
	AUTO_COPY struct copy copy = { -1, -1 };

	if (!*folders)
		return mount_restrict(AT_FDCWD, "/", MOUNT_ATTR_NOEXEC);
	if (copy_software(*folders, &copy) < 0 || close_all_but(folders + 1) < 0)
		return -1;
	return copy.mount < 0 ? 0 : mount_replace(copy.mount, copy.place, "");
}

static int leave_only_software(struct builder *b)
{
	AUTO_COPY struct copy home = { -1, -1 }, workdir = { -1, -1 };
	char real_home[PATH_MAX], real_workdir[PATH_MAX];

	if (copy_if_among_software(b, b->spec->account.home, &home, real_home) < 0 ||
	    copy_if_among_software(b, spec_value(b->spec, SET_WORKDIR)->text, &workdir,
				   real_workdir) < 0)
		return -1;
	if (close_all_but(software_folders()) < 0)
		return fail_errno(b->err, "fs_noexec: cannot change the mounts");
	return put_back(b, &home, real_home) < 0 ? -1 : put_back(b, &workdir, real_workdir);
}

int noexec_apply(struct builder *b)
{
	AUTO_CLOSE int home = -1;

	if (!spec_number(b->spec, SET_FS_NOEXEC))
		return 0;
	if (!builder_has_mounts(b))
		return builder_cannot(b, SET_FS_NOEXEC, b->no_mounts);
	/* What the host mounts later would come with its own flags. An automounter must act now. */
	if (builder_as_user(b) < 0)
		return -1;
	home = lookup_path(b->spec, b->spec->account.home);
	if (builder_as_self(b) < 0)
		return -1;
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return fail_errno(b->err, "fs_noexec: cannot keep later mounts out");
	/* A root image is read-only, and each mount that was put into it has been marked. */
	return builder_limits_writing(b) || builder_has_root(b) ? 0 : leave_only_software(b);
}

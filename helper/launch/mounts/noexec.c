/*
 * fs_noexec: no mount is both writable and executable. Landlock's right to execute would not do,
 * since the dynamic loader only reads and maps a program. An allow-list has made the rest
 * read-only already. Without one, the installed software is, and nothing else can be run.
 */
#include "launch/builder/lookup.h"
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"

/* Where programs can be run from, if no allow-list says so. */
static const char *const software[] = { "/usr",	  "/bin",    "/sbin", "/lib", "/lib32",
					"/lib64", "/libx32", "/etc",  "/opt" };

const char *noexec_software_folder(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(software); i++)
		if (path_within(path, software[i]))
			return software[i];
	return NULL;
}

unsigned int noexec_flags(const struct builder *b)
{
	return spec_number(b->spec, SET_FS_NOEXEC) ? MOUNT_ATTR_NOEXEC : 0;
}

/* A site may keep its homes among the software, as in /opt/home. */
static int copy_if_among_software(struct builder *b, const char *path, struct grants *writable)
{
	AUTO_CLOSE int fd = -1;
	char real[PATH_MAX];
	const char *folder;

	if (builder_look_up(b, path, &fd) < 0)
		return -1;
	if (fd < 0 ? lookup_was_starved(errno) : path_canonical(fd, real) < 0)
		return fail_errno(b->err, "fs_noexec: cannot look up %s", path);
	folder = fd < 0 ? NULL : noexec_software_folder(real);
	if (folder && strcmp(folder, real) != 0 &&
	    grants_add_mount(writable, real, fd, MOUNT_ATTR_NOEXEC) < 0)
		return fail_errno(b->err, "fs_noexec: cannot keep %s writable", path);
	return 0;
}

/* The copies are taken first, so that they keep the right to execute. */
static int close_all_but_software(void)
{
	AUTO_GRANTS struct grants copies = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(software); i++) {
		AUTO_CLOSE int fd =
			path_open(AT_FDCWD, software[i], O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);

		/* ELOOP: it is a link, which leads into another of them. */
		if (fd < 0 ? errno != ENOENT && errno != ELOOP
			   : grants_add_mount(&copies, software[i], fd, MOUNT_ATTR_RDONLY) < 0)
			return -1;
	}
	if (mount_restrict(AT_FDCWD, "/", MOUNT_ATTR_NOEXEC) < 0)
		return -1;
	for (size_t i = 0; i < copies.count; i++)
		if (mount_replace(copies.items[i].mount, AT_FDCWD, copies.items[i].path) < 0)
			return -1;
	return 0;
}

static int leave_only_software(struct builder *b)
{
	const char *workdir = spec_value(b->spec, SET_WORKDIR)->text;
	AUTO_GRANTS struct grants writable = { 0 };

	if (copy_if_among_software(b, b->spec->account.home, &writable) < 0 ||
	    (workdir && copy_if_among_software(b, workdir, &writable) < 0))
		return -1;
	if (close_all_but_software() < 0)
		return fail_errno(b->err, "fs_noexec: cannot change the mounts");
	for (size_t i = 0; i < writable.count; i++)
		if (builder_replace(b, writable.items[i].mount, AT_FDCWD, writable.items[i].path) <
		    0)
			return fail_errno(b->err, "fs_noexec: cannot keep %s writable",
					  writable.items[i].path);
	return 0;
}

int noexec_apply(struct builder *b)
{
	AUTO_CLOSE int home = -1;

	if (!spec_number(b->spec, SET_FS_NOEXEC))
		return 0;
	if (!b->has_mounts)
		return builder_cannot(b, SET_FS_NOEXEC, b->no_mounts);
	/* What the host mounts later would come with its own flags. An automounter must act now. */
	if (builder_look_up(b, b->spec->account.home, &home) < 0)
		return -1;
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return fail_errno(b->err, "fs_noexec: cannot keep later mounts out");
	if (builder_limits_writing(b))
		return 0;
	/* A root image is read-only, and each mount that was put into it has been marked. */
	if (!builder_has_root(b) && leave_only_software(b) < 0)
		return -1;
	/* Now, since a later step may put a copy over these mounts. */
	return removable_let_go(b);
}

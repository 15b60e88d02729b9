/*
 * Keeps a login from giving the mail server a command to run. Each file that could hold one is made
 * a read-only mount, which cannot be written, renamed, replaced or linked to. All that is done in
 * the home is done with the account's rights, so root_squash does not matter, and no link that the
 * account has left there leads root anywhere.
 */
#include "launch/builder/lookup.h"
#include "launch/builder/mail_files.h"
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"

#define OWNER_MAY_ADD (S_IWUSR | S_IXUSR)

static int mount_in_place(int entry, unsigned int attributes)
{
	AUTO_CLOSE int mount = mount_clone(entry, "");

	if (mount < 0 || (attributes && mount_restrict(mount, "", attributes) < 0))
		return -1;
	return mount_attach(mount, entry, "");
}

static int pin(int entry)
{
	return mount_in_place(entry, 0);
}

/* What leads nowhere, or is closed to the account, cannot be sealed further. `check` names it. */
static bool is_dead_end(int errnum)
{
	return errnum == ENOENT || errnum == ENOTDIR || errnum == EACCES || errnum == ELOOP ||
	       errnum == ENAMETOOLONG;
}

/* The account's links may lead anywhere, so only what it could change gets a mount. */
static int seal_end(struct builder *b, const char *path, int file, const struct stat *status)
{
	AUTO_CLOSE int beyond = -1;
	char through[PATH_MAX + 2];

	if (S_ISREG(status->st_mode) &&
	    (status->st_uid == b->user.uid || rights_allow(file, "", W_OK)))
		return mount_in_place(file, MOUNT_ATTR_RDONLY);
	/* As a step on a longer way, it is pinned if the account could replace it. */
	text_format(through, sizeof(through), "%s/.", path);
	beyond = lookup_pinned(b->spec, through, pin);
	return beyond >= 0 || is_dead_end(errno) ? 0 : -1;
}

/* It seals the links on the way too, and unless `includes` is NULL, that many included files. */
static int seal(struct builder *b, const char *path, int *includes)
{
	AUTO_CLOSE int file = lookup_pinned(b->spec, path, pin);
	AUTO_FREE char *text = NULL;
	char included[PATH_MAX];
	struct stat status;

	if (file < 0)
		return is_dead_end(errno) ? 0 : -1;
	if (fstat(file, &status) < 0 || seal_end(b, path, file, &status) < 0)
		return -1;
	if (includes && S_ISREG(status.st_mode) && !(text = mail_read(file)))
		return lookup_was_starved(errno) ? -1 : 0;
	for (const char *rest = text; rest && mail_next_include(&rest, included);)
		if (included[0] == '/' && (*includes)-- > 0 && seal(b, included, includes) < 0)
			return -1;
	return 0;
}

/*
 * A mount needs something to sit on. An empty ~/.forward forwards nothing. But Exim hands mail to
 * an agent whose file exists, even empty, so that gets a link which leads nowhere.
 */
static int make_stand_in(int home, const struct mail_file *file)
{
	struct stat status;

	/* On a full or read-only file system, the next calls need not say EEXIST. */
	if (fstatat(home, file->name, &status, AT_SYMLINK_NOFOLLOW) == 0)
		return 0;
	if (file->agent ? symlinkat(MAIL_NO_FILE, home, file->name) == 0
			: mknodat(home, file->name, S_IFREG | 0644, 0) == 0)
		return 0;
	/* What stops us here stops the account too. */
	return errno == EEXIST || errno == EROFS || errno == EACCES ? 0 : -1;
}

/* With a `home` of -1, no missing file is made. */
static int seal_each(struct builder *b, int home)
{
	for (const struct mail_file *file = mail_files; file->name; file++) {
		int includes = MAIL_MAX_INCLUDES;
		char path[PATH_MAX];

		if (!mail_file_is_read(file) || !mail_file_is_guarded(b->spec, file))
			continue;
		text_format(path, sizeof(path), "%s/%s", b->spec->account.home, file->name);
		if (home >= 0 && make_stand_in(home, file) < 0)
			return fail(
				b->err,
				"cannot make %s, which keeps the mail server from running "
				"commands outside the sandbox: %s; the administrator should make "
				"room in the home",
				path, strerror(errno));
		if (seal(b, path, file->agent ? NULL : &includes) < 0)
			return fail_errno(b->err,
					  "cannot make %s read-only, which keeps the mail server "
					  "from running commands outside the sandbox",
					  path);
	}
	return 0;
}

static int seal_writable_home(struct builder *b)
{
	const char *path = b->spec->account.home;
	/* Without an allow-list, the account can itself write wherever its links lead. */
	AUTO_CLOSE int home =
		builder_has_tree(b) ? lookup_path(b->spec, path) : open(path, O_PATH | O_CLOEXEC);
	struct stat status;
	bool locked;
	int result;

	if (home < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES))
		return 0;
	if (home < 0 || fstat(home, &status) < 0)
		return fail(b->err, "cannot close the mail server's files in %s: %s", path,
			    lookup_strerror(errno));
	if (!S_ISDIR(status.st_mode))
		return 0;
	/* The account may have locked its home, to unlock it once it is inside. */
	locked = status.st_uid == b->user.uid && ~status.st_mode & OWNER_MAY_ADD;
	if (locked && chmod(path_of_fd(home).text, status.st_mode | OWNER_MAY_ADD) < 0 &&
	    errno != EROFS)
		return fail_errno(b->err, "cannot close the mail server's files in %s", path);
	result = seal_each(b, home);
	if (locked && chmod(path_of_fd(home).text, status.st_mode) < 0 && errno != EROFS)
		return fail_errno(b->err, "cannot restore the mode of %s", path);
	return result;
}

/* Where setuid programs work, the account's own mounts must reach its other logins. */
bool mail_wants_mounts(const struct builder *b)
{
	return b->spec->kind == SPEC_LOGIN && spec_number(b->spec, SET_NO_NEW_PRIVS) &&
	       mail_has_server();
}

int mail_seal(struct builder *b)
{
	int result;

	if (b->spec->kind != SPEC_LOGIN || !builder_has_mounts(b) || !mail_has_server())
		return 0;
	if (builder_as_user(b) < 0)
		return -1;
	result = !builder_has_tree(b) || mail_home_is_writable(b->spec) ? seal_writable_home(b)
									: seal_each(b, -1);
	return builder_as_self(b) < 0 ? -1 : result;
}

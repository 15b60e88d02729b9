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

#define MAX_KEPT_WRITABLE 1024

/* What leads nowhere, or through another's closed folder, cannot be sealed. `check` names it. */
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
		return mount_bind(file, MOUNT_ATTR_RDONLY, file, "");
	/* As a step on a longer way, it is pinned if the account could replace it. */
	text_format(through, sizeof(through), "%s/.", path);
	beyond = lookup_unlocked(b->spec, through);
	return beyond >= 0 || is_dead_end(errno) ? 0 : -1;
}

/* It seals the links on the way too, and unless `includes` is NULL, that many included files. */
static int seal(struct builder *b, const char *path, int *includes)
{
	AUTO_CLOSE int file = lookup_unlocked(b->spec, path);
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

static bool is_sealed(const struct builder *b, const struct mail_file *file)
{
	return mail_file_is_read(file) && mail_file_is_guarded(b->spec, file);
}

/*
 * A mount needs something to sit on. An empty ~/.forward forwards nothing. But Exim hands mail to
 * an agent whose file exists, even empty, so that gets a link which leads nowhere, if the file
 * system has links. Returns 0, or the errno of a failure that the account may get past later.
 */
static int make_stand_in(const struct builder *b, int home, const struct mail_file *file)
{
	struct stat status;

	/* On a full or read-only file system, the next calls need not say EEXIST. */
	if (fstatat(home, file->name, &status, AT_SYMLINK_NOFOLLOW) == 0 ||
	    (file->agent && symlinkat(MAIL_NO_FILE, home, file->name) == 0))
		return 0;
	if ((!file->agent || errno == EOPNOTSUPP || errno == ENOSYS || errno == EPERM) &&
	    mknodat(home, file->name, S_IFREG | 0644, 0) == 0)
		return 0;
	if (errno == EACCES)
		return rights_own(&b->user, home) ? EACCES : 0;
	return errno == EEXIST || errno == EROFS || errno == EPERM ? 0 : errno;
}

/*
 * Without a stand-in, no name may be added to the home. What it holds stays writable, so that the
 * account can make room.
 */
static int fix_names(int home)
{
	AUTO_CLOSE int fixed = mount_clone_as(home, "", MOUNT_ATTR_RDONLY);
	AUTO_CLOSEDIR DIR *list = path_list(home);
	const struct dirent *entry;

	if (fixed < 0 || mount_attach(fixed, home, "") < 0)
		return -1;
	for (int kept = 0; list && kept < MAX_KEPT_WRITABLE && (entry = path_next(list));) {
		AUTO_CLOSE int file = path_open(home, entry->d_name, O_PATH, RESOLVE_NO_SYMLINKS);

		/* What fails here stays read-only. */
		if (file >= 0 && mount_bind(file, 0, fixed, entry->d_name) == 0)
			kept++;
	}
	return 0;
}

static int make_stand_ins(struct builder *b)
{
	const char *path = b->spec->account.home;
	AUTO_CLOSE int home = lookup_unlocked(b->spec, path);
	struct stat status;
	int cause = 0;

	if (home < 0 && is_dead_end(errno))
		return 0;
	if (home < 0 || fstat(home, &status) < 0 || rights_unlock(&b->user, home) < 0)
		return -1;
	for (const struct mail_file *file = mail_files; file->name && !cause; file++)
		if (S_ISDIR(status.st_mode) && is_sealed(b, file))
			cause = make_stand_in(b, home, file);
	if (rights_lock(&b->user) < 0)
		return -1;
	if (!cause)
		return 0;
	ticket_warn(
		b->ticket,
		"cannot make the mail server's files in %s: %s; so this login can add or remove "
		"no name directly in that folder",
		path, strerror(cause));
	return fix_names(home);
}

/* Without a Kerberos ticket nothing in the home can be sealed, and kinit would then open it. */
static int fix_closed_home(struct builder *b, bool *fixed)
{
	AUTO_CLOSE int home = lookup_path(b->spec, b->spec->account.home);
	struct stat status;

	*fixed = home >= 0 && !rights_allow(home, "", X_OK) &&
		 path_status(home, "", &status) == 0 && status.st_uid == b->user.uid &&
		 S_ISDIR(status.st_mode) && status.st_mode & S_IXUSR;
	if (!*fixed)
		return 0;
	ticket_warn(
		b->ticket,
		"the file server refuses %s to the account, so the home stays read-only for this "
		"login; after kinit, log in again",
		b->spec->account.home);
	return fix_names(home);
}

static int seal_each(struct builder *b)
{
	bool writable = !builder_has_tree(b) || mail_home_is_writable(b->spec);
	const char *home = b->spec->account.home;
	bool fixed = false;

	if (writable && (fix_closed_home(b, &fixed) < 0 || (!fixed && make_stand_ins(b) < 0)))
		return fail(b->err, "cannot close the mail server's files in %s: %s", home,
			    lookup_strerror(errno));
	for (const struct mail_file *file = mail_files; file->name && !fixed; file++) {
		int includes = MAIL_MAX_INCLUDES;
		char path[PATH_MAX];

		text_format(path, sizeof(path), "%s/%s", home, file->name);
		/* A login that cannot write the home cannot unlock it either. */
		if (is_sealed(b, file) && seal(b, path, file->agent ? NULL : &includes) < 0 &&
		    (writable || errno != LOOKUP_LOCKED))
			return fail(b->err,
				    "cannot make %s read-only, which keeps the mail server from "
				    "running commands outside the sandbox: %s",
				    path, lookup_strerror(errno));
	}
	return 0;
}

/* Where setuid programs work, the account's own mounts must reach its other logins. */
bool mail_wants_mounts(const struct builder *b)
{
	return b->spec->kind == SPEC_LOGIN && spec_number(b->spec, SET_NO_NEW_PRIVS) &&
	       mail_has_server();
}

int mail_seal(struct builder *b)
{
	if (b->spec->kind != SPEC_LOGIN || !b->has_mounts || !mail_has_server())
		return 0;
	return builder_as_user(b) < 0 || seal_each(b) < 0 ? -1 : builder_as_self(b);
}

/* Looking up a path from the policy without letting the confined account steer it. */
#include "launch/builder/lookup.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/mount.h"
#include "lib/base/path.h"

#define MAX_PINS 64

struct walk {
	struct path_walk path;
	const struct spec *spec;
	struct rights user;
	bool wary; /* of a run: it is graded, or this is its command */
	int at;
	bool steerable; /* the account could have swapped something on the way here */
	int pins;
	bool pin;	      /* see lookup_pinned() */
	bool any_link;	      /* follows even one that the account controls */
	bool unlock;	      /* see lookup_unlocked() */
	struct grants *links; /* see lookup_links(); or NULL */
	bool links_failed;
};

/* The links that were root's before an ordinary user's namespace hid the owners of all files. */
static struct grants roots_links;

/* Whether the account could rename or replace `entry`, which lies in the folder `dir`. */
static bool is_replaceable(const struct rights *user, int dir, int entry)
{
	struct stat folder, file;

	if (fstat(dir, &folder) < 0 || fstat(entry, &file) < 0)
		return true;
	/* In a folder like /tmp, any account may have been the first to take the name. */
	if (folder.st_mode & S_ISVTX && file.st_uid == 0 && folder.st_uid != user->uid)
		return false;
	return rights_could_write(user, dir);
}

static int move_to(struct walk *walk, int fd)
{
	fd_close(&walk->at);
	walk->at = fd;
	return fd < 0 ? -1 : 0;
}

/* Such as one in a folder that a student has handed in. Only root can make a link in /. */
static bool is_foreign_link(const char *real, const struct stat *status)
{
	return S_ISLNK(status->st_mode) && status->st_uid != 0 && strrchr(real, '/') != real &&
	       !grants_hold(&roots_links, real);
}

/*
 * Whether a submission could have put that file there. Root owns every file, and root's copy of a
 * submission is root's too, so the place counts as well as the owner.
 */
static bool is_planted(const struct walk *walk, int file, const struct stat *status)
{
	char real[PATH_MAX], cwd[PATH_MAX];

	if (path_canonical(file, real) < 0)
		return true;
	if (walk->wary && !path_within(real, "/proc") &&
	    (walk->user.uid != 0 ? walk->steerable || status->st_uid == walk->user.uid
				 : status->st_uid != 0))
		return true;
	if (path_is_system_folder(real) && !path_within(real, "/dev/shm"))
		return false;
	if (spec_is_graded(walk->spec) && is_foreign_link(real, status))
		return true;
	if (spec_is_graded(walk->spec) && getcwd(cwd, sizeof(cwd)) && !path_is_system_folder(cwd) &&
	    path_within(real, cwd))
		return true;
	return paths_find_real_holder(spec_value(walk->spec, SET_FS_WRITABLE), real);
}

static int follow(struct walk *walk, int link, const struct stat *status)
{
	char target[PATH_MAX], real[PATH_MAX];

	if (!walk->any_link &&
	    (walk->spec->kind == SPEC_RUN ? is_planted(walk, link, status)
					  : walk->steerable || status->st_uid == walk->user.uid)) {
		errno = LOOKUP_STEERED;
		return -1;
	}
	if (path_read_link(link, "", target) < 0 || path_walk_follow(&walk->path, target) < 0)
		return -1;
	if (walk->links &&
	    (path_canonical(link, real) < 0 || grants_add_link(walk->links, real, target) < 0)) {
		walk->links_failed = true;
		return -1;
	}
	return target[0] == '/' ? move_to(walk, open("/", O_PATH | O_CLOEXEC)) : 0;
}

/* Asking for a folder is what makes an automounter mount it. */
static int open_plain(int dir, const char *path, int flags)
{
	int fd = path_open(dir, path, O_PATH | O_DIRECTORY | flags, RESOLVE_NO_SYMLINKS);

	if (fd < 0 && errno == ENOTDIR)
		fd = path_open(dir, path, O_PATH | flags, RESOLVE_NO_SYMLINKS);
	if (fd < 0 && path_is_refusal(errno))
		errno = EACCES;
	return fd;
}

static int open_entry(struct walk *walk, const char *name)
{
	AUTO_CLOSE int entry = open_plain(walk->at, name, O_NOFOLLOW);
	int cause;

	if (entry >= 0 || errno != EACCES || !walk->unlock || !rights_own(&walk->user, walk->at))
		return take_fd(&entry);
	if (rights_unlock(&walk->user, walk->at) < 0)
		return -1;
	entry = open_plain(walk->at, name, O_NOFOLLOW);
	cause = errno == EACCES ? LOOKUP_LOCKED : errno;
	if (rights_lock(&walk->user) < 0)
		return -1;
	errno = cause;
	return take_fd(&entry);
}

/* A mount point cannot be renamed, and to pin one again would copy all the mounts beneath it. */
static bool needs_pin(int entry, const char *name)
{
	return strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && !mount_is_top(entry);
}

/* Returns the entry as it is found afterwards. */
static int pin_entry(struct walk *walk, int entry, const char *name)
{
	if (++walk->pins > MAX_PINS) {
		errno = ELOOP;
		return -1;
	}
	return mount_bind(entry, 0, entry, "") < 0 ? -1 : open_entry(walk, name);
}

static int step(struct walk *walk)
{
	const char *name = walk->path.name;
	AUTO_CLOSE int entry = open_entry(walk, name);
	struct stat status;
	bool replaceable;

	if (entry < 0 || path_status(entry, "", &status) < 0)
		return -1;
	replaceable = is_replaceable(&walk->user, walk->at, entry);
	walk->steerable = walk->steerable || replaceable;
	if (walk->pin && replaceable && (!walk->path.last || S_ISLNK(status.st_mode)) &&
	    needs_pin(entry, name)) {
		AUTO_CLOSE int loose = take_fd(&entry);

		entry = pin_entry(walk, loose, name);
		if (entry < 0 || path_status(entry, "", &status) < 0)
			return -1;
	}
	if (S_ISLNK(status.st_mode))
		return follow(walk, entry, &status);
	return move_to(walk, take_fd(&entry));
}

static int walk_links(const struct spec *spec, const char *path, struct walk *walk)
{
	walk->spec = spec;
	walk->user = account_rights(&spec->account);
	walk->at = open("/", O_PATH | O_CLOEXEC);
	for (path_walk_begin(&walk->path, path); walk->at >= 0 && path_walk_next(&walk->path);)
		if (step(walk) < 0)
			fd_close(&walk->at);
	return walk->at;
}

int lookup_path(const struct spec *spec, const char *path)
{
	int fd = open_plain(AT_FDCWD, path, 0);

	if (fd >= 0 || errno != ELOOP)
		return fd;
	fd = walk_links(spec, path, &(struct walk){ .wary = spec_is_graded(spec) });
	/* A run may name links in /proc, such as /dev/stdin's, that only the kernel can follow. */
	if (fd >= 0 || errno == LOOKUP_STEERED || spec->kind == SPEC_LOGIN ||
	    (path_descriptor(path) < 0 && !path_within(path, "/dev/fd") &&
	     !path_within(path, "/proc")))
		return fd;
	fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 && errno == ENOTDIR ? open(path, O_PATH | O_CLOEXEC) : fd;
}

int lookup_program(const struct spec *spec, const char *path, bool wary, bool *planted)
{
	struct walk walk = { .wary = wary, .links = spec_is_graded(spec) ? &roots_links : NULL };
	AUTO_CLOSE int fd = walk_links(spec, path, &walk);
	struct stat status;

	/* An account that can replace the file cannot give the new one to another owner. */
	walk.steerable = false;
	walk.wary = true;
	*planted = fd < 0 || fstat(fd, &status) < 0 || is_planted(&walk, fd, &status) ||
		   (walk.user.uid != 0 && rights_allow(fd, "", W_OK));
	return take_fd(&fd);
}

/* A link that cannot be recorded is not followed later. */
static void note_links(const struct spec *spec, const char *path)
{
	int fd =
		path ? walk_links(spec, path, &(struct walk){ .wary = true, .links = &roots_links })
		     : -1;

	fd_close(&fd);
}

void lookup_note_roots_links(const struct spec *spec)
{
	static const enum setting_id lists[] = { SET_FS_READABLE, SET_FS_WRITABLE, SET_FS_DENIED };
	struct bind bind;

	if (!spec_is_graded(spec) || getuid() == 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		for (size_t j = 0; j < spec_value(spec, lists[i])->count; j++)
			note_links(spec, spec_value(spec, lists[i])->strings[j]);
	for (size_t i = 0; lookup_bind(spec, i, &bind); i++) {
		note_links(spec, bind.source);
		note_links(spec, bind.target);
	}
	note_links(spec, spec_value(spec, SET_WORKDIR)->text);
	note_links(spec, spec->account.home);
}

int lookup_canonical(const struct spec *spec, const char *path, char real[PATH_MAX])
{
	AUTO_CLOSE int fd = lookup_path(spec, path);

	return fd < 0 || path_canonical(fd, real) < 0 ? -1 : take_fd(&fd);
}

int lookup_pinned(const struct spec *spec, const char *path)
{
	return walk_links(spec, path, &(struct walk){ .pin = true, .any_link = true });
}

int lookup_unlocked(const struct spec *spec, const char *path)
{
	return walk_links(spec, path,
			  &(struct walk){ .pin = true, .any_link = true, .unlock = true });
}

int lookup_links(const struct spec *spec, const char *path, struct grants *links)
{
	struct walk walk = { .any_link = spec->kind == SPEC_RUN, .links = links };
	int fd = walk_links(spec, path, &walk);

	fd_close(&fd);
	return walk.links_failed ? -1 : 0;
}

bool lookup_was_starved(int errnum)
{
	return errnum == ENOMEM || errnum == EMFILE || errnum == ENFILE;
}

const char *lookup_strerror(int errnum)
{
	if (errnum == LOOKUP_STEERED)
		return "it leads through a symbolic link that the account controls; "
		       "name the link's target instead";
	if (errnum == LOOKUP_LOCKED)
		return "the account has locked a folder on the way, and root cannot enter it; "
		       "the administrator should run `chmod u+rwx` on that folder as the account";
	return strerror(errnum);
}

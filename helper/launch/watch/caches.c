/*
 * Keeps Kerberos ticket caches the same in the sandbox's own /tmp and /run/user/UID as in the
 * host's, where sshd and PAM write them and rpc.gssd looks for them. A mount would not do, since
 * kinit replaces the file. The newer copy wins, and a cache that goes from one side goes from both.
 * This watcher has no capability, follows no link, and takes only files that the account owns.
 */
#include <ctype.h>
#include <sys/inotify.h>

#include "launch/watch/watcher.h"
#include "lib/base/draft.h"
#include "lib/base/fd.h"
#include "lib/spec/path.h"

/* Together they bound what an account can put in the host's folders. */
#define MAX_CACHES 128
#define MAX_BYTES (128 * KIB)
#define CHANGES (IN_CLOSE_WRITE | IN_MOVE | IN_DELETE | IN_ATTRIB)

/* A file or a folder; or with `folder`, a file of a DIR: cache. */
struct cache {
	char folder[NAME_MAX + 1], name[NAME_MAX + 1];
	bool paired; /* it has been on both sides */
};

static struct place {
	char host[32], prefix[32];
	int inside;
	struct cache caches[MAX_CACHES];
	size_t count;
} places[2];

static int collect(const struct watcher *watcher)
{
	uid_t uid = watcher->spec->account.uid;

	/* In /tmp, no account may take the name of another's cache. */
	text_format(places[0].host, sizeof(places[0].host), "/tmp");
	text_format(places[0].prefix, sizeof(places[0].prefix), "krb5cc_%u", uid);
	text_format(places[1].host, sizeof(places[1].host), "/run/user/%u", uid);
	text_format(places[1].prefix, sizeof(places[1].prefix), "krb5cc");
	if ((places[0].inside = open("tmp/tmp", O_PATH | O_CLOEXEC)) < 0 && errno != ENOENT)
		return -1;
	places[1].inside = open("own/runtime", O_PATH | O_CLOEXEC);
	return places[1].inside < 0 && (errno != ENOENT || places[0].inside < 0) ? -1 : 0;
}

static bool matters(const char *name)
{
	return strncmp(name, "krb5cc", 6) == 0 || strncmp(name, "tkt", 3) == 0 ||
	       strcmp(name, "primary") == 0;
}

/* It keeps the errno of a `folder` that is -1. */
static int open_own(int folder, const char *name, struct stat *file)
{
	AUTO_CLOSE int fd = folder < 0 ? -1
				       : path_open(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY,
						   RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);

	if (fd < 0 || fstat(fd, file) < 0)
		return -1;
	if (file->st_uid == geteuid() && (S_ISREG(file->st_mode) || S_ISDIR(file->st_mode)))
		return take_fd(&fd);
	errno = EPERM;
	return -1;
}

static void note(const struct spec *spec, struct place *place, const char *folder, const char *name)
{
	struct cache *cache = place->caches;
	char path[PATH_MAX];

	text_format(path, sizeof(path), "%s/%s%s%s", place->host, folder, *folder ? "/" : "", name);
	if (paths_find_holder(spec_value(spec, SET_FS_DENIED), path))
		return;
	for (; cache < place->caches + place->count; cache++)
		if (strcmp(cache->folder, folder) == 0 && strcmp(cache->name, name) == 0)
			return;
	if (place->count == MAX_CACHES)
		return;
	place->count++;
	cache->paired = false;
	text_format(cache->folder, sizeof(cache->folder), "%s", folder);
	text_format(cache->name, sizeof(cache->name), "%s", name);
}

static void discover(const struct watcher *watcher, struct place *place, int dir,
		     const char *folder)
{
	AUTO_CLOSEDIR DIR *list = path_list(dir);
	size_t length = strlen(place->prefix);
	const struct dirent *entry;
	struct stat file;

	while (list && (entry = path_next(list))) {
		const char *name = entry->d_name;
		bool named = *folder ? matters(name)
				     : strncmp(name, place->prefix, length) == 0 &&
					       !isdigit((unsigned char)name[length]);
		AUTO_CLOSE int fd = named ? open_own(dir, name, &file) : -1;

		if (fd >= 0 && (!*folder || S_ISREG(file.st_mode)))
			note(watcher->spec, place, folder, name);
		if (fd >= 0 && !*folder && S_ISDIR(file.st_mode) &&
		    watcher_add(watcher, fd, CHANGES) >= 0)
			discover(watcher, place, fd, name);
	}
}

/* The copy gets the time of the original, by which the next pass knows them to be the same. */
static int copy(int from, const struct stat *file, int folder, const char *name)
{
	static char bytes[MAX_BYTES];
	AUTO_DRAFT struct draft draft = { 0 };
	ssize_t size;

	if (S_ISDIR(file->st_mode))
		return mkdirat(folder, name, 0700);
	errno = EFBIG;
	if (file->st_size > MAX_BYTES || (size = read(from, bytes, sizeof(bytes))) < 0 ||
	    draft_open_random(&draft, folder, ".sandlock", 0600) < 0 ||
	    fd_write_all(draft.fd, bytes, (size_t)size) < 0 ||
	    futimens(draft.fd, (struct timespec[]){ file->st_mtim, file->st_mtim }) < 0)
		return -1;
	return draft_commit(&draft, name, DRAFT_CACHED);
}

/* Two writes can fall in one tick of the clock, and then the longer file is the later. */
static bool is_newer(const struct stat *one, const struct stat *other)
{
	if (one->st_mtim.tv_sec != other->st_mtim.tv_sec)
		return one->st_mtim.tv_sec > other->st_mtim.tv_sec;
	if (one->st_mtim.tv_nsec != other->st_mtim.tv_nsec)
		return one->st_mtim.tv_nsec > other->st_mtim.tv_nsec;
	return one->st_size > other->st_size;
}

struct copy {
	int folder, fd;
	struct stat file;
};

static void close_copy(struct copy *copy)
{
	fd_close(&copy->folder);
	fd_close(&copy->fd);
}

#define AUTO_COPY __attribute__((cleanup(close_copy)))

/* A copy that is missing is no failure. */
static int open_copy(const struct watcher *watcher, int top, const struct cache *cache,
		     struct copy *copy)
{
	copy->folder = cache->folder[0] ? open_own(top, cache->folder, &copy->file) : dup(top);
	copy->fd = open_own(copy->folder, cache->name, &copy->file);
	if (copy->fd < 0)
		return errno == ENOENT ? 0 : -1;
	return watcher_add(watcher, copy->fd, CHANGES);
}

/* Returns whether the cache is still on either side, or -1. */
static int reconcile(const struct watcher *watcher, int inside, int host, struct cache *cache)
{
	AUTO_COPY struct copy ours = { .folder = -1, .fd = -1 }, theirs = ours;
	const struct copy *from = &ours, *to = &theirs;

	if (open_copy(watcher, inside, cache, &ours) < 0 ||
	    open_copy(watcher, host, cache, &theirs) < 0)
		return -1;
	if (ours.fd < 0 || (theirs.fd >= 0 && is_newer(&theirs.file, &ours.file))) {
		from = &theirs;
		to = &ours;
	}
	if (from->fd < 0)
		return 0;
	/* A folder is empty by the next pass, which the removal of its files brings about. */
	if (to->fd < 0 && cache->paired)
		return unlinkat(from->folder, cache->name,
				S_ISDIR(from->file.st_mode) ? AT_REMOVEDIR : 0) < 0;
	if ((to->fd < 0 || (S_ISREG(from->file.st_mode) && is_newer(&from->file, &to->file))) &&
	    copy(from->fd, &from->file, to->folder, cache->name) < 0)
		return -1;
	cache->paired = true;
	return 1;
}

/* Returns 0, or the errno of a failure. The host's folder is busy, so only a login lists it. */
static int pass_place(const struct watcher *watcher, struct place *place, bool first)
{
	AUTO_CLOSE int host = open(place->host, O_PATH | O_DIRECTORY | O_CLOEXEC);
	size_t kept = 0;
	int cause;

	if (watcher_add(watcher, place->inside, CHANGES | IN_CREATE) < 0)
		return errno;
	if (host < 0)
		return errno == ENOENT ? 0 : errno;
	if (first)
		discover(watcher, place, host, "");
	discover(watcher, place, place->inside, "");
	cause = place->count == MAX_CACHES ? EDQUOT : 0;
	for (size_t i = 0; i < place->count; i++) {
		int result = reconcile(watcher, place->inside, host, &place->caches[i]);

		cause = result < 0 ? errno : cause;
		if (result != 0)
			place->caches[kept++] = place->caches[i];
	}
	place->count = kept;
	return cause;
}

static int pass(const struct watcher *watcher)
{
	static bool later;
	int cause = 0;

	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (places[i].inside >= 0)
			cause = pass_place(watcher, &places[i], !later) ?: cause;
	later = true;
	errno = cause;
	return cause ? -1 : 0;
}

const struct watcher_job watcher_of_caches = {
	.name = "sandlock-krb5",
	.task = "copy a Kerberos ticket cache",
	.collect = collect,
	.pass = pass,
	.matters = matters,
};

/* Reading the folders in which supervisors have their sockets. */
#include <fcntl.h>
#include <string.h>

#include "cli/inventory/inventory.h"
#include "lib/base/log.h"
#include "lib/base/path.h"

#define USER_DIRS "/tmp"
/* A user fills their own folder as they like, and must not slow root's commands down with it. */
#define USER_DIR_MAX_ENTRIES 256

struct scan {
	const char *suffix;
	inventory_visitor *visit;
	void *context;
};

static bool parse_entry(struct address *address, DIR *dir, const char *path, const char *name,
			const char *suffix)
{
	size_t length = strlen(name), stem = length - strlen(suffix);
	char file[NAME_MAX + 1];
	struct stat status;

	return stem <= length && strcmp(name + stem, suffix) == 0 &&
	       text_format(file, sizeof(file), "%.*s", (int)stem, name) &&
	       address_parse(address, path, file) &&
	       fstatat(dirfd(dir), name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       (*suffix ? S_ISREG(status.st_mode) : S_ISSOCK(status.st_mode));
}

/* The socket of another account's logins is open to its managers. */
static bool may_reach(const struct address *address)
{
	return geteuid() == 0 || address->uid == geteuid() ||
	       (!address->name[0] && access(address->socket.sun_path, W_OK) == 0);
}

static int scan_runtime_dir(const char *path, const struct scan *scan, struct error *err)
{
	AUTO_CLOSEDIR DIR *dir = opendir(path);
	const struct dirent *entry;
	struct address address;

	if (!dir && errno == ENOENT)
		return 0;
	/* An allow-list opens only the folder of the caller's own sandbox. */
	if (!dir && errno == EACCES && (geteuid() != 0 || tag_get(0, &(struct tag){ 0 })))
		return 0;
	while (dir && (entry = path_next(dir)))
		if (parse_entry(&address, dir, path, entry->d_name, scan->suffix) &&
		    may_reach(&address) && scan->visit(&address, scan->context, err) < 0)
			return -1;
	return errno ? fail_errno(err, "cannot list %s", path) : 0;
}

/* Anyone can make a folder of this name, so it counts only if it is that user's. */
static int scan_user_dir(uid_t uid, void *context, struct error *err)
{
	const struct scan *scan = context;
	AUTO_CLOSEDIR DIR *dir = NULL;
	const struct dirent *entry;
	AUTO_CLOSE int fd = -1;
	struct address address;
	struct stat status;
	char path[32];

	text_format(path, sizeof(path), ADDRESS_USER_DIR "%u", uid);
	fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != uid || !(dir = path_list(fd)))
		return 0;
	for (size_t seen = 0; (entry = path_next(dir)); seen++) {
		if (seen == USER_DIR_MAX_ENTRIES) {
			log_stderr("warning: only the first %zu entries of %s were read", seen,
				   path);
			break;
		}
		if (parse_entry(&address, dir, path, entry->d_name, scan->suffix) &&
		    address.uid == uid && address.name[0] &&
		    scan->visit(&address, scan->context, err) < 0)
			return -1;
	}
	return 0;
}

static int each_user_with_dir(inventory_user_visitor *visit, void *context, struct error *err)
{
	const char *prefix = &ADDRESS_USER_DIR[sizeof(USER_DIRS)];
	AUTO_CLOSEDIR DIR *dir = opendir(USER_DIRS);
	const struct dirent *entry;

	while (dir && (entry = path_next(dir))) {
		char plain[32];
		uid_t uid;

		if (strncmp(entry->d_name, prefix, strlen(prefix)) != 0)
			continue;
		uid = (uid_t)strtoul(entry->d_name + strlen(prefix), NULL, 10);
		text_format(plain, sizeof(plain), "%s%u", prefix, uid);
		if (uid != 0 && strcmp(plain, entry->d_name) == 0 && visit(uid, context, err) < 0)
			return -1;
	}
	return 0;
}

int inventory_each_user(const char *runtime_dir, inventory_user_visitor *visit, void *context,
			struct error *err)
{
	struct address own;

	if (geteuid() == 0)
		return strcmp(runtime_dir, DEFAULT_RUNTIME_DIR) == 0
			       ? each_user_with_dir(visit, context, err)
			       : 0;
	if (address_make(&own, runtime_dir, geteuid(), "run", err) < 0)
		return -1;
	return strcmp(own.dir, runtime_dir) == 0 ? 0 : visit(geteuid(), context, err);
}

int inventory_scan(const struct inventory *inventory, const char *suffix, inventory_visitor *visit,
		   void *context, struct error *err)
{
	struct scan scan = { suffix, visit, context };

	if (scan_runtime_dir(inventory->runtime_dir, &scan, err) < 0)
		return -1;
	return inventory_each_user(inventory->runtime_dir, scan_user_dir, &scan, err);
}

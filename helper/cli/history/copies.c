/* The copies of other hosts' stores that --state-dir names. Nothing in one is trusted. */
#include "cli/history/archive.h"

#include <fcntl.h>

#include "lib/base/log.h"
#include "lib/base/path.h"

/* Ansible fetches to HOST/var/lib/sandlock. */
static int name_after_folder(struct host_store *copy, int folder)
{
	const size_t tail = strlen(DEFAULT_STATE_DIR);
	char path[PATH_MAX];

	if (path_canonical(folder, path) < 0)
		return -1;
	if (strlen(path) >= tail && strcmp(path + strlen(path) - tail, DEFAULT_STATE_DIR) == 0)
		path[strlen(path) - tail] = '\0';
	if (!path[0])
		return gethostname(copy->host, HOST_NAME_MAX + 1);
	text_format(copy->host, HOST_NAME_MAX + 1, "%s", basename(path));
	return 0;
}

int copy_open(struct host_store *copy, struct error *err)
{
	AUTO_CLOSE int folder = open(copy->copy, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0)
		return fail_errno(err, "cannot open it");
	copy->fd = path_open(folder, HISTORY_FOLDER, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	if (copy->fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
		return fail(err, "it has no folder `" HISTORY_FOLDER "`; name a copy of a host's "
				 "state_dir, such as " DEFAULT_STATE_DIR);
	if (copy->fd < 0 || fstat(copy->fd, &copy->status) < 0)
		return fail_errno(err, "cannot open its history");
	if (!history_read_origin(copy->fd, &copy->origin) && errno != ENOENT)
		log_stderr("warning: cannot read the host's name from %s/" HISTORY_FOLDER
			   "/" HISTORY_ORIGIN ", so the folder's name is used",
			   copy->copy);
	text_format(copy->host, sizeof(copy->host), "%s", copy->origin.host);
	if (!copy->host[0] && name_after_folder(copy, folder) < 0)
		return fail_errno(err, "cannot name its host");
	return 0;
}

static bool is_same_store(const struct host_store *one, const struct host_store *other)
{
	return path_same_file(&one->status, &other->status) ||
	       (one->origin.host[0] &&
		memcmp(&one->origin, &other->origin, sizeof(one->origin)) == 0);
}

static off_t size_of(const struct host_store *store, const char *account, const char *name)
{
	AUTO_CLOSE int fd = history_open_untrusted(store->fd, account, name);
	struct stat file;

	return fd < 0 || fstat(fd, &file) < 0 ? 0 : file.st_size;
}

/* Copying may not keep the files' times. But the files only grow, even as their records expire. */
static bool is_later(const struct host_store *one, const struct host_store *other)
{
	static const char *const files[] = { HISTORY_EVENTS, HISTORY_SAMPLES };
	int longer = 0;

	for (size_t i = 0; i < one->accounts.count; i++) {
		const char *account = one->accounts.items[i];

		for (size_t f = 0;
		     f < ARRAY_SIZE(files) && string_set_has(&other->accounts, account); f++) {
			off_t a = size_of(one, account, files[f]),
			      b = size_of(other, account, files[f]);

			longer += (a > b) - (a < b);
		}
	}
	return longer ? longer > 0 : one->accounts.count > other->accounts.count;
}

void copy_add(struct archive *archive, struct host_store *copy)
{
	FOR_EACH_STORE(store, archive) {
		struct host_store held = *store;

		if (!is_same_store(store, copy))
			continue;
		if (is_later(copy, store)) {
			*store = *copy;
			*copy = held;
		}
		log_stderr("warning: %s is left out: %s has the same history of %s, or a later one",
			   copy->copy, store->copy, store->host);
		host_store_close(copy);
		return;
	}
	archive->stores[archive->store_count++] = *copy;
}

static int by_host(const void *one, const void *other)
{
	const struct host_store *a = one, *b = other;
	int order = strverscmp(a->host, b->host);

	return order ? order : strverscmp(a->copy, b->copy);
}

static bool name_is_taken(const struct archive *archive, const struct host_store *copy)
{
	for (const struct host_store *before = archive->stores; before < copy; before++)
		if (strcmp(before->host, copy->host) == 0)
			return true;
	return false;
}

/* Two machines may have one name, and a reinstalled one has a new store. */
void copies_name_apart(struct archive *archive)
{
	qsort(archive->stores, archive->store_count, sizeof(*archive->stores), by_host);
	FOR_EACH_STORE(copy, archive) {
		size_t length = strlen(copy->host);
		int number = 1;

		while (name_is_taken(archive, copy))
			text_format(copy->host + length, sizeof(copy->host) - length, "~%d",
				    ++number);
		if (number > 1)
			log_stderr("warning: %s is shown as %s, since another host has its name",
				   copy->copy, copy->host);
	}
}

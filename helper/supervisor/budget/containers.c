/*
 * A container's own tmpfs and devpts have none of the caps that the sandbox's have.
 * Nothing here holds one of them open, since that would keep it from being unmounted or freed.
 */
#include "supervisor/budget/containers.h"

#include <sys/vfs.h>

#include "lib/base/array.h"
#include "lib/base/mount_table.h"
#include "lib/base/path.h"
#include "supervisor/budget/backend.h"

#define MOST_MOUNTS 1024

/* A search for one type of file system. */
struct search {
	const char *type; /* as it stands in mountinfo */
	uid_t owner;	  /* as its option uid has it; 0 for any */
	dev_t not_theirs[3];
	int64_t (*measure)(const struct sandbox *sandbox, int file);
};

void containers_mount_request(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	struct proc_status status;
	char type[8] = "";

	(void)login;
	/* No container is root's, and all of one sandbox have the same uid. */
	if (!sandbox->container_uid && proc_status(call->tid, &status))
		sandbox->container_uid = status.uid;
	if (call_read(call, call->args[2], type, sizeof(type) - 1) <= 0 ||
	    text_starts(type, "fuse"))
		call_expect_fuse();
	/* It has no figures, so nothing could count it or tell whose it is. */
	if (strcmp(type, "ramfs") == 0)
		call_fail(call, ENODEV);
	else
		call_continue(call);
}

struct container_mount *containers_find(const struct container_mounts *mounts, dev_t device)
{
	for (size_t i = 0; i < mounts->count; i++)
		if (mounts->items[i].device == device)
			return &mounts->items[i];
	return NULL;
}

/* 0 if there is no such file. It asks no file system's server. */
static dev_t device_of(int dir, const char *path)
{
	struct stat file;

	return path_status(dir, path, &file) < 0 ? 0 : file.st_dev;
}

static void measure_at(const struct sandbox *sandbox, const struct search *search,
		       const struct container_mounts *found, int file)
{
	struct container_mount *mount = containers_find(found, device_of(file, ""));

	if (mount && mount->amount < 0)
		mount->amount = search->measure(sandbox, file);
}

static bool is_wanted(const struct search *search, const struct mount_row *line)
{
	const char *uid = strstr(line->type_options, ",uid=");

	for (size_t i = 0; i < ARRAY_SIZE(search->not_theirs); i++)
		if (line->device_number == search->not_theirs[i])
			return false;
	return strcmp(line->type, search->type) == 0 &&
	       (!search->owner ||
		(uid && strtoul(uid + strlen(",uid="), NULL, 10) == search->owner));
}

static void search_namespace(const struct sandbox *sandbox, const struct search *search,
			     struct container_mounts *found, struct member *member)
{
	AUTO_FCLOSE FILE *table = fopen(proc_path(member->living_tid, "mountinfo").text, "re");
	AUTO_CLOSE int root = open(proc_path(member->living_tid, "root").text, O_PATH | O_CLOEXEC);
	AUTO_FREE char *text = NULL;
	size_t size = 0;

	while (table && found->count < MOST_MOUNTS && getline(&text, &size, table) > 0) {
		struct container_mount *mount;
		struct mount_row line = { .line = text };
		AUTO_CLOSE int top = -1;

		if (mount_row_parse(&line) < 0 || !is_wanted(search, &line))
			continue;
		mount = containers_find(found, line.device_number);
		if (!mount && !ARRAY_GROW(found->items, found->count))
			return;
		if (!mount)
			*(mount = &found->items[found->count++]) =
				(struct container_mount){ line.device_number, -1, NULL };
		mount->holder = member;
		/* The way there may lead through a FUSE server that does not answer. */
		top = path_open(root, line.point, O_PATH,
				RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS | RESOLVE_CACHED);
		measure_at(sandbox, search, found, top);
	}
}

/* What no path leads to can still be reached through a file that is open on it. */
static void search_open_files(const struct sandbox *sandbox, const struct search *search,
			      const struct container_mounts *found, const struct member *member)
{
	AUTO_CLOSEDIR DIR *fds = opendir(proc_path(member->living_tid, "fd").text);
	const struct dirent *entry;

	while (fds && (entry = path_next(fds))) {
		AUTO_CLOSE int file =
			containers_find(found, device_of(dirfd(fds), entry->d_name))
				? openat(dirfd(fds), entry->d_name, O_PATH | O_CLOEXEC)
				: -1;

		measure_at(sandbox, search, found, file);
	}
}

/* The newest members come first. */
static void search_members(struct sandbox *sandbox, const struct search *search,
			   struct container_mounts *found)
{
	struct member *member, *newer;
	bool missed = false;

	LIST_FOREACH(member, &sandbox->members.all, link) {
		member->mounts = member->dying ? 0 : proc_namespace(member->living_tid, "ns/mnt");
		LIST_FOREACH(newer, &sandbox->members.all, link)
			if (newer->mounts == member->mounts)
				break;
		if (member->mounts && newer == member)
			search_namespace(sandbox, search, found, member);
	}
	for (size_t i = 0; i < found->count; i++)
		missed |= found->items[i].amount < 0;
	LIST_FOREACH(member, &sandbox->members.all, link)
		if (missed && member->mounts)
			search_open_files(sandbox, search, found, member);
}

static int64_t measure_files(const struct sandbox *sandbox, int file)
{
	struct statfs fs;

	if (fstatfs(file, &fs) < 0)
		return -1;
	/* With size=0 it keeps no figures. Only a cgroup then counts what it holds. */
	if (fs.f_blocks == 0 && !sandbox->backend->own_cgroup)
		return MAX(sandbox->budget.memory, 0);
	return (int64_t)(fs.f_blocks - fs.f_bfree) * fs.f_bsize +
	       (int64_t)(fs.f_files - fs.f_ffree) * KIB;
}

int64_t containers_weigh_files(struct sandbox *sandbox, struct container_mounts *found)
{
	struct search search = { "tmpfs", sandbox->container_uid, .measure = measure_files };
	char runtime[32];
	int64_t sum = 0;

	if (!sandbox->container_uid)
		return 0;
	/* A tmpfs belongs to whoever mounts it. These three can be the account's too. */
	text_format(runtime, sizeof(runtime), "/run/user/%u", sandbox->container_uid);
	search.not_theirs[0] = device_of(AT_FDCWD, runtime);
	search.not_theirs[1] = device_of(sandbox->shared.fds[SHARED_TMP], "");
	search.not_theirs[2] = device_of(sandbox->shared.fds[SHARED_SHM], "");
	search_members(sandbox, &search, found);
	for (const struct container_mount *m = found->items; m < found->items + found->count; m++) {
		m->holder->in_mounts += MAX(m->amount, 0);
		m->holder->shared_memory += MAX(m->amount, 0);
		sum += MAX(m->amount, 0);
	}
	return sum;
}

/* One entry is ptmx. */
static int64_t measure_terminals(const struct sandbox *sandbox, int folder)
{
	(void)sandbox;
	return path_count(folder) - 1;
}

int64_t containers_count_terminals(struct sandbox *sandbox)
{
	struct search search = { "devpts", .measure = measure_terminals };
	struct container_mounts found = { 0 };
	int64_t count = 0;

	search.not_theirs[0] = device_of(AT_FDCWD, "/dev/pts");
	search_members(sandbox, &search, &found);
	for (size_t i = 0; i < found.count; i++)
		count += MAX(found.items[i].amount, 0);
	free(found.items);
	return count;
}

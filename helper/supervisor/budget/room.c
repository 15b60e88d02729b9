/*
 * A full file system shows only in its figures, and only until something is deleted. So they are
 * read while they change, the more often the less room is left. A one-shot dnotify bell on each
 * folder starts that. Unlike inotify and fanotify, it has no quota that all sandboxes would share.
 */
#include "supervisor/budget/room.h"

#include <sys/vfs.h>

#include "lib/base/path.h"
#include "supervisor/budget/decide_limits.h"
#include "supervisor/output/notice.h"

/* How fast a program can fill a file system in memory. */
#define BYTES_PER_MSEC (6 * MIB)
#define FILES_PER_MSEC 500
/* How many names are read in a search for folders. */
#define MOST_NAMES 512
/* Of the looks that each write brings about when room is short. */
#define BELL_RATE ((struct rate_limit){ 1000, MSEC })

static const struct store {
	enum shared_fd fd;
	enum setting_id setting;
	const char *where;
} stores[STORE_COUNT] = {
	[STORE_TMP] = { SHARED_TMP, SET_PRIVATE_TMP, "/tmp, /var/tmp and /dev/shm" },
	[STORE_SHM] = { SHARED_SHM, SET_MAX_MEMORY, "/dev/shm" },
	[STORE_OWN] = { SHARED_OWN, SET_FS_BASE, "the account's run-time folders" },
	[STORE_DISK] = { SHARED_DISK, SET_MAX_DISK, "the workspace" },
};

/* Reads the figures, and begins the event that would tell of them. False without the store. */
static bool measure(const struct sandbox *sandbox, const struct store *store, struct statfs *fs,
		    struct limit_hit *hit)
{
	int fd = sandbox->shared.fds[store->fd];
	int64_t size;

	if (fd < 0 || fstatfs(fd, fs) < 0)
		return false;
	/* A disk image is larger than its cap, and holds a file that takes up the difference. */
	size = store->fd == SHARED_DISK ? sandbox->shared.state.disk_size
					: (int64_t)fs->f_blocks * fs->f_bsize;
	*hit = (struct limit_hit){ .setting = store->setting,
				   .cap = store->fd == SHARED_SHM ? sandbox->room.memory_cap : size,
				   .use = MAX(size - (int64_t)fs->f_bavail * fs->f_bsize, 0),
				   .lacking = "space",
				   .where = store->where };
	return hit->cap > 0;
}

/* Returns how soon the store could be full, or NEVER if that is no news. */
static int64_t look_at(struct sandbox *sandbox, const struct store *store)
{
	struct store_state *was = &sandbox->room.stores[store - stores], now;
	struct limit_hit hit;
	struct statfs fs;
	int64_t left;

	if (!measure(sandbox, store, &fs, &hit))
		return NEVER;
	left = (int64_t)fs.f_bavail * fs.f_bsize;
	now = (struct store_state){ hit.use, (int64_t)(fs.f_files - fs.f_ffree),
				    fs.f_ffree == 0 || left == 0 };
	if (fs.f_ffree == 0) {
		hit.lacking = "files";
		hit.count = (int64_t)fs.f_files;
	}
	/* A new file in a full store is a further attempt. */
	if (now.full && (!was->full || now.files > was->files))
		notice_limit(sandbox, &hit);
	if (now.bytes != was->bytes || now.files != was->files)
		sandbox->room.changed_at = clock_now();
	*was = now;
	return now.full ? NEVER
			: MIN(left / BYTES_PER_MSEC, (int64_t)fs.f_ffree / FILES_PER_MSEC) * MSEC;
}

/* Without a bell, a folder is still seen to by the meter's polls. */
static void arm_bells(const struct room *room)
{
	for (size_t i = 0; i < room->folder_count; i++)
		(void)fcntl(room->folders[i], F_NOTIFY, DN_CREATE | DN_MODIFY | DN_DELETE);
}

void room_look(struct sandbox *sandbox)
{
	struct room *room = &sandbox->room;
	int64_t gap = LONGEST_GAP, denied;

	for (const struct store *store = stores; store < stores + STORE_COUNT; store++)
		due_by(&gap, look_at(sandbox, store));
	if (clock_now() - room->changed_at >= LONGEST_GAP)
		return;
	due_by(&room->due, clock_now() + MAX(gap, MSEC));
	/* No timer is that fine, so each write has to wake us. */
	if (gap == 0 && rate_allows(&room->bells, BELL_RATE, &denied))
		arm_bells(room);
}

static void add_folder(struct sandbox *sandbox, int parent, const char *name)
{
	struct room *room = &sandbox->room;
	AUTO_CLOSE int fd = path_open(parent, name, O_RDONLY | O_DIRECTORY,
				      RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);

	/* The members come first where descriptors are short. */
	if (fd >= 0 && fd < sandbox->fd_ceiling / 4 && room->folder_count < ROOM_FOLDERS)
		room->folders[room->folder_count++] = take_fd(&fd);
}

/* The upper ones first. Not those of the workspace, which may rest on a dead file server. */
static void find_folders(struct sandbox *sandbox)
{
	struct room *room = &sandbox->room;
	int names = 0;

	while (room->folder_count > 0)
		fd_close(&room->folders[--room->folder_count]);
	for (const struct store *store = stores; store < stores + STORE_COUNT; store++)
		if (store->fd != SHARED_DISK && sandbox->shared.fds[store->fd] >= 0)
			add_folder(sandbox, sandbox->shared.fds[store->fd], ".");
	for (size_t i = 0; i < room->folder_count && room->folder_count < ROOM_FOLDERS; i++) {
		AUTO_CLOSEDIR DIR *list = path_list(room->folders[i]);
		const struct dirent *entry;

		while (list && names++ < MOST_NAMES && (entry = path_next(list)))
			if (entry->d_type == DT_DIR)
				add_folder(sandbox, room->folders[i], entry->d_name);
	}
}

void room_watch(struct sandbox *sandbox)
{
	room_look(sandbox);
	if (sandbox->room.due != NEVER)
		return;
	find_folders(sandbox);
	arm_bells(&sandbox->room);
	/* For what was written meanwhile. */
	room_look(sandbox);
}

void room_bell(struct sandbox *sandbox)
{
	sandbox->room.changed_at = clock_now();
	room_look(sandbox);
}

/* How much of the range cannot have been allocated yet. */
static int64_t needs_at_least(const struct stat *file, int64_t offset, int64_t length)
{
	int64_t held = (int64_t)file->st_blocks * 512;

	return length - MIN(MAX(MAX((int64_t)file->st_size, held) - offset, 0), held);
}

void room_request(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	int64_t offset = (int64_t)call->args[2], length = (int64_t)call->args[3];
	struct stat file;
	bool found =
		offset >= 0 && length > 0 &&
		path_status(AT_FDCWD, proc_fd_path(call->tid, (int)call->args[0]).text, &file) == 0;

	(void)login;
	for (const struct store *store = stores; store < stores + STORE_COUNT; store++) {
		struct limit_hit hit;
		struct statfs fs;
		struct stat top;

		/* On a disk, a request that fails keeps what it got. */
		if (!found || store->fd == SHARED_DISK || !measure(sandbox, store, &fs, &hit) ||
		    fstat(sandbox->shared.fds[store->fd], &top) < 0 || top.st_dev != file.st_dev)
			continue;
		hit.pid = call->tid;
		hit.amount = needs_at_least(&file, offset, length);
		if (hit.amount > (int64_t)fs.f_bavail * fs.f_bsize)
			notice_limit(sandbox, &hit);
	}
	call_continue(call);
}

/* One entry is ptmx. */
static int64_t terminals_in_use(const struct sandbox *sandbox)
{
	int folder = sandbox->shared.fds[SHARED_TERMINALS];
	int64_t entries = folder < 0 ? 0 : path_count(folder);

	return MAX(entries - 1, 0);
}

void room_count_terminals(struct sandbox *sandbox, pid_t pid)
{
	int64_t most = sandbox->shared.state.terminals;
	struct stat status;
	char last[24];
	bool full;

	/* The kernel gives out the lowest free number, so the highest is taken last. */
	text_format(last, sizeof(last), "%d", (int)most - 1);
	full = most > 0 && fstatat(sandbox->shared.fds[SHARED_TERMINALS], last, &status, 0) == 0 &&
	       terminals_in_use(sandbox) >= most;
	if (full && (pid || !sandbox->room.terminals_full))
		notice_limit(sandbox, &(struct limit_hit){ .setting = SET_MAX_TERMINALS,
							   .cap = most,
							   .use = most,
							   .lacking = "terminals",
							   .pid = pid });
	sandbox->room.terminals_full = full;
}

static struct report_room use_of(const struct sandbox *sandbox, const struct store *store)
{
	struct limit_hit hit = { 0 };
	struct statfs fs;

	(void)measure(sandbox, store, &fs, &hit);
	return (struct report_room){ hit.cap, hit.use };
}

void room_report(const struct sandbox *sandbox, struct report *report)
{
	report->tmp = use_of(sandbox, &stores[STORE_TMP]);
	report->disk = use_of(sandbox, &stores[STORE_DISK]);
	report->terminals =
		(struct report_room){ sandbox->shared.state.terminals, terminals_in_use(sandbox) };
}

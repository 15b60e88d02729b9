/* Memory that lasts until it is removed, from the kernel's tables. */
#include "supervisor/budget/memory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "lib/base/path.h"

/* What a file in memory takes beside its contents. */
#define INODE_BYTES KIB

/* The columns of the tables in /proc/sysvipc. */
enum column {
	KEY,
	SIZE = 3, /* bytes, or semaphores */
	MESSAGES,
	CREATOR = 9,
	CHANGED = 13,
	RESIDENT,
	SWAPPED,
	COLUMNS
};

static bool next_row(FILE *table, int64_t row[COLUMNS])
{
	char line[512], *next = line;

	if (!table || !fgets(line, sizeof(line), table))
		return false;
	for (size_t i = 0; i < COLUMNS; i++)
		row[i] = strtoll(next, &next, 10);
	return true;
}

/* Returns a table of the sandbox's namespace, past its heading; or NULL. */
static FILE *open_table(const struct sandbox *sandbox, enum shared_fd which)
{
	int kept = sandbox->shared.fds[which];
	AUTO_CLOSE int fd = kept < 0 ? -1 : fcntl(kept, F_DUPFD_CLOEXEC, 0);
	FILE *table = fd < 0 || lseek(fd, 0, SEEK_SET) < 0 ? NULL : fdopen(fd, "r");
	int64_t heading[COLUMNS];

	if (table)
		fd = -1;
	(void)next_row(table, heading);
	return table;
}

static void add_segment(struct segments *segments, const int64_t row[COLUMNS])
{
	segments->size += MIN(row[SIZE], INT64_MAX / 2 - segments->size);
	segments->resident += row[RESIDENT] + row[SWAPPED];
}

/* With host_ipc, or where there is no namespace, they can be told only by who made them. */
static void add_those_on_host(const struct sandbox *sandbox, key_t key, struct segments *segments)
{
	AUTO_FCLOSE FILE *table = fopen("/proc/sysvipc/shm", "re");
	int64_t row[COLUMNS];

	while (next_row(table, row)) {
		segments->has_key |= key != 0 && row[KEY] == key;
		if (row[CREATOR] == sandbox->address.uid &&
		    (!sandbox_is_run(sandbox) || row[CHANGED] >= sandbox->began_unix))
			add_segment(segments, row);
	}
	segments->on_host = segments->size;
}

void ipc_note_request(struct sandbox *sandbox, pid_t tid)
{
	struct stat own, theirs;

	if (sandbox->shared.fds[SHARED_IPC_NS] < 0 ||
	    (fstat(sandbox->shared.fds[SHARED_IPC_NS], &own) == 0 &&
	     stat(proc_path(tid, "ns/ipc").text, &theirs) == 0 && !path_same_file(&own, &theirs)))
		sandbox->memory.uses_host_segments = true;
}

struct segments ipc_segments(const struct sandbox *sandbox, key_t key)
{
	AUTO_FCLOSE FILE *table = open_table(sandbox, SHARED_SEGMENTS);
	struct segments segments = { 0 };
	int64_t row[COLUMNS];

	/* An account answers for what its earlier sandboxes left there; a run does not. */
	if (sandbox->memory.uses_host_segments ||
	    (!table && !sandbox_is_run(sandbox) && sandbox->members.count > 0))
		add_those_on_host(sandbox, key, &segments);
	while (next_row(table, row)) {
		segments.has_key |= key != 0 && row[KEY] == key;
		add_segment(&segments, row);
	}
	return segments;
}

int64_t ipc_semaphores_and_messages(const struct sandbox *sandbox)
{
	AUTO_FCLOSE FILE *sets = open_table(sandbox, SHARED_SEMAPHORES);
	AUTO_FCLOSE FILE *queues = open_table(sandbox, SHARED_MESSAGES);
	int64_t row[COLUMNS], bytes = 0;

	while (next_row(sets, row))
		bytes += IPC_OBJECT_BYTES + row[SIZE] * IPC_SEMAPHORE_BYTES;
	while (next_row(queues, row))
		bytes += IPC_OBJECT_BYTES + row[SIZE] + row[MESSAGES] * IPC_MESSAGE_BYTES;
	return bytes;
}

int64_t ipc_files(const struct sandbox *sandbox)
{
	struct statfs shm;

	if (sandbox->shared.fds[SHARED_SHM] < 0 ||
	    fstatfs(sandbox->shared.fds[SHARED_SHM], &shm) < 0)
		return 0;
	/* One inode is the folder itself. */
	return (int64_t)(shm.f_blocks - shm.f_bfree) * shm.f_bsize +
	       (int64_t)(shm.f_files - shm.f_ffree - 1) * INODE_BYTES;
}

dev_t ipc_files_device(const struct sandbox *sandbox)
{
	struct stat shm;

	if (sandbox->shared.fds[SHARED_SHM] < 0 || fstat(sandbox->shared.fds[SHARED_SHM], &shm) < 0)
		return 0;
	return shm.st_dev;
}

/* Memory that lasts until it is removed, from the kernel's tables. */
#include "supervisor/budget/memory.h"

#include <fcntl.h>
#include <sys/ipc.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "lib/base/path.h"
#include "supervisor/budget/backend.h"
#include "supervisor/budget/meter.h"
#include "supervisor/output/notice.h"

/* Without a cgroup, containers' System V objects may take this part of max_memory. */
#define IPC_PART 4
/* A queue takes as many empty messages as it takes bytes, by default 16384. */
#define FULL_QUEUE_BYTES (16384 * IPC_MESSAGE_BYTES)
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

static bool is_in_other_namespace(const struct sandbox *sandbox, pid_t tid)
{
	struct stat own, theirs;

	return sandbox->shared.fds[SHARED_IPC_NS] < 0 ||
	       (fstat(sandbox->shared.fds[SHARED_IPC_NS], &own) == 0 &&
		stat(proc_path(tid, "ns/ipc").text, &theirs) == 0 &&
		!path_same_file(&own, &theirs));
}

void ipc_note_request(struct sandbox *sandbox, pid_t tid)
{
	sandbox->memory.uses_host_segments |= is_in_other_namespace(sandbox, tid);
}

static const struct kind {
	enum call_kind call;
	enum shared_fd list;
	const char *name, *sysctl;
} kinds[IPC_KIND_COUNT] = {
	[IPC_SEGMENTS] = { CALL_SHMGET, SHARED_SEGMENTS, "System V segments", "kernel.shmmni" },
	[IPC_SEMAPHORES] = { CALL_SEMGET, SHARED_SEMAPHORES, "semaphores", "kernel.sem" },
	[IPC_SEMAPHORE_SETS] = { CALL_SEMGET, SHARED_SEMAPHORES, "semaphore sets", "kernel.sem" },
	[IPC_QUEUES] = { CALL_MSGGET, SHARED_MESSAGES, "System V message queues", "kernel.msgmni" },
	[IPC_POSIX_QUEUES] = { CALL_MQ_OPEN, SHARED_QUEUES, "POSIX message queues",
			       "fs.mqueue.queues_max" },
};

/* How many there are. Sets *exists if the call names one of them, and so makes none. */
static int64_t count_kind(const struct sandbox *sandbox, enum ipc_kind kind,
			  const struct call *call, bool *exists)
{
	AUTO_FCLOSE FILE *table = NULL;
	int64_t row[COLUMNS], count = 0;
	char name[NAME_MAX + 1] = "";
	struct stat queue;

	if (kind == IPC_POSIX_QUEUES) {
		*exists = call_read(call, call->args[0], name, NAME_MAX) <= 0 ||
			  strchr(name, '/') ||
			  fstatat(sandbox->shared.fds[SHARED_QUEUES], name, &queue, 0) == 0;
		return path_count(sandbox->shared.fds[SHARED_QUEUES]);
	}
	for (table = open_table(sandbox, kinds[kind].list); next_row(table, row);) {
		*exists |= row[KEY] != IPC_PRIVATE && row[KEY] == (key_t)call->args[0];
		count += kind == IPC_SEMAPHORES ? row[SIZE] : 1;
	}
	return count;
}

/* Every call is taken to make one, so the table is read only when that sum passes the limit. */
static bool tell_if_full(struct sandbox *sandbox, enum ipc_kind kind, const struct call *call)
{
	struct room *room = &sandbox->room;
	struct ipc_limit limit = sandbox->shared.state.ipc[kind];
	int64_t most = (int64_t)ipc_limit_under(limit, (uint64_t)room->memory_cap), count;
	int64_t asked = kind == IPC_SEMAPHORES ? MAX((int)call->args[1], 0) : 1;
	bool ours = most < (int64_t)limit.host, exists = false;

	room->ipc_at_most[kind] += asked;
	if (most == 0 || room->ipc_at_most[kind] <= most ||
	    is_in_other_namespace(sandbox, call->tid))
		return false;
	count = count_kind(sandbox, kind, call, &exists);
	room->ipc_at_most[kind] = count + asked;
	if (exists || count + asked <= most)
		return false;
	notice_limit(sandbox, &(struct limit_hit){ .setting = SET_MAX_MEMORY,
						   .scope = ours ? SCOPE_SANDBOX : SCOPE_HOST,
						   .name = ours ? NULL : kinds[kind].sysctl,
						   .cap = ours ? room->memory_cap : most,
						   .use = ours ? sandbox->memory.used : count,
						   .lacking = kinds[kind].name,
						   .count = most,
						   .pid = call->tid });
	return true;
}

static int64_t largest_size(const struct call *call)
{
	if (call->kind == CALL_SHMGET)
		return (int64_t)MIN(call->args[1], INT64_MAX / 4) + IPC_SEGMENT_BYTES;
	return IPC_OBJECT_BYTES + (call->kind == CALL_SEMGET
					   ? (uint16_t)call->args[1] * IPC_SEMAPHORE_BYTES
					   : FULL_QUEUE_BYTES);
}

/*
 * The tables of a container's namespace cannot be read from outside. So each object counts at its
 * largest size, for as long as the oldest process in that namespace lives.
 */
static bool refuse_in_container(struct sandbox *sandbox, struct login *login,
				const struct call *call)
{
	int64_t room = sandbox->budget.memory / IPC_PART, taken = 0;
	struct member *member, *oldest;
	struct stat own = { 0 };
	ino_t namespace;

	if (!(login->traps & TRAP_MOUNT) || sandbox->backend->own_cgroup ||
	    sandbox->budget.memory == SETTING_OFF || !sandbox->terms.of[SET_ENFORCE] ||
	    call->kind == CALL_MQ_OPEN || !proc_has_own(call->tid, "ns/ipc"))
		return false;
	namespace = proc_namespace(call->tid, "ns/ipc");
	if (fstat(sandbox->shared.fds[SHARED_IPC_NS], &own) == 0 && own.st_ino == namespace)
		return false;
	members_sweep(sandbox);
	oldest = member_of_thread(sandbox, login, call->tid);
	LIST_FOREACH(member, &sandbox->members.all, link) {
		taken += member->container_ipc;
		if (proc_namespace(member->living_tid, "ns/ipc") == namespace)
			oldest = member;
	}
	if (oldest && taken + largest_size(call) <= room) {
		oldest->container_ipc += largest_size(call);
		sandbox->memory.grown_unmapped += largest_size(call);
		sandbox->memory.changed = true;
		return false;
	}
	notice_limit(sandbox,
		     &(struct limit_hit){ .setting = SET_MAX_MEMORY,
					  .cap = sandbox->budget.memory,
					  .use = sandbox->memory.used,
					  .lacking = "bytes of System V objects in containers",
					  .count = room,
					  .pid = call->tid });
	call_fail(call, ENOSPC);
	return true;
}

void ipc_request(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	bool makes = call->kind == CALL_MQ_OPEN || (key_t)call->args[0] == IPC_PRIVATE ||
		     call->args[call->kind == CALL_MSGGET ? 1 : 2] & IPC_CREAT;

	if (makes && refuse_in_container(sandbox, login, call))
		return;
	for (enum ipc_kind kind = 0; makes && kind < IPC_KIND_COUNT; kind++)
		if (kinds[kind].call == call->kind && tell_if_full(sandbox, kind, call))
			break;
	call_continue(call);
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

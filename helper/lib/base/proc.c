/* Readers of /proc. */
#include "lib/base/proc.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

struct proc_path proc_path(pid_t pid, const char *file)
{
	struct proc_path path;

	text_format(path.text, sizeof(path.text), "/proc/%d/%s", pid, file);
	return path;
}

struct proc_path proc_fd_path(pid_t pid, int fd)
{
	char file[16] = "cwd";

	if (fd != AT_FDCWD)
		text_format(file, sizeof(file), "fd/%d", fd);
	return proc_path(pid, file);
}

bool proc_fd_info(pid_t pid, int fd, char *out, size_t size)
{
	char file[24];

	text_format(file, sizeof(file), "fdinfo/%d", fd);
	return fd_read_file(AT_FDCWD, proc_path(pid, file).text, out, size) >= 0;
}

bool proc_look_up(pid_t tid, int from, const char *path, uint64_t resolve, struct stat *status)
{
	struct proc_path start = path[0] == '/' ? proc_path(tid, "root") : proc_fd_path(tid, from);
	AUTO_CLOSE int dir = open(start.text, O_PATH | O_CLOEXEC), fd = -1;

	if (dir >= 0)
		fd = path_open(dir, path, O_PATH, resolve | (path[0] == '/' ? RESOLVE_IN_ROOT : 0));
	return fd >= 0 && path_status(fd, "", status) == 0;
}

ssize_t proc_copy(pid_t tid, uint64_t address, struct iovec local, bool writes)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process. */
	struct iovec remote = { (void *)(uintptr_t)address, local.iov_len };

	return (writes ? process_vm_writev : process_vm_readv)(tid, &local, 1, &remote, 1, 0);
}

static struct proc_path thread_path(pid_t tid, const char *file)
{
	struct proc_path path;

	text_format(path.text, sizeof(path.text), "/proc/%d/task/%d/%s", tid, tid, file);
	return path;
}

/* The fields of the stat file, numbered as in proc(5). */
enum {
	F_PPID = 4,
	F_PGRP = 5,
	F_SESSION = 6,
	F_TTY = 7,
	F_TPGID = 8,
	F_FLAGS = 9,
	F_MINFLT = 10,
	F_MAJFLT = 12,
	F_UTIME = 14,
	F_STIME = 15,
	F_CUTIME = 16,
	F_CSTIME = 17,
	F_THREADS = 20,
	F_SIGIGNORE = 33,
	F_END
};

#define PF_FORKNOEXEC 0x40

static bool read_stat(const char *path, struct proc_stat *stat)
{
	const int64_t tick = SECOND / sysconf(_SC_CLK_TCK);
	char text[1024], *open, *close, *next;
	int64_t field[F_END];

	if (fd_read_file(AT_FDCWD, path, text, sizeof(text)) <= 0)
		return false;
	/* The name is the user's, and may itself hold brackets. */
	open = strchr(text, '(');
	close = strrchr(text, ')');
	if (!open || !close || strlen(close) < 4)
		return false;
	*close = '\0';
	*stat = (struct proc_stat){ .state = close[2] };
	text_format(stat->command, sizeof(stat->command), "%s", open + 1);
	next = close + 3;
	for (size_t i = F_PPID; i < F_END; i++)
		field[i] = strtoll(next, &next, 10);
	stat->parent = (pid_t)field[F_PPID];
	stat->group = (pid_t)field[F_PGRP];
	stat->session = (pid_t)field[F_SESSION];
	stat->foreground_group = (pid_t)field[F_TPGID];
	stat->terminal = (uint32_t)field[F_TTY];
	stat->before_exec = field[F_FLAGS] & PF_FORKNOEXEC;
	stat->threads = (int)field[F_THREADS];
	stat->faults = field[F_MINFLT] + field[F_MAJFLT];
	stat->cpu = (field[F_UTIME] + field[F_STIME]) * tick;
	stat->children_cpu = (field[F_CUTIME] + field[F_CSTIME]) * tick;
	stat->ignored_signals = (uint64_t)field[F_SIGIGNORE];
	return true;
}

bool proc_stat(pid_t pid, struct proc_stat *stat)
{
	return read_stat(proc_path(pid, "stat").text, stat);
}

bool proc_thread_stat(pid_t tid, struct proc_stat *stat)
{
	return read_stat(thread_path(tid, "stat").text, stat);
}

bool proc_stat_nowait(pid_t tid, struct proc_stat *stat)
{
	char text[4096];
	const char *name = text + strlen("Name:\t"), *state, *parent, *threads;

	if (fd_read_file(AT_FDCWD, proc_path(tid, "status").text, text, sizeof(text)) <= 0 ||
	    !(state = strstr(text, "\nState:\t")) || !(parent = strstr(text, "\nPPid:\t")))
		return false;
	text_format(stat->command, sizeof(stat->command), "%.*s", (int)strcspn(name, "\n"), name);
	stat->state = strchr(state, '\t')[1];
	stat->parent = (pid_t)strtol(strchr(parent, '\t'), NULL, 10);
	/* It follows the groups, which may fill the buffer. */
	if ((threads = strstr(text, "\nThreads:\t")))
		stat->threads = (int)strtol(strchr(threads, '\t'), NULL, 10);
	return true;
}

struct field {
	const char *label;
	int base;
	int64_t value; /* -1 if absent */
};

/* Files of "Label: number" lines. A line can be long: status lists every group. */
static bool read_fields(const char *path, struct field *fields, size_t count)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t size = 0, found = 0;

	for (size_t i = 0; i < count; i++)
		fields[i].value = -1;
	while (file && found < count && getline(&line, &size, file) > 0) {
		char *colon = strchr(line, ':');

		if (!colon)
			continue;
		*colon = '\0';
		for (size_t i = 0; i < count; i++) {
			if (line[0] != fields[i].label[0] || strcmp(line, fields[i].label) != 0)
				continue;
			fields[i].value = (int64_t)strtoull(colon + 1, NULL, fields[i].base);
			found++;
		}
	}
	return found > 0;
}

static int64_t bytes_of(const struct field *field)
{
	return MAX(field->value, 0) * KIB;
}

pid_t proc_inner_pid(pid_t tid)
{
	AUTO_FCLOSE FILE *file = fopen(proc_path(tid, "status").text, "re");
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	while (file && getline(&line, &size, file) > 0)
		if (text_starts(line, "NSpid:\t"))
			return (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
	return -1;
}

bool proc_status(pid_t tid, struct proc_status *status)
{
	enum {
		TGID,
		TRACER,
		UID,
		SIZE,
		ANON,
		SHMEM,
		TABLES,
		SWAP,
		PENDING,
		BLOCKED,
		CAUGHT,
		FOR_THREAD,
		FILES,
		HIGH_WATER,
		NO_NEW_PRIVS
	};
	struct field fields[] = {
		[TGID] = { "Tgid", 10, 0 },	    [TRACER] = { "TracerPid", 10, 0 },
		[UID] = { "Uid", 10, 0 },	    [SIZE] = { "VmSize", 10, 0 },
		[ANON] = { "RssAnon", 10, 0 },	    [SHMEM] = { "RssShmem", 10, 0 },
		[TABLES] = { "VmPTE", 10, 0 },	    [SWAP] = { "VmSwap", 10, 0 },
		[PENDING] = { "ShdPnd", 16, 0 },    [BLOCKED] = { "SigBlk", 16, 0 },
		[CAUGHT] = { "SigCgt", 16, 0 },	    [NO_NEW_PRIVS] = { "NoNewPrivs", 10, 0 },
		[FOR_THREAD] = { "SigPnd", 16, 0 }, [FILES] = { "RssFile", 10, 0 },
		[HIGH_WATER] = { "VmHWM", 10, 0 },
	};

	if (!read_fields(proc_path(tid, "status").text, fields, ARRAY_SIZE(fields)))
		return false;
	*status = (struct proc_status){
		.process = (pid_t)fields[TGID].value,
		.tracer = (pid_t)fields[TRACER].value,
		.uid = (uid_t)fields[UID].value,
		.no_new_privs = fields[NO_NEW_PRIVS].value == 1,
		.pending_signals = (uint64_t)fields[PENDING].value,
		.thread_signals = (uint64_t)fields[FOR_THREAD].value,
		.caught_signals = (uint64_t)fields[CAUGHT].value,
		.blocked_signals = (uint64_t)fields[BLOCKED].value,
		.address_space = fields[SIZE].value < 0 ? -1 : bytes_of(&fields[SIZE]),
		.resident = bytes_of(&fields[ANON]) + bytes_of(&fields[SHMEM]) +
			    bytes_of(&fields[SWAP]) + bytes_of(&fields[TABLES]),
		.page_tables = bytes_of(&fields[TABLES]),
		.swapped = bytes_of(&fields[SWAP]),
		.shared = bytes_of(&fields[SHMEM]),
		.files = bytes_of(&fields[FILES]),
		.high_water = bytes_of(&fields[HIGH_WATER]),
	};
	return true;
}

bool proc_share(pid_t tid, struct proc_share *share)
{
	enum {
		ANON,
		SHMEM,
		LAZY,
		WHOLE_ANON,
		SWAP
	};
	struct field fields[] = {
		[ANON] = { "Pss_Anon", 10, 0 }, [SHMEM] = { "Pss_Shmem", 10, 0 },
		[LAZY] = { "LazyFree", 10, 0 }, [WHOLE_ANON] = { "Anonymous", 10, 0 },
		[SWAP] = { "SwapPss", 10, 0 },
	};

	if (!read_fields(proc_path(tid, "smaps_rollup").text, fields, ARRAY_SIZE(fields)) ||
	    fields[ANON].value < 0)
		return false;
	/* Pages given up with MADV_FREE are the kernel's to take. Their figure is not divided. */
	share->anonymous = MIN(bytes_of(&fields[ANON]),
			       MAX(bytes_of(&fields[WHOLE_ANON]) - bytes_of(&fields[LAZY]), 0)) +
			   bytes_of(&fields[SWAP]);
	share->lazy = bytes_of(&fields[LAZY]);
	share->shared = bytes_of(&fields[SHMEM]);
	return true;
}

int64_t proc_meminfo_bytes(const char *meminfo, const char *key)
{
	const char *line = strstr(meminfo, key);

	return line ? strtoll(line + strlen(key), NULL, 10) * KIB : 0;
}

ino_t proc_namespace(pid_t tid, const char *namespace)
{
	struct stat file;

	return stat(proc_path(tid, namespace).text, &file) < 0 ? 0 : file.st_ino;
}

bool proc_has_own(pid_t tid, const char *namespace)
{
	ino_t theirs = proc_namespace(tid, namespace);

	return theirs && theirs != proc_namespace(getpid(), namespace);
}

bool proc_io(pid_t pid, enum proc_io_kind kind, int64_t *read, int64_t *written)
{
	struct field fields[] = { { kind == IO_OF_DISKS ? "read_bytes" : "rchar", 10, 0 },
				  { kind == IO_OF_DISKS ? "write_bytes" : "wchar", 10, 0 } };
	struct proc_path path =
		kind == IO_OF_THREAD ? thread_path(pid, "io") : proc_path(pid, "io");

	if (!read_fields(path.text, fields, ARRAY_SIZE(fields)))
		return false;
	*read = fields[0].value;
	*written = fields[1].value;
	return true;
}

size_t proc_arguments(pid_t pid, char *out, size_t size)
{
	ssize_t length = fd_read_file(AT_FDCWD, proc_path(pid, "cmdline").text, out, size);

	return length < 0 ? 0 : (size_t)length;
}

static const char *next_word(const char *text)
{
	text += strcspn(text, " \n");
	return text + strspn(text, " ");
}

bool proc_parse_mapping(const char *line, struct proc_mapping *mapping)
{
	const char *device, *inode;
	unsigned long major;
	char *rest;

	mapping->start = strtoull(line, &rest, 16);
	if (*rest != '-')
		return false;
	mapping->end = strtoull(rest + 1, NULL, 16);
	mapping->access = next_word(line);
	device = next_word(next_word(mapping->access));
	major = strtoul(device, &rest, 16);
	mapping->device = *rest == ':' ? makedev(major, strtoul(rest + 1, NULL, 16)) : 0;
	inode = next_word(device);
	mapping->inode = strtoull(inode, NULL, 10);
	mapping->path = next_word(inode);
	return true;
}

struct proc_maps proc_maps_open(pid_t pid)
{
	return (struct proc_maps){ .file = fopen(proc_path(pid, "maps").text, "re") };
}

bool proc_maps_next(struct proc_maps *maps, struct proc_mapping *mapping)
{
	while (maps->file && getline(&maps->line, &maps->size, maps->file) > 0)
		if (proc_parse_mapping(maps->line, mapping))
			return true;
	return false;
}

void proc_maps_close(struct proc_maps *maps)
{
	auto_fclose(&maps->file);
	free(maps->line);
}

int proc_next_number(DIR *dir)
{
	const struct dirent *entry;

	while (dir && (entry = readdir(dir)))
		if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
			return (int)strtol(entry->d_name, NULL, 10);
	return -1;
}

bool proc_is_gone(int errnum)
{
	return errnum == ENOENT || errnum == ESRCH;
}

long proc_sysctl(const char *name)
{
	char path[128], text[32];

	text_format(path, sizeof(path), "/proc/sys/%s", name);
	return fd_read_file(AT_FDCWD, path, text, sizeof(text)) > 0 ? strtol(text, NULL, 10) : -1;
}

/* What /proc says about a process. Each reader returns false if the process is gone. */
#pragma once

#include <sys/stat.h>
#include <sys/uio.h>

#include "lib/base/util.h"

struct proc_stat {
	char command[16];
	char state;
	bool before_exec; /* it still runs its parent's program */
	pid_t parent, group, session, foreground_group;
	dev_t terminal; /* 0 if it has none */
	int threads;
	int64_t faults;
	int64_t cpu, children_cpu; /* nanoseconds, in steps of a clock tick */
	uint64_t ignored_signals;
};

#define SIGNAL_BIT(signal) ((uint64_t)1 << ((signal)-1))

bool proc_stat(pid_t pid, struct proc_stat *stat);
bool proc_thread_stat(pid_t tid, struct proc_stat *stat);

/* Those two wait for an exec(). This does not, but sets only command, state, parent and threads. */
bool proc_stat_nowait(pid_t tid, struct proc_stat *stat);

/* Whether a failed read says that the process has ended. No other error does. */
bool proc_is_gone(int errnum);

struct proc_status {
	pid_t process, tracer;
	uid_t uid;
	bool no_new_privs;
	uint64_t pending_signals, blocked_signals, caught_signals;
	uint64_t thread_signals; /* pending for this thread alone */
	int64_t address_space;	 /* bytes; -1 for a thread that has exited */
	/* Anonymous and shared memory, swap and page tables, whoever shares them. */
	int64_t resident;
	int64_t page_tables, swapped, shared;
	/* The pages of mapped files, and the most that it has had of all kinds together. */
	int64_t files, high_water;
};

bool proc_status(pid_t tid, struct proc_status *status);

/* The id that a thread has in its own PID namespace, or -1. */
pid_t proc_inner_pid(pid_t tid);

/* Memory with each page divided among those who map it. This walks the page tables. */
struct proc_share {
	int64_t anonymous, shared;
	int64_t lazy; /* given up with MADV_FREE, and left out of `anonymous` */
};

bool proc_share(pid_t tid, struct proc_share *share);

/* The bytes after `key`, such as "MemFree:", in the text of /proc/meminfo; or 0. */
int64_t proc_meminfo_bytes(const char *meminfo, const char *key);

/* True if its namespace of that kind, such as "ns/pid", is not the caller's. */
bool proc_has_own(pid_t tid, const char *namespace);
/* The number of that namespace, or 0. */
ino_t proc_namespace(pid_t tid, const char *namespace);

/* Bytes that passed read() and write(), or that went to and from storage. */
enum proc_io_kind {
	IO_OF_THREAD,
	IO_OF_PROCESS, /* this and the next include the children that it has waited for */
	IO_OF_DISKS
};

bool proc_io(pid_t pid, enum proc_io_kind kind, int64_t *read, int64_t *written);

/* The arguments, each ended by NUL. Returns their total length, or 0. */
size_t proc_arguments(pid_t pid, char *out, size_t size);

/* A line of /proc/PID/maps, which also heads each entry of smaps. */
struct proc_mapping {
	uint64_t start, end, inode;
	dev_t device;
	const char *access, *path;
};

bool proc_parse_mapping(const char *line, struct proc_mapping *mapping);

struct proc_maps {
	FILE *file; /* NULL if it cannot be read */
	char *line;
	size_t size;
};

struct proc_maps proc_maps_open(pid_t pid);
/* The mapping's texts last until the next call. */
bool proc_maps_next(struct proc_maps *maps, struct proc_mapping *mapping);
void proc_maps_close(struct proc_maps *maps);
#define AUTO_MAPS __attribute__((cleanup(proc_maps_close)))

struct proc_path {
	char text[64];
};

struct proc_path proc_path(pid_t pid, const char *file);
/* The link to one of its descriptors, or with AT_FDCWD to its working folder. */
struct proc_path proc_fd_path(pid_t pid, int fd);
bool proc_fd_info(pid_t pid, int fd, char *out, size_t size);

/* The status of what its openat() would find, by path_open() and path_status(). Else errno is set.
 */
bool proc_look_up(pid_t tid, int from, const char *path, uint64_t resolve, struct stat *status);

/* Reads or writes its memory. Returns the bytes copied, which may be fewer than asked, or -1. */
ssize_t proc_copy(pid_t tid, uint64_t address, struct iovec local, bool writes);

/* The next entry of /proc, or of a task or fd folder, whose name is a number; -1 at the end. */
int proc_next_number(DIR *dir);

/* The number in a file beneath /proc/sys, or -1 if it cannot be read. */
long proc_sysctl(const char *name);

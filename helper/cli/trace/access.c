/* From a traced system call to what it asked of the files or the network. */
#include <fcntl.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include "cli/trace/trace.h"
#include "lib/base/path.h"
#include "lib/base/proc.h"
#include "lib/spec/path.h"

#define DNS_PORT 53
#define DNS_HEADER_SIZE 12
#define NO (-1)

/* Which arguments are the folder and the path. With no path, the descriptor is the file. */
static const struct {
	const char *calls;
	enum access_kind kind;
	int folder, path;
} file_calls[] = {
	{ " open ", ACCESS_READ, NO, 0 },
	{ " openat openat2 ", ACCESS_READ, 0, 1 },
	{ " getdents getdents64 ", ACCESS_LIST, 0, NO },
	{ " stat lstat stat64 lstat64 chdir ", ACCESS_LOOK, NO, 0 },
	{ " newfstatat fstatat64 statx ", ACCESS_LOOK, 0, 1 },
	{ " execve ", ACCESS_RUN, NO, 0 },
	{ " execveat ", ACCESS_RUN, 0, 1 },
	{ " truncate truncate64 chmod chown lchown utime utimes setxattr lsetxattr removexattr "
	  "lremovexattr ",
	  ACCESS_WRITE, NO, 0 },
	{ " fchmodat fchmodat2 fchownat utimensat futimesat ", ACCESS_WRITE, 0, 1 },
	{ " fchmod fchown ", ACCESS_WRITE, 0, NO },
	{ " unlink rmdir rename link ", ACCESS_REMOVE, NO, 0 },
	{ " unlinkat renameat renameat2 linkat ", ACCESS_REMOVE, 0, 1 },
	{ " creat mkdir mknod ", ACCESS_MAKE, NO, 0 },
	{ " mkdirat mknodat ", ACCESS_MAKE, 0, 1 },
	{ " rename link symlink ", ACCESS_MAKE, NO, 1 },
	{ " symlinkat ", ACCESS_MAKE, 1, 2 },
	{ " renameat renameat2 linkat ", ACCESS_MAKE, 2, 3 },
};

bool access_locate(const struct traced_thread *thread, int folder, const char *name,
		   char out[PATH_MAX])
{
	char base[PATH_MAX] = "/";

	if (name[0] != '/' &&
	    path_read_link(AT_FDCWD, proc_fd_path(thread->tid, folder).text, base) < 0)
		return false;
	if (base[0] != '/' || !text_format(out, PATH_MAX, "%s/%s", base, name))
		return false;
	path_tidy(out);
	return true;
}

static enum access_kind kind_of_open(const struct traced_thread *thread, size_t at,
				     const char *path)
{
	uint64_t flags = thread->args[at];

	/* They come first in struct open_how. */
	if (trace_call_is(thread, " openat2 "))
		trace_read(thread, thread->args[at], &flags, sizeof(flags));
	if (flags & O_PATH)
		return ACCESS_LOOK;
	if (flags & O_CREAT && access(path, F_OK) < 0)
		return ACCESS_MAKE;
	return flags & (O_ACCMODE | O_TRUNC) ? ACCESS_WRITE : ACCESS_READ;
}

static void decode_files(const struct traced_thread *thread, struct access *next)
{
	for (size_t i = 0; i < ARRAY_SIZE(file_calls); i++) {
		int folder = file_calls[i].folder, at = file_calls[i].path;
		enum access_kind kind = file_calls[i].kind;
		char name[PATH_MAX];

		if (!trace_call_is(thread, file_calls[i].calls))
			continue;
		name[at == NO ? 0 : trace_read(thread, thread->args[at], name, sizeof(name) - 1)] =
			'\0';
		/* With no name, these are about a file that is open already. */
		if (!name[0] && at != NO && kind != ACCESS_RUN)
			continue;
		if (access_locate(thread, folder == NO ? AT_FDCWD : (int)thread->args[folder], name,
				  next->path)) {
			next->kind = kind == ACCESS_READ
					     ? kind_of_open(thread, (size_t)at + 1, next->path)
					     : kind;
			next++;
		}
	}
}

static int protocol_of(const struct traced_thread *thread)
{
	char name[32] = "";

	(void)getxattr(proc_fd_path(thread->tid, (int)thread->args[0]).text, "system.sockprotoname",
		       name, sizeof(name) - 1);
	return strncmp(name, "TCP", 3) == 0   ? IPPROTO_TCP
	       : strncmp(name, "UDP", 3) == 0 ? IPPROTO_UDP
					      : 0;
}

static void decode_address(const struct traced_thread *thread, uint64_t address, uint32_t size,
			   struct accesses *notes)
{
	struct access *access = notes->of;
	const struct sockaddr_un *local = (const void *)&access->address;
	bool binds = trace_call_is(thread, " bind ");

	memset(&access->address, 0, sizeof(access->address));
	trace_read(thread, address, &access->address, MIN(size, sizeof(*local)));
	if (local->sun_family == AF_UNIX && local->sun_path[0] &&
	    access_locate(thread, AT_FDCWD, local->sun_path, access->path))
		access->kind = binds ? ACCESS_MAKE : ACCESS_SOCKET;
	if (local->sun_family != AF_INET && local->sun_family != AF_INET6)
		return;
	access->protocol = protocol_of(thread);
	if (access->protocol == IPPROTO_UDP && trace_call_is(thread, " connect ")) {
		notes->udp_socket = (int)thread->args[0];
		notes->udp_peer = access->address;
		if (access_port(access) != DNS_PORT)
			return;
	}
	if (access->protocol)
		access->kind = binds ? ACCESS_BIND : ACCESS_CONNECT;
}

/* A question has its name after the header, as labels that each begin with their length. */
static void decode_question(const struct traced_thread *thread, const struct msghdr *header,
			    struct access *access)
{
	struct iovec first = { 0 };
	unsigned char labels[HOST_NAME_SIZE + 1] = "";

	trace_read(thread, (uintptr_t)header->msg_iov, &first, sizeof(first));
	trace_read(thread,
		   (header->msg_iov ? (uintptr_t)first.iov_base : thread->args[1]) +
			   DNS_HEADER_SIZE,
		   labels, HOST_NAME_SIZE);
	for (size_t at = 0; labels[at] && at + labels[at] < HOST_NAME_SIZE; at += labels[at] + 1U)
		text_append(access->path, sizeof(access->path), "%s%.*s", at ? "." : "", labels[at],
			    labels + at + 1);
}

void access_decode(struct traced_thread *thread)
{
	struct accesses *notes = &thread->notes;
	bool on_udp = notes->udp_peer.ss_family && (int)thread->args[0] == notes->udp_socket;
	struct msghdr header = { 0 };

	notes->of[0].kind = notes->of[1].kind = ACCESS_NONE;
	notes->of[0].path[0] = '\0';
	if (trace_call_is(thread, " connect bind ")) {
		decode_address(thread, thread->args[1], (uint32_t)thread->args[2], notes);
	} else if (trace_call_is(thread, " sendto ") && thread->args[4]) {
		decode_address(thread, thread->args[4], (uint32_t)thread->args[5], notes);
	} else if (trace_call_is(thread, " sendmsg sendmmsg ") &&
		   trace_read(thread, thread->args[1], &header, sizeof(header)) &&
		   header.msg_name) {
		decode_address(thread, (uintptr_t)header.msg_name, header.msg_namelen, notes);
	} else if (on_udp && trace_call_is(thread, " write send sendto sendmsg sendmmsg ")) {
		notes->of[0].kind = ACCESS_CONNECT;
		notes->of[0].protocol = IPPROTO_UDP;
		notes->of[0].address = notes->udp_peer;
	} else if (on_udp && trace_call_is(thread, " close ")) {
		notes->udp_peer.ss_family = AF_UNSPEC;
	} else {
		decode_files(thread, notes->of);
	}
	if (notes->of[0].kind == ACCESS_CONNECT && access_port(notes->of) == DNS_PORT &&
	    !trace_call_is(thread, " connect "))
		decode_question(thread, &header, notes->of);
}

uint64_t access_right(const struct access *access)
{
	struct stat status;

	switch (access->kind) {
	case ACCESS_WRITE:
	case ACCESS_MAKE:
	case ACCESS_REMOVE:
		return FS_WRITE_FILE;
	case ACCESS_RUN:
		return FS_EXECUTE;
	case ACCESS_SOCKET:
		return FS_RESOLVE_UNIX;
	default:
		return stat(access->path, &status) == 0 && S_ISDIR(status.st_mode) ? FS_READ_DIR
										   : FS_READ_FILE;
	}
}

enum allow_id access_allowed_by(const struct access *access)
{
	enum allow_id row = allow_find_path(access->path);
	bool changes = access_right(access) == FS_WRITE_FILE;

	if (row == ALLOW_COUNT || access->kind == ACCESS_LOOK || access->kind == ACCESS_SOCKET)
		return row;
	/* A server's folder is opened for its sockets alone. */
	FOR_EACH_ALLOWED_PATH(entry, row)
		if (path_within(access->path, entry->path) &&
		    (entry->use == ALLOW_AS_DEVICE || (entry->use == ALLOW_TO_READ && !changes)))
			return row;
	return ALLOW_COUNT;
}

uint16_t access_port(const struct access *access)
{
	/* Both families have it there. */
	return ntohs(((const struct sockaddr_in *)(const void *)&access->address)->sin_port);
}

bool access_is_probe(const struct access *access)
{
	static const char *const writes[] = {
		"*/__pycache__",
		"*/__pycache__/*",
		"/var/cache/fontconfig*",
		"/var/cache/man/*",
		"/proc/*/coredump_filter",
		"/proc/*/oom_score_adj",
		"/dev/tty",
		"*/run/utmp",
		"/var/log/wtmp",
	};
	static const char *const any[] = {
		"/tmp/hsperfdata_*", "/run/nscd/*",  "/var/run/nscd/*", "/var/lib/sss/*",
		"/run/systemd/*",    "/proc/[0-9]*", "/sys/fs/*",	"/run/mount/utab",
		"/run/udev/*",	     "*/utempter",   "*/ssh-agent",	"/var/lib/dbus/machine-id",
	};

	for (size_t i = 0; i < ARRAY_SIZE(any); i++)
		if (path_matches(any[i], access->path))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(writes); i++)
		if (path_matches(writes[i], access->path))
			return access_right(access) == FS_WRITE_FILE;
	return false;
}

/* Who refused a call. The answers about walls come from the code that builds them. */
#include <pwd.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>

#include "cli/common/cli.h"
#include "cli/trace/trace.h"
#include "launch/filter/filter.h"
#include "lib/base/path.h"
#include "lib/base/proc.h"
#include "lib/spec/allow.h"
#include "lib/spec/value.h"

#define FIRST_FREE_PORT 1024
#define ANYONE_READS (S_IRUSR | S_IRGRP | S_IROTH)
/* The kernel gives its first IPC namespace this inode. */
#define HOST_IPC_NAMESPACE 0xEFFFFFFFU

#define say(blame, ...) text_format((blame)->cause, sizeof((blame)->cause), __VA_ARGS__)
#define add(blame, ...) text_append((blame)->cause, sizeof((blame)->cause), __VA_ARGS__)

static const char *const verbs[] = {
	[ACCESS_LOOK] = "reach",
	[ACCESS_READ] = "read",
	[ACCESS_LIST] = "list",
	[ACCESS_WRITE] = "write",
	[ACCESS_MAKE] = "create",
	[ACCESS_REMOVE] = "remove",
	[ACCESS_RUN] = "run",
	[ACCESS_SOCKET] = "connect to",
	[ACCESS_CONNECT] = "connect to",
	[ACCESS_BIND] = "listen on",
};

struct place {
	char text[PATH_MAX];
};

static struct place in_brackets(const char *source)
{
	struct place out = { "" };

	if (source)
		text_format(out.text, sizeof(out.text), " (%s)", source);
	return out;
}

/* Finds the file, or the folder on the way, whose mode refuses. Landlock leaves access() alone. */
static bool mode_refuses(const char *path, int mode, char culprit[PATH_MAX], struct stat *status)
{
	if (access(path, mode) == 0 || errno != EACCES)
		return false;
	if (!realpath(path, culprit))
		text_format(culprit, PATH_MAX, "%s", path);
	while (stat(culprit, status) < 0) {
		if (!culprit[1])
			return false;
		path_cut_name(culprit);
	}
	return true;
}

static struct place describe_mode(const char *path, const struct stat *status)
{
	const struct passwd *owner = getpwuid(status->st_uid);
	struct place out;

	text_format(out.text, sizeof(out.text), "%s has mode %04o and belongs to %s", path,
		    status->st_mode & ALLPERMS, owner ? owner->pw_name : "another account");
	return out;
}

static int mode_needed(const struct access *access)
{
	uint64_t right = access_right(access);

	if (access->kind == ACCESS_LOOK)
		return right == FS_READ_DIR ? X_OK : F_OK;
	return right == FS_EXECUTE ? X_OK : right & (FS_WRITE_FILE | FS_RESOLVE_UNIX) ? W_OK : R_OK;
}

static void blame_wall(const struct decision *decision, const char *path, struct blame *blame)
{
	const char *name = setting_name(decision->setting);

	if (decision->setting == SET_FS_READABLE || decision->setting == SET_FS_WRITABLE)
		say(blame,
		    "the sandbox's allow-list lacks it; adding \"%s\" to %s%s would allow it", path,
		    name, in_brackets(decision->source).text);
	else if (decision->setting == SET_ALLOW)
		say(blame, "the mail server would run its commands outside the sandbox; adding "
			   "\"mail_forwarding\" to allow would allow it");
	else if (decision->entry)
		say(blame, "%s%s has \"%s\"; taking that out would allow it", name,
		    in_brackets(decision->source).text, decision->entry);
	else
		say(blame, "%s%s closes it", name, in_brackets(decision->source).text);
}

/* On such a mount access() refuses X_OK, whatever the file's mode. */
static bool is_program_on_noexec_mount(const char *path)
{
	struct statvfs mount;
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_mode & 0111 &&
	       statvfs(path, &mount) == 0 && mount.f_flag & ST_NOEXEC;
}

/* In an allow-list's tree, the closed entries are on the file system of /. */
static bool is_stand_in(const struct stat *status)
{
	struct stat root;

	return !(status->st_mode & ANYONE_READS) && stat("/", &root) == 0 &&
	       root.st_dev == status->st_dev;
}

/* A closed folder of the account's own shows as empty, so nobody inside knows what it holds. */
static bool blame_absent(const struct blamer *blamer, const struct access *access,
			 struct blame *blame)
{
	struct decision decision;

	if (!blamer->survey || !path_within(access->path, blamer->spec->account.home))
		return false;
	decision = survey_ask(blamer->survey, access->path, access_right(access));
	if (decision.allowed)
		return false;
	text_format(blame->what, sizeof(blame->what), "%s %s", verbs[access->kind], access->path);
	blame_wall(&decision, access->path, blame);
	add(blame, ", if it exists");
	/* Programs look for many files in a home that are not there. */
	blame->probe = access->kind == ACCESS_LOOK || strstr(access->path, "/.");
	blame->ours = true;
	return true;
}

static bool blame_file(const struct blamer *blamer, const struct access *access, int errnum,
		       struct blame *blame)
{
	uint64_t right = access_right(access);
	enum setting_id list =
		right & (FS_WRITE_FILE | FS_RESOLVE_UNIX) ? SET_FS_WRITABLE : SET_FS_READABLE;
	struct decision decision = { .allowed = true };
	char path[PATH_MAX], culprit[PATH_MAX];
	struct stat status;
	bool by_mode;

	if (errnum == ENOENT)
		return blame_absent(blamer, access, blame);
	if (errnum != EACCES && errnum != EROFS)
		return false;
	text_format(path, sizeof(path), "%s", access->path);
	if (access->kind == ACCESS_MAKE || access->kind == ACCESS_REMOVE)
		path_cut_name(path);
	if (realpath(path, culprit))
		memcpy(path, culprit, sizeof(path));
	if (blamer->survey)
		decision = survey_ask(blamer->survey, access->path, right);
	by_mode = decision.setting != SET_FS_NOEXEC &&
		  mode_refuses(path, mode_needed(access), culprit, &status) &&
		  (blamer->survey || !blamer->confined || !is_stand_in(&status));
	text_format(blame->what, sizeof(blame->what), "%s %s", verbs[access->kind], access->path);
	blame->probe = access_is_probe(access);
	blame->ours = true;
	/* What a wall covers, or leads through, is a stand-in that nobody may read. */
	if (!decision.allowed && (!by_mode || !(status.st_mode & ANYONE_READS))) {
		blame_wall(&decision, path, blame);
		if (by_mode)
			add(blame, ", if its own mode does");
		if (access->kind == ACCESS_LOOK && right == FS_READ_DIR &&
		    decision.setting == SET_FS_READABLE)
			add(blame, "; a path beneath it is enough to enter it");
	} else if (right == FS_EXECUTE && is_program_on_noexec_mount(path)) {
		say(blame, "it lies on a mount that is noexec");
	} else if (by_mode) {
		blame->ours = false;
		say(blame, "file permissions deny it: %s", describe_mode(culprit, &status).text);
		if (!decision.allowed)
			add(blame, "; the sandbox's %s would keep it closed too",
			    setting_name(decision.setting));
	} else if (!blamer->confined || (access->kind == ACCESS_RUN && stat(path, &status) == 0 &&
					 !S_ISREG(status.st_mode))) {
		blame->ours = false;
		say(blame, "%s", strerror(errnum));
	} else if (errnum == EROFS && blamer->survey) {
		say(blame, "it lies on a read-only mount, which no allow-list changes");
	} else {
		blame->guess = true;
		say(blame, "its mode allows it, so probably %s lacks \"%s\"%s", setting_name(list),
		    path,
		    blamer->survey ? "; the policy as it is now has it, so log in again" : "");
	}
	return true;
}

static bool blame_port(const struct blamer *blamer, const struct access *access, int errnum,
		       struct blame *blame)
{
	const struct sockaddr *address = (const void *)&access->address;
	enum setting_id ports = access->kind == ACCESS_BIND ? SET_TCP_BIND : SET_TCP_CONNECT;
	struct destination one = destination_from_socket(access->protocol, address);
	struct destination_text to = destination_text(&one);
	struct decision decision = { .allowed = true };
	const char *source = blamer->spec ? spec_value(blamer->spec, ports)->source : NULL;

	text_format(blame->what, sizeof(blame->what), "%s %s", verbs[access->kind], to.text);
	/* An address rule may refuse a connection only after the call has returned. */
	if (access->kind == ACCESS_CONNECT && errnum && blamer->net)
		decision = net_decide(blamer->net, &one);
	/* On its own loopback, a connection that is under way may well succeed. */
	if (decision.own && errnum != ECONNREFUSED)
		decision.allowed = true;
	blame->ours = true;
	if (!decision.allowed && decision.setting != SET_TCP_CONNECT) {
		const char *name = setting_name(decision.setting);
		struct place where =
			in_brackets(spec_value(blamer->spec, decision.setting)->source);

		if (decision.setting == SET_NET_ALLOW)
			say(blame, "adding \"%s\" to %s%s would allow it", to.text, name,
			    where.text);
		else if (decision.entry)
			say(blame, "%s%s has \"%s\"; taking that out would allow it", name,
			    where.text, decision.entry);
		else
			say(blame, "%s; %s = \"host\"%s would allow it", decision.why, name,
			    where.text);
		/* From inside, the firewall and what it lacks cannot be seen. */
		if (spec_best_effort(blamer->spec, decision.setting))
			add(blame, ", unless best_effort has dropped %s on this host", name);
	} else if (errnum != EACCES || access->protocol != IPPROTO_TCP) {
		return false;
	} else if (!blamer->confined || (ports == SET_TCP_BIND && access_port(access) > 0 &&
					 access_port(access) < FIRST_FREE_PORT)) {
		blame->ours = false;
		say(blame, "%s",
		    ports == SET_TCP_BIND ? "the host keeps low ports for root" : strerror(errnum));
	} else {
		say(blame, "adding %u to %s%s would allow it", access_port(access),
		    setting_name(ports), in_brackets(source).text);
	}
	return true;
}

static bool blame_setuid(const struct blamer *blamer, const struct access *access,
			 struct blame *blame)
{
	struct stat status;

	if (!blamer->confined || stat(access->path, &status) < 0 ||
	    !(status.st_mode & (S_ISUID | S_ISGID)) ||
	    prctl(PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L) != 1)
		return false;
	text_format(blame->what, sizeof(blame->what), "gain the privileges of %s", access->path);
	say(blame, "no_new_privs keeps setuid and setgid programs from that");
	blame->probe = access_is_probe(access);
	blame->ours = true;
	return true;
}

bool blame_access(const struct blamer *blamer, const struct access *access, int errnum,
		  struct blame *blame)
{
	blame->probe = blame->guess = false;
	if (access->kind == ACCESS_CONNECT || access->kind == ACCESS_BIND)
		return blame_port(blamer, access, errnum, blame);
	if (access->kind == ACCESS_RUN && errnum == 0)
		return blame_setuid(blamer, access, blame);
	return access->kind != ACCESS_NONE && blame_file(blamer, access, errnum, blame);
}

static bool is_listed(const struct blamer *blamer, enum setting_id id, const char *call)
{
	return blamer->spec && spec_lists(blamer->spec, id, call);
}

static bool blame_filter(const struct blamer *blamer, const struct traced_thread *thread,
			 struct blame *blame)
{
	/* That one entry stands for both ways to a user namespace. */
	const char *entry = trace_call_is(thread, " clone ") ? "unshare" : thread->call;

	text_format(blame->what, sizeof(blame->what), "call %s()", thread->call);
	/* ENOSYS is for the calls that libraries try first, and then do without. Some need AIO. */
	blame->probe = (thread->result == -ENOSYS && !trace_call_is(thread, " io_setup ")) ||
		       trace_call_is(thread, " keyctl ");
	if (is_listed(blamer, SET_DENY_SYSCALLS, thread->call))
		say(blame, "deny_syscalls%s has it; taking it out would allow it",
		    in_brackets(spec_value(blamer->spec, SET_DENY_SYSCALLS)->source).text);
	else if (filter_denies_by_default(thread->call, thread->args) &&
		 !is_listed(blamer, SET_ALLOW_SYSCALLS, entry))
		say(blame,
		    "the sandbox refuses it; adding \"%s\" to allow_syscalls would lift that",
		    entry);
	else
		return false;
	return true;
}

static void say_limit(const struct blamer *blamer, enum setting_id id, struct blame *blame)
{
	const struct setting_value *value = spec_value(blamer->spec, id);

	say(blame, "%s%s is %s", setting_name(id), in_brackets(value->source).text,
	    value_number_text(id, value->number).text);
}

static bool blame_limit(const struct blamer *blamer, const struct traced_thread *thread,
			struct blame *blame)
{
	static const struct {
		int errnum;
		enum setting_id setting;
		const char *calls; /* NULL for any */
		const char *what;
	} limits[] = {
		{ EAGAIN, SET_MAX_PROCESSES, " fork vfork clone ", "start another process" },
		{ EAGAIN, SET_MAX_TASKS, " clone ", "start another thread" },
		{ ENOMEM, SET_MAX_MEMORY, " mmap mmap2 shmget ", "take more memory" },
		{ ENOMEM, SET_MAX_ADDRESS_SPACE, " mmap mmap2 ", "take more memory" },
		{ EMFILE, SET_MAX_OPEN_FILES, NULL, "open another file" },
		{ EFBIG, SET_MAX_FILE_SIZE, NULL, "make a file larger" },
	};
	bool threads = trace_call_is(thread, " clone ") && thread->args[0] & CLONE_THREAD;

	for (size_t i = 0; blamer->spec && i < ARRAY_SIZE(limits); i++) {
		enum setting_id id = limits[i].setting;
		const struct setting_value *value = spec_value(blamer->spec, id);

		if (thread->result != -limits[i].errnum || value->number == SETTING_OFF ||
		    (threads && id == SET_MAX_PROCESSES) ||
		    (limits[i].calls && !trace_call_is(thread, limits[i].calls)))
			continue;
		text_format(blame->what, sizeof(blame->what), "%s", limits[i].what);
		say_limit(blamer, id, blame);
		return true;
	}
	return false;
}

static bool is_in_dev_shm(const struct traced_thread *thread, uint64_t fd)
{
	struct stat file, folder;
	char name[32];

	text_format(name, sizeof(name), "fd/%d", (int)fd);
	return stat(proc_path(thread->tid, name).text, &file) == 0 &&
	       stat("/dev/shm", &folder) == 0 && file.st_dev == folder.st_dev;
}

static bool blame_ipc(const struct blamer *blamer, const struct traced_thread *thread,
		      struct blame *blame)
{
	const struct spec *spec = blamer->spec;
	bool gets = trace_call_is(thread, " shmget semget msgget mq_open ");
	struct stat namespace;

	if (!spec || spec_allows(spec, ALLOW_HOST_IPC) || !spec_number(spec, SET_ENFORCE) ||
	    !(gets || thread->result == -ENOSPC) || stat("/proc/self/ns/ipc", &namespace) < 0 ||
	    namespace.st_ino == HOST_IPC_NAMESPACE)
		return false;
	if (thread->result == -ENOENT) {
		text_format(blame->what, sizeof(blame->what), "find what it asked %s() for",
			    thread->call);
		say(blame,
		    "the sandbox has IPC objects of its own; if this one is the host's, adding "
		    "\"host_ipc\" to allow would show it");
		/* Many programs look for an object before they make it. */
		blame->probe = true;
		return true;
	}
	if (thread->result != -ENOSPC || !spec_limited(spec, SET_MAX_MEMORY))
		return false;
	if (gets)
		text_format(blame->what, sizeof(blame->what), "make another object with %s()",
			    thread->call);
	else if (!spec_limited(spec, SET_PRIVATE_TMP) &&
		 trace_call_is(thread, " write writev pwrite64 pwritev fallocate ") &&
		 is_in_dev_shm(thread, thread->args[0]))
		text_format(blame->what, sizeof(blame->what), "put more in /dev/shm");
	else
		return false;
	say_limit(blamer, SET_MAX_MEMORY, blame);
	return true;
}

/* The kernel gives the same error for its quota of keys. */
static bool blame_quota(const struct traced_thread *thread, struct blame *blame)
{
	if (thread->result != -EDQUOT || trace_call_is(thread, " add_key request_key keyctl "))
		return false;
	text_format(blame->what, sizeof(blame->what), "store more");
	say(blame, "the account's disk quota is used up, in space or in the number of files; "
		   "`sandlock status` shows those of local disks, and deleting files makes room");
	blame->ours = blame->probe = blame->guess = false;
	return true;
}

bool blame_call(const struct blamer *blamer, const struct traced_thread *thread,
		struct blame *blame)
{
	if (blame_quota(thread, blame))
		return true;
	if (!blamer->confined || thread->result >= 0)
		return false;
	blame->ours = true;
	blame->probe = blame->guess = false;
	if (thread->result == -EPERM || thread->result == -ENOSYS)
		return blame_filter(blamer, thread, blame);
	return blame_ipc(blamer, thread, blame) || blame_limit(blamer, thread, blame);
}

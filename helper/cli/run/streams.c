/*
 * The descriptors that the command inherits. It gets the caller's own, with nothing in between, so
 * what is left to do is to let it open them again by name, and to keep no copy.
 */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/statfs.h>

#include "cli/run/run.h"
#include "launch/builder/containers.h"
#include "lib/base/clock.h"
#include "lib/base/landlock.h"
#include "lib/base/path.h"
#include "lib/base/proc.h"
#include "lib/spec/path.h"

#define WATCH_GAP (10 * MSEC)

/* R_OK and W_OK, as the descriptor gives them. 0 for one that the command will not inherit. */
static int access_of(int fd)
{
	int flags = fcntl(fd, F_GETFL);

	return flags < 0 || flags & O_PATH || fcntl(fd, F_GETFD) != 0 ? 0 : stream_access(flags);
}

static bool mode_allows(const struct statx *file, uid_t uid, int access)
{
	int mode = file->stx_mode;

	return ((file->stx_uid == uid ? mode >> 6 : mode & mode >> 3) & access) == access;
}

/*
 * A pipe has no name, so its group matters only to those who hold an end of it. The first run to
 * come takes that, and gives another account's run at the other end nothing.
 */
static bool share_pipe(int fd, gid_t gid, int access)
{
	AUTO_CLOSE int own = -1;
	struct statfs system;
	struct stat status;

	if (fstatfs(fd, &system) < 0 || system.f_type != PIPEFS_MAGIC)
		return false;
	/* Runs that share a descriptor would share its lock. */
	own = open(path_of_fd(fd).text, (access & W_OK ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
	if (own < 0 || flock(own, LOCK_EX | LOCK_NB) < 0 || fstat(own, &status) < 0)
		return false;
	if (status.st_gid != gid && (status.st_mode & S_IRWXG || fchown(own, (uid_t)-1, gid) < 0))
		return false;
	return fchmod(own, status.st_mode | (mode_t)access << 3) == 0;
}

/* Whether /proc/self/fd would give more of it than the descriptor and the allow-list do. */
static bool leads_outside(const struct spec *spec, int fd)
{
	char path[PATH_MAX];
	struct statx file;

	if (fcntl(fd, F_GETFD) != 0 || statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &file) < 0)
		return false;
	if (!S_ISREG(file.stx_mode) || file.stx_nlink == 0 || access_of(fd) & W_OK ||
	    !mode_allows(&file, spec->account.uid, W_OK))
		return S_ISDIR(file.stx_mode);
	return path_canonical(fd, path) < 0 ||
	       !paths_find_real_holder(spec_value(spec, SET_FS_WRITABLE), path);
}

/* A descriptor keeps the host's mount, and under containers no Landlock rule stands behind that. */
static int check_for_containers(const struct spec *spec, struct error *err)
{
	bool applies = spec_number(spec, SET_ENFORCE) && containers_are_open(spec) &&
		       spec_has_allow_list(spec);
	AUTO_CLOSEDIR DIR *list = applies ? opendir("/proc/self/fd") : NULL;

	if (applies && !list)
		return fail_errno(err, "cannot list the descriptors");
	for (int fd; (fd = proc_next_number(list)) >= 0;)
		if (leads_outside(spec, fd))
			return fail(
				err,
				"with containers allowed, the command could write through "
				"descriptor %d, outside the allow-list; close it, or use a pipe",
				fd);
	return 0;
}

int streams_plan(const struct run *run, struct view_plan *plan, struct error *err)
{
	if (check_for_containers(run->spec, err) < 0)
		return -1;
	for (int number = STDIN_FILENO; run->other_user && number <= STDERR_FILENO; number++) {
		bool relayed = run->terminal.replaces[number];
		int fd = relayed ? run->terminal.slave : number;
		int access = relayed ? R_OK | W_OK : access_of(fd);
		struct given_stream *stream = &plan->streams[number];
		struct statx file;

		if (statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &file) < 0)
			return fail_errno(err, "cannot examine descriptor %d", number);
		if (S_ISDIR(file.stx_mode) || S_ISSOCK(file.stx_mode) ||
		    mode_allows(&file, run->spec->account.uid, access) ||
		    share_pipe(fd, run->spec->account.gid, access))
			continue;
		*stream = (struct given_stream){ stream_file(&file), (uint64_t)access };
		plan->traps |= (access & R_OK ? VIEW_TRAP_READING : 0) |
			       (access & W_OK ? VIEW_TRAP_WRITING : 0);
	}
	return 0;
}

static int allow_stream(int ruleset, int fd, uint64_t known)
{
	int access = access_of(fd);
	uint64_t rights = (access & R_OK ? FS_READ_FILE : 0) | (access & W_OK ? FS_WRITE : 0);
	struct stat status;

	if (!access || fstat(fd, &status) < 0 || S_ISDIR(status.st_mode))
		return 0;
	if (S_ISCHR(status.st_mode) && isatty(fd))
		rights |= FS_IOCTL_DEV;
	/* EBADFD: Landlock does not govern a pipe. EINVAL: this ruleset governs no files. */
	if (landlock_allow_file(ruleset, fd, false, rights & known) < 0 && errno != EBADFD &&
	    errno != EINVAL)
		return -1;
	return 0;
}

int streams_allow(int ruleset, struct error *err)
{
	AUTO_CLOSEDIR DIR *list = ruleset < 0 ? NULL : opendir("/proc/self/fd");
	uint64_t known = landlock_offered().files;

	for (int fd; (fd = proc_next_number(list)) >= 0;)
		if (allow_stream(ruleset, fd, known) < 0)
			return fail_errno(err, "cannot add a Landlock rule for descriptor %d", fd);
	return 0;
}

/* A standard stream's number stays taken, by something that can be neither read nor written. */
static void let_go(int fd)
{
	AUTO_CLOSE int nothing = fd > STDERR_FILENO ? -1 : open("/", O_PATH | O_CLOEXEC);

	if (nothing < 0 || dup3(nothing, fd, O_CLOEXEC) < 0)
		close(fd);
}

bool streams_are_merged(void)
{
	struct stat out, error;

	return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0 &&
	       path_same_file(&out, &error) && !isatty(STDERR_FILENO);
}

void streams_let_go(struct run *run)
{
	AUTO_CLOSEDIR DIR *list = opendir("/proc/self/fd");
	struct stat error;

	run->yields_stderr = run->reports || streams_are_merged();
	run->watch_due = clock_now() + WATCH_GAP;
	run->watches_stderr = fstat(STDERR_FILENO, &error) == 0 &&
			      (S_ISFIFO(error.st_mode) || S_ISSOCK(error.st_mode));
	/* All of our own close on exec. */
	for (int fd; (fd = proc_next_number(list)) >= 0;)
		if (fd != STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
			let_go(fd);
}

static bool has_closed_stderr(pid_t pid, bool or_redirected)
{
	AUTO_CLOSEDIR DIR *list = opendir(proc_path(pid, "fd").text);
	struct statx ours, theirs;
	struct dirent *entry;
	char byte;

	if (!list || statx(STDERR_FILENO, "", AT_EMPTY_PATH, STATX_INO, &ours) < 0)
		return false;
	/* A descriptor that has gone meanwhile may have moved to another number. */
	while ((entry = path_next(list)))
		if (statx(dirfd(list), entry->d_name, AT_STATX_DONT_SYNC, STATX_INO, &theirs) < 0 ||
		    stream_same_file(stream_file(&ours), stream_file(&theirs)) ||
		    (!or_redirected && strcmp(entry->d_name, "2") == 0))
			return false;
	/* A process that is ending loses this link before its descriptors. */
	return readlink(proc_path(pid, "exe").text, &byte, 1) == 1;
}

/* Many programs close their streams just before they exit, and then we may yet have to speak. */
static bool goes_on(struct run *run)
{
	struct proc_stat stat;
	clockid_t clock;

	if (!proc_stat(run->pid, &stat) || clock_getcpuclockid(run->pid, &clock) != 0)
		return false;
	if (run->cpu_at_close <= 0)
		run->cpu_at_close = clock_read(clock);
	return stat.state == 'S' || clock_read(clock) - run->cpu_at_close > WATCH_GAP;
}

int64_t streams_watch(struct run *run)
{
	int64_t now = clock_now();

	if (run->watches_stderr && now >= run->watch_due) {
		run->watch_due = now + MIN(WATCH_GAP + (now - run->began) / 256, SECOND);
		run->watches_stderr =
			!has_closed_stderr(run->pid, run->yields_stderr) || !goes_on(run);
		if (!run->watches_stderr)
			let_go(STDERR_FILENO);
	}
	return run->watches_stderr ? run->watch_due : NEVER;
}

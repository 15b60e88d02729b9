/*
 * The supervisor's part in showing a smaller machine. None of this is a boundary: a call that
 * cannot be understood goes on to the kernel, and sees the real machine.
 */
#include "supervisor/inputs/inputs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "lib/base/path.h"
#include "lib/base/proc.h"
#include "lib/spec/path.h"
#include "supervisor/budget/memory.h"
#include "supervisor/output/view_files.h"

#define COMPAT_MEMORY_UNIT 4096
#define PATH_SIZE 256
#define MOUNTS "/proc/self/mountinfo"
#define CGROUP_MOUNT "0 0 0:0 / " VIEW_CGROUP_DIR " ro - cgroup2 cgroup2 ro\n"

static void answer_with(const struct call *call, uint64_t address, const void *data, size_t size,
			int64_t result)
{
	/* For a bad address the kernel has the right error. */
	if (call_write(call, address, data, size) == (ssize_t)size)
		call_return(call, result);
	else
		call_continue(call);
}

static void answer_compat_sysinfo(const struct call *call, const struct sysinfo *info)
{
	struct {
		uint32_t uptime, loads[3], total, free, shared_buffers_swap[4];
		uint16_t procs, pad;
		uint32_t high[2], unit, reserved[2];
	} small = { .uptime = info->uptime,
		    .loads = { info->loads[0], info->loads[1], info->loads[2] },
		    .total = info->totalram / COMPAT_MEMORY_UNIT,
		    .free = info->freeram / COMPAT_MEMORY_UNIT,
		    .procs = info->procs,
		    .unit = COMPAT_MEMORY_UNIT };

	answer_with(call, call->args[0], &small, sizeof(small), 0);
}

void view_sysinfo(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	struct view_figures figures = memory_figures(sandbox);
	struct sysinfo info;
	int64_t host_total;

	(void)login;
	if (figures.max_memory == SETTING_OFF || sysinfo(&info) < 0) {
		call_continue(call);
		return;
	}
	host_total = (int64_t)info.totalram * info.mem_unit;
	info.totalram = view_memory_total(&figures, host_total) / info.mem_unit;
	info.freeram = view_memory_free(&figures, host_total) / info.mem_unit;
	info.sharedram = info.bufferram = info.totalswap = info.freeswap = 0;
	info.totalhigh = info.freehigh = 0;
	if (call->compat)
		answer_compat_sysinfo(call, &info);
	else
		answer_with(call, call->args[0], &info, sizeof(info), 0);
}

void view_getaffinity(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	uint32_t count = MIN(login->view.num_cpus, CPU_SETSIZE);
	size_t word = call->compat ? sizeof(uint32_t) : sizeof(long);
	size_t room = (uint32_t)call->args[1], size = roundup(count, 8 * word) / 8;
	pid_t pid = (pid_t)call->args[0];
	cpu_set_t set;

	(void)sandbox;
	if (room < size || room % word) {
		call_fail(call, EINVAL);
	} else if (pid && sched_getaffinity(pid, sizeof(set), &set) < 0 && errno == ESRCH &&
		   !proc_has_own(call->tid, "ns/pid")) {
		call_fail(call, ESRCH);
	} else {
		CPU_ZERO(&set);
		for (uint32_t cpu = 0; cpu < count; cpu++)
			CPU_SET(cpu, &set);
		answer_with(call, call->args[2], &set, size, (int64_t)size);
	}
}

static bool matches(const char *path, const char *known, bool whole)
{
	return whole ? strcmp(path, known) == 0 : strcmp(basename(path), basename(known)) == 0;
}

/* The virtual file at a path. With whole false, only the last name counts. */
static enum view_file find_file(const char *path, bool whole)
{
	enum view_file file = 0;

	if (matches(path, VIEW_CPU_DIR "/present", whole))
		return VIEW_ONLINE;
	if ((!whole || path_within(path, VIEW_CGROUP_DIR)) &&
	    (matches(path, view_path(VIEW_LIMIT), false) || matches(path, VIEW_OLD_LIMIT, false)))
		return VIEW_LIMIT;
	while (file < VIEW_NONE && !matches(path, view_path(file), whole))
		file++;
	/* The host's blocks would be counted with this size. */
	return file == VIEW_BLOCK_SIZE ? VIEW_NONE : file;
}

static enum view_file file_wanted(const struct call *call, int dir, const char *path)
{
	char folder[PATH_SIZE] = "", joined[2 * PATH_SIZE];

	if (find_file(path, false) == VIEW_NONE)
		return VIEW_NONE;
	if (path[0] != '/' &&
	    readlinkat(AT_FDCWD, proc_fd_path(call->tid, dir).text, folder, sizeof(folder) - 1) < 0)
		return VIEW_NONE;
	text_format(joined, sizeof(joined), "%s/%s", folder, path);
	path_tidy(joined);
	return find_file(joined, true);
}

/* Whether the caller is to find its limit in a cgroup of version 2. */
static bool shows_cgroup(const struct call *call)
{
	AUTO_FREE char *own = view_read(proc_path(call->tid, "cgroup").text);

	return own && strstr(own, "0::/") && stat(VIEW_OLD_CGROUP_DIR, &(struct stat){ 0 }) < 0;
}

/* Java reads its limit only from a file system that is listed here. */
static int list_mounts(const struct call *call)
{
	AUTO_FREE char *real = view_read(proc_path(call->tid, "mountinfo").text);
	AUTO_CLOSE int fd = -1;

	if (!real || strstr(real, " - cgroup2 ") || !shows_cgroup(call))
		return -1;
	fd = memfd_create("mountinfo", MFD_CLOEXEC);
	return fd < 0 || dprintf(fd, "%s" CGROUP_MOUNT, real) < 0 ? -1 : take_fd(&fd);
}

/* -1 if the real file is to be opened. */
static int make_file(const struct sandbox *sandbox, const struct call *call, enum view_file file)
{
	struct view_figures figures = memory_figures(sandbox);
	const struct shared *shared = &sandbox->shared;
	AUTO_CLOSE int fd = -1;

	/* top keeps these open, and sees each refresh. */
	if (file == VIEW_MEMINFO || file == VIEW_STAT)
		view_refresh_file(shared, file, &figures);
	if (file < VIEW_ONLINE)
		return fcntl(shared->fds[SHARED_VIEW + file], F_DUPFD_CLOEXEC, 0);
	if (file == VIEW_NONE)
		return list_mounts(call);
	if (file == VIEW_CGROUPS && !shows_cgroup(call))
		return -1;
	fd = memfd_create(basename(view_path(file)), MFD_CLOEXEC);
	return fd < 0 || view_write(fd, file, &shared->state.cpus, &figures) < 0 ? -1
										 : take_fd(&fd);
}

void view_open(struct sandbox *sandbox, struct login *login, const struct call *call)
{
	const uint64_t *args = call->args + (call->kind != CALL_OPEN);
	int dir = call->kind == CALL_OPEN ? AT_FDCWD : (int)call->args[0];
	AUTO_CLOSE int made = -1, fd = -1;
	char path[PATH_SIZE] = "";
	uint64_t flags = args[1];
	enum view_file file;
	bool shown;

	file = call_read(call, args[0], path, sizeof(path) - 1) > 0 ? file_wanted(call, dir, path)
								    : VIEW_NONE;
	if (file >= VIEW_STAT && file <= VIEW_ONLINE)
		shown = login->view.num_cpus;
	else
		shown = login->view.traps & VIEW_TRAP_SYSINFO &&
			(file != VIEW_NONE || strcmp(path, MOUNTS) == 0);
	/* struct open_how starts with the flags. */
	if (shown && call->kind == CALL_OPENAT2)
		shown = call_read(call, args[1], &flags, sizeof(flags)) == sizeof(flags);
	if (shown && !(flags & VIEW_UNTRAPPED_FLAGS))
		made = make_file(sandbox, call, file);
	/* Opened anew, for an offset of its own. */
	if (made >= 0)
		fd = open(path_of_fd(made).text, O_RDONLY | O_CLOEXEC);
	if (fd >= 0)
		call_return_fd(call, fd, flags & O_CLOEXEC);
	else
		call_continue(call);
}

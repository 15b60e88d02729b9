/* Who is in the sandbox, and each member's figures. */
#include "supervisor/budget/meter.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "lib/base/log.h"
#include "supervisor/budget/backend.h"
#include "supervisor/budget/disk_io.h"
#include "supervisor/budget/memory.h"
#include "supervisor/budget/nested.h"
#include "supervisor/budget/room.h"
#include "supervisor/output/notice.h"

void sample_member(struct sandbox *sandbox, struct member *member, int64_t now)
{
	bool blocks = sandbox->backend->would_block(sandbox, member, FILES_STAT);
	int64_t faults = member->stat.faults;

	if (!(blocks ? proc_stat_nowait : proc_stat)(member->pid, &member->stat))
		return;
	member->sampled = now;
	member->has_parent = member_find(sandbox, member->stat.parent) != NULL;
	memory_sample(sandbox, member, member->stat.faults - faults);
}

void sample_io(struct sandbox *sandbox, struct member *member)
{
	if (!sandbox->backend->would_block(sandbox, member, FILES_STAT))
		(void)proc_io(member->pid, IO_OF_PROCESS, &member->bytes_read,
			      &member->bytes_written);
}

static void sample_arrival(struct sandbox *sandbox, struct member *member)
{
	if (clock_getcpuclockid(member->pid, &member->clock) != 0)
		member->clock = 0;
	member->arrived = clock_now();
	member->stat.before_exec = true;
	sample_member(sandbox, member, member->arrived);
	nested_arrive(sandbox, member);
	member->busy = true;
	member->login->orphans += member->login->ending && !member->has_parent;
	cpu_sample(sandbox, member);
	disk_io_arrive(sandbox, member);
	cpu_time_watch(member);
	sandbox->meter.members_changed = true;
	sandbox->meter.busy_threads++;
	pacing_wake(sandbox);
	due_by(&sandbox->meter.due, clock_now() + pacing_gap(sandbox, sandbox->meter.busy_threads));
}

static void drop(struct sandbox *sandbox, struct member *member)
{
	struct login *login = member->login;

	cpu_time_part(sandbox, member);
	sandbox->backend->departed(sandbox, member);
	cpu_part(sandbox, member);
	memory_part(sandbox, member);
	nested_part(sandbox, member);
	if (member->has_doorbell)
		(void)timer_delete(member->doorbell);
	sandbox->meter.members_changed = true;
	pacing_wake(sandbox);

	(void)epoll_ctl(sandbox->members.deaths.fd, EPOLL_CTL_DEL, member->pidfd, NULL);
	fd_close(&member->pidfd);
	LIST_REMOVE(member, link);
	LIST_REMOVE(member, bucket);
	free(member);
	sandbox->members.count--;
	if (--login->members == 0 && login->ending)
		sandbox->ending.due = 0;
}

void members_collect_dead(struct sandbox *sandbox)
{
	struct epoll_event events[64];
	int count;

	do {
		count = epoll_wait(sandbox->members.deaths.fd, events, ARRAY_SIZE(events), 0);
		for (int i = 0; i < count; i++)
			drop(sandbox, events[i].data.ptr);
	} while (count == ARRAY_SIZE(events));
}

void members_drop_login(struct sandbox *sandbox, const struct login *login)
{
	struct member *member;

	LIST_FOREACH_SAFE(member, &sandbox->members.all, link)
		if (member->login == login)
			drop(sandbox, member);
}

/* What cannot be watched must not run. */
static void kill_unwatched(struct sandbox *sandbox, pid_t pid)
{
	const char *cause =
		errno != EMFILE
			? strerror(errno)
			: "the supervisor inherited too low a limit on open files; use "
			  "max_open_files in place of `ulimit -n` or limits.conf's `nofile`";

	log_system(LOG_ERR, "cannot watch process %d, so it is killed: %s", pid, cause);
	if (!sandbox->members.warned_of_unwatched)
		notice_users(sandbox, NULL, "cannot watch process %d, so it is killed: %s", pid,
			     cause);
	sandbox->members.warned_of_unwatched = true;
	(void)kill(pid, SIGKILL);
}

static struct member *add(struct sandbox *sandbox, struct login *login, pid_t pid, int *pidfd)
{
	struct members *members = &sandbox->members;
	struct member *member;

	/* Checked after the tag was read: if it is still alive, the tag was this process's. */
	if (pidfd_has_exited(*pidfd) || login_is_carrier(login, pid))
		return NULL;
	member = calloc(1, sizeof(*member));
	if (!member || !events_can_keep(sandbox, *pidfd) ||
	    epoll_ctl(members->deaths.fd, EPOLL_CTL_ADD, *pidfd,
		      &(struct epoll_event){ EPOLLIN, { .ptr = member } }) < 0) {
		kill_unwatched(sandbox, pid);
		free(member);
		return NULL;
	}
	member->login = login;
	member->pid = member->living_tid = pid;
	member->pidfd = take_fd(pidfd);
	LIST_INSERT_HEAD(&members->all, member, link);
	LIST_INSERT_HEAD(&members->buckets[(size_t)pid % MEMBER_BUCKETS], member, bucket);
	members->count++;
	login->members++;
	sample_arrival(sandbox, member);
	member->leader = login->carrier && member->stat.parent == login->carrier;
	return member;
}

static bool out_of_resources(void)
{
	return errno == EMFILE || errno == ENFILE || errno == ENOMEM;
}

struct member *member_adopt(struct sandbox *sandbox, struct login *login, pid_t pid)
{
	struct member *member = member_find(sandbox, pid);
	AUTO_CLOSE int pidfd = -1;

	if (member && !pidfd_has_exited(member->pidfd))
		return member;
	if (member)
		drop(sandbox, member);
	pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (pidfd < 0 && out_of_resources())
		kill_unwatched(sandbox, pid);
	return pidfd < 0 ? NULL : add(sandbox, login, pid, &pidfd);
}

struct member *member_of_thread(struct sandbox *sandbox, struct login *login, pid_t tid)
{
	struct proc_status status;

	if (member_find(sandbox, tid))
		return member_adopt(sandbox, login, tid);
	return proc_status(tid, &status) ? member_adopt(sandbox, login, status.process) : NULL;
}

pid_t member_named_thread(struct sandbox *sandbox, pid_t caller, pid_t tid)
{
	ino_t pids = proc_namespace(caller, "ns/pid");
	const struct member *member;

	if (sandbox->shared.fds[SHARED_INIT] < 0 && !proc_has_own(caller, "ns/pid"))
		return tid;
	if (proc_inner_pid(caller) == tid)
		return caller;
	members_sweep(sandbox);
	LIST_FOREACH(member, &sandbox->members.all, link) {
		AUTO_CLOSEDIR DIR *threads = opendir(proc_path(member->pid, "task").text);

		if (proc_namespace(member->living_tid, "ns/pid") != pids)
			continue;
		for (pid_t ours; (ours = proc_next_number(threads)) >= 0;)
			if (proc_inner_pid(ours) == tid)
				return ours;
	}
	return -1;
}

/* Under hidepid, the files of other accounts' processes are closed for good. */
static bool is_closed_to_us(const struct sandbox *sandbox, pid_t pid)
{
	struct stat folder;

	return (errno == EPERM || errno == EACCES) && stat(proc_path(pid, "").text, &folder) == 0 &&
	       folder.st_uid != sandbox->address.uid;
}

bool members_consider(struct sandbox *sandbox, pid_t pid, member_test *is_genuine)
{
	AUTO_CLOSE int pidfd = -1;
	enum tag_reading reading;
	struct login *login;
	struct tag tag;

	if (member_find(sandbox, pid))
		return true;
	/* This fails for the pids that are free, and for threads. */
	pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (pidfd < 0 && !out_of_resources())
		return proc_is_gone(errno) || errno == EINVAL;
	reading = tag_read(pid, &tag);
	if (reading != TAG_PRESENT)
		return reading == TAG_ABSENT || proc_is_gone(errno) ||
		       is_closed_to_us(sandbox, pid);
	login = tag.sandbox == sandbox->id ? login_find(sandbox, tag.login) : NULL;
	if (!login || (is_genuine && !is_genuine(sandbox, login, pid)))
		return true;
	if (pidfd >= 0)
		add(sandbox, login, pid, &pidfd);
	else
		member_adopt(sandbox, login, pid);
	return true;
}

static void deaths_ready(struct sandbox *sandbox, struct source *source, uint32_t events)
{
	(void)source;
	(void)events;
	/* The sandbox may end with this process. */
	room_look(sandbox);
	members_collect_dead(sandbox);
}

int members_setup(struct sandbox *sandbox)
{
	sandbox->members.deaths = (struct source){ epoll_create1(EPOLL_CLOEXEC), deaths_ready };
	return cpu_time_setup(sandbox) < 0 ? -1 : events_add(sandbox, &sandbox->members.deaths);
}

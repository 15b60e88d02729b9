/* Starting a watcher, and its loop. */
#include "launch/watch/watcher.h"

#include <poll.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "launch/network/privileges.h"
#include "lib/base/child.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"
#include "lib/base/rate.h"
#include "lib/spec/allow.h"

/* The account can cause events, and a pass is not paid from its budget. */
#define PASS_RATE ((struct rate_limit){ 200, 500 * MSEC })
/* It can also make each pass long, by filling its /tmp. So we work one part in this many. */
#define CPU_SHARE 20
#define CPU_CREDIT (5 * SECOND)

int watcher_add(const struct watcher *watcher, int fd, uint32_t events)
{
	return watcher->events < 0
		       ? 0
		       : inotify_add_watch(watcher->events, path_of_fd(fd).text, events);
}

/* The real and saved uids are nobody's, as for the broker. */
static int take_rights(const struct spec *spec, uint64_t capabilities)
{
	const struct rights user = account_rights(&spec->account);

	if (geteuid() == 0 &&
	    (prctl(PR_SET_KEEPCAPS, 1L) < 0 || identity_become_guarded(&user, UNUSED_ID) < 0))
		return -1;
	return process_drop_privileges(NULL, capabilities);
}

/* The lock's descriptor stays open until the process ends. */
static int set_up(const struct watcher_job *job, struct watcher *watcher, const int *shared)
{
	AUTO_CLOSE int own = -1;
	int lock;

	if (prctl(PR_SET_NAME, job->name) < 0 ||
	    (shared[SHARED_USER_NS] >= 0 && setns(shared[SHARED_USER_NS], CLONE_NEWUSER) < 0) ||
	    mount_unshare() < 0 || (own = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) < 0 ||
	    setns(shared[SHARED_FOLDER_NS], CLONE_NEWNS) < 0 ||
	    (lock = open(job->name, O_RDONLY | O_CREAT | O_CLOEXEC, 0600)) < 0 ||
	    job->collect(watcher) < 0 || setns(own, CLONE_NEWNS) < 0 ||
	    take_rights(watcher->spec, job->capabilities) < 0)
		return -1;
	if (flock(lock, LOCK_EX | LOCK_NB) < 0)
		return errno == EWOULDBLOCK ? 0 : -1;
	return watcher->events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

static bool read_events(const struct watcher_job *job, int events)
{
	static _Alignas(struct inotify_event) char buffer[16 * KIB];
	ssize_t size = read(events, buffer, sizeof(buffer));
	const struct inotify_event *event;

	for (ssize_t at = 0; at < size; at += (ssize_t)(sizeof(*event) + event->len)) {
		event = (const void *)(buffer + at);
		if (event->len == 0 || !job->matters || job->matters(event->name))
			return true;
	}
	return false;
}

/* Rests until the CPU time used so far is within our share, or the supervisor ends. */
static void keep_to_share(int supervisor)
{
	static int64_t counted, paid_at;
	int64_t used = clock_read(CLOCK_PROCESS_CPUTIME_ID), now = clock_now();

	paid_at = MAX(paid_at, now - CPU_CREDIT) + (used - counted) * CPU_SHARE;
	counted = used;
	if (paid_at > now && fd_wait(supervisor, POLLIN, paid_at) < 0 && errno != ETIMEDOUT)
		clock_pause(PASS_RATE.interval);
}

/* The last pass follows the supervisor's end. Each cause of failure is logged once in a row. */
static void watch(const struct watcher_job *job, const struct watcher *watcher, int supervisor)
{
	struct pollfd fds[] = { { watcher->events, POLLIN, 0 }, { supervisor, POLLIN, 0 } };
	struct rate rate = { 0 };
	int64_t denied;

	for (int before = 0, cause; !fds[1].revents;) {
		keep_to_share(supervisor);
		if (poll(fds, ARRAY_SIZE(fds), -1) < 0 && errno != EINTR)
			return;
		if (!read_events(job, watcher->events) && !fds[1].revents)
			continue;
		if (!rate_allows(&rate, PASS_RATE, &denied))
			clock_pause(PASS_RATE.interval);
		cause = job->pass(watcher) < 0 ? errno : 0;
		if (cause && cause != before)
			log_system(LOG_WARNING, "allow: cannot %s for uid %u: %s", job->task,
				   watcher->spec->account.uid, strerror(cause));
		before = cause;
	}
}

static _Noreturn void run_watcher(const struct watcher_job *job, const struct spec *spec,
				  const int *shared, int supervisor, int socket)
{
	const int keep[] = { socket, supervisor, shared[SHARED_USER_NS], shared[SHARED_FOLDER_NS] };
	struct watcher watcher = { spec, -1 };
	int cause = 0;

	if (child_detach(keep, ARRAY_SIZE(keep)) < 0 || set_up(job, &watcher, shared) < 0)
		cause = errno == ENOENT ? 0 : errno;
	else if (job->pass(&watcher) < 0)
		cause = errno;
	if (fd_write_all(socket, &cause, sizeof(cause)) == 0 && watcher.events >= 0 &&
	    close(socket) == 0)
		watch(job, &watcher, supervisor);
	_exit(EXIT_SUCCESS);
}

/* Returns 0, or the errno of the failure. */
static int start(const struct watcher_job *job, const struct spec *spec, const int *shared,
		 pid_t supervisor, int64_t deadline)
{
	AUTO_CLOSE int life = (int)syscall(SYS_pidfd_open, supervisor, 0), socket = -1;
	pid_t pid = life < 0 ? -1 : child_fork(&socket);
	int cause = ECHILD;

	if (pid == 0)
		run_watcher(job, spec, shared, life, socket);
	/* ESRCH: it has made its pass and gone. */
	if (pid < 0 || (process_move_beside(pid, supervisor) < 0 && errno != ESRCH) ||
	    fd_wait(socket, POLLIN, deadline) < 0 || read(socket, &cause, sizeof(cause)) < 0)
		return errno;
	return cause;
}

void watchers_start(const struct spec *spec, const struct shared *shared, pid_t supervisor,
		    struct ticket *ticket, int64_t deadline)
{
	const struct watcher_job *jobs[] = {
		shared->state.shows_servers ? &watcher_of_servers : NULL,
		spec_allows(spec, ALLOW_KERBEROS) ? &watcher_of_caches : NULL,
	};

	if (shared->fds[SHARED_FOLDER_NS] < 0 || !spec_number(spec, SET_ENFORCE))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		int cause = jobs[i] ? start(jobs[i], spec, shared->fds, supervisor, deadline) : 0;

		if (cause)
			ticket_lack(ticket, setting_name(SET_ALLOW), LACK_FAILURE,
				    "allow: cannot %s: %s", jobs[i]->task, strerror(cause));
	}
}

/* The event loop. */
#include <limits.h>
#include <malloc.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "lib/base/log.h"
#include "supervisor/budget/backend.h"
#include "supervisor/budget/forks.h"
#include "supervisor/budget/meter.h"
#include "supervisor/budget/room.h"
#include "supervisor/inputs/inputs.h"
#include "supervisor/keeper/keeper.h"
#include "supervisor/logins/logins.h"
#include "supervisor/loop.h"
#include "supervisor/output/recorder.h"
#include "supervisor/output/terminal.h"

/* Enough to hear root, and to read a file in a folder of /proc while holding a pidfd. */
#define SPARE_FDS 4
/* More than the deepest handler takes, and less than the gap beneath a stack. */
#define DEEPEST_STACK ((size_t)(256 * KIB))

static void signals_ready(struct sandbox *sandbox, struct source *source, uint32_t events)
{
	struct signalfd_siginfo signals[16];
	ssize_t size = read(source->fd, signals, sizeof(signals));

	(void)events;
	for (ssize_t i = 0; i < size / (ssize_t)sizeof(signals[0]); i++) {
		if (signals[i].ssi_signo == SIGCHLD)
			children_collect(sandbox);
		else if (signals[i].ssi_signo == SIGTERM)
			ending_begin_all(sandbox, "stop", "its supervisor was told to stop");
		else if (signals[i].ssi_signo == SIGIO)
			room_bell(sandbox);
		else
			pacing_doorbell(sandbox, signals[i].ssi_int);
	}
}

int loop_setup(struct sandbox *sandbox, struct error *err)
{
	struct spec defaults;
	struct rlimit files;
	sigset_t wanted;

	if (getrlimit(RLIMIT_NOFILE, &files) < 0)
		return fail_errno(err, "cannot read RLIMIT_NOFILE");
	sandbox->fd_ceiling = (int)MIN(files.rlim_cur, INT_MAX) - SPARE_FDS;
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGCHLD);
	sigaddset(&wanted, SIGTERM);
	sigaddset(&wanted, SIGIO);
	sigaddset(&wanted, DOORBELL_SIGNAL);
	sandbox->signals =
		(struct source){ signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK), signals_ready };
	sandbox->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (sandbox->epoll < 0 || events_add(sandbox, &sandbox->signals) < 0 ||
	    members_setup(sandbox) < 0 || deadlines_setup(sandbox) < 0)
		return fail_errno(err, "cannot set up the supervisor's event loop");
	metered_begin(sandbox);
	sandbox->keeper_cgroup = PURGE_NO_CGROUP;
	/* A request can come before the first login has brought the policy's. */
	spec_init(&defaults, SPEC_LOGIN);
	terms_from_spec(&sandbox->terms, &defaults);
	sandbox->meter.cores = (int)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	sandbox->keeper_due = sandbox->forks.due = sandbox->meter.due = sandbox->memory.brk_due =
		NEVER;
	sandbox->deadlines.due = sandbox->ending.due = sandbox->control.due = NEVER;
	sandbox->nested.gap = sandbox->room.due = sandbox->removable.due = NEVER;
	return 0;
}

static void replace_keeper(struct sandbox *sandbox)
{
	if (keeper_start(sandbox) < 0)
		ending_begin_all(sandbox, "failure", "its keeper cannot be restarted");
}

int64_t loop_run_due(struct sandbox *sandbox)
{
	const struct {
		int64_t *due;
		void (*run)(struct sandbox *sandbox);
	} parts[] = {
		{ &sandbox->keeper_due, replace_keeper },
		{ &sandbox->meter.due, meter_poll },
		{ &sandbox->room.due, room_watch },
		{ &sandbox->forks.due, sandbox->backend->settle },
		{ &sandbox->memory.brk_due, sandbox->backend->expire_brk },
		{ &sandbox->notices.greeting_due, greeting_look },
		{ &sandbox->notices.held_due, terminal_retry },
		{ &sandbox->deadlines.due, deadlines_apply },
		{ &sandbox->removable.due, removable_check },
		{ &sandbox->ending.due, ending_advance },
		{ &sandbox->control.due, control_resume },
	};
	int64_t now = clock_now(), next = NEVER;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (*parts[i].due > now)
			continue;
		*parts[i].due = NEVER;
		parts[i].run(sandbox);
	}
	totals_check(sandbox);
	reserve_take_back(sandbox);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		due_by(&next, *parts[i].due);
	return next;
}

/*
 * A trapped call can hand its core straight to us, and get it back with our answer. But that hint
 * is lost on the way through epoll, and then each call wakes another core and moves the caller
 * there. So the listener that spoke last is also watched directly.
 */
static int await_event(const struct sandbox *sandbox, struct epoll_event *event, int64_t deadline)
{
	struct pollfd both[] = { { .fd = sandbox->epoll, .events = POLLIN },
				 { .fd = sandbox->busiest ? sandbox->busiest->fd : -1,
				   .events = POLLIN } };
	int ready = poll(both, ARRAY_SIZE(both), clock_timeout_ms(deadline));

	/* One event at a time: a handler may free the source of another. */
	return ready <= 0 ? ready : epoll_wait(sandbox->epoll, event, 1, 0);
}

/* Messages pass through large frames and buffers, whose pages would stay with the sandbox. */
static void release_memory(void)
{
	size_t page = (size_t)getpagesize();
	char *here = __builtin_frame_address(0);
	char *end = here - (uintptr_t)here % page - page;

	/* It fails for the part that was never reached, and does the rest. */
	(void)madvise(end - DEEPEST_STACK, DEEPEST_STACK, MADV_DONTNEED);
	malloc_trim(0);
}

int loop_run(struct sandbox *sandbox)
{
	int count = -1;

	for (;;) {
		int64_t next = loop_run_due(sandbox);
		struct epoll_event event;

		recorder_observe(sandbox);
		due_by(&next, log_retry());
		if (LIST_EMPTY(&sandbox->logins) && !sandbox->control.awaits_starter)
			return 0;
		/* The last timer has run out, and nothing is about to happen. */
		if (count == 0 && next - clock_now() > SECOND)
			release_memory();
		count = await_event(sandbox, &event, next);
		if (count < 0 && errno != EINTR)
			return -1;
		if (count > 0) {
			struct source *source = event.data.ptr;

			source->ready(sandbox, source, event.events);
		}
	}
}

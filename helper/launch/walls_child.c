/* Builds the walls in a child, which hands back descriptors and leaves the caller as it was. */
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "launch/builder/builder.h"
#include "launch/landlock/rules.h"
#include "launch/walls_child.h"
#include "launch/walls_order.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/own_limits.h"
#include "lib/base/timeout.h"
#include "lib/protocol/wire.h"

#define BUILD_SECONDS 4
/* The ticket's descriptors that the child makes, then the shared ones. */
static const enum ticket_fd made[] = { TICKET_USER_NS, TICKET_MOUNT_NS, TICKET_NET_NS,
				       TICKET_IPC_NS,  TICKET_LANDLOCK, TICKET_TERMINAL_RULES };
#define TICKET_SLOTS ARRAY_SIZE(made)
#define SLOTS (TICKET_SLOTS + SHARED_MAX_FDS)
_Static_assert(SLOTS + 1 <= MESSAGE_MAX_FDS, "the walls need too many descriptors");

/* The child works on this, in memory that the two share, and sends a message after each step. */
struct walls_work {
	int seconds; /* that the child has */
	struct error err;
	struct walls walls;
	struct ticket ticket;
};

static int *slot(struct walls *walls, struct ticket *ticket, size_t i)
{
	return i < TICKET_SLOTS ? &ticket->fds[made[i]] : &walls->shared.fds[i - TICKET_SLOTS];
}

static int build(struct builder *b, int socket)
{
	struct message message = { .type = WIRE_OK };
	char cwd[PATH_MAX];
	bool has_cwd = b->walls->command && getcwd(cwd, sizeof(cwd));

	b->command = b->walls->command ? files_find_program(b->walls->command) : NULL;
	builder_choose_shm(b);
	if (walls_plan(b) < 0)
		return -1;
	if (message_send(socket, &message, NEVER) < 0)
		return fail_errno(b->err, "cannot hand over the plan of the walls");
	if (walls_raise(b, has_cwd ? cwd : NULL) < 0)
		return -1;
	for (size_t i = 0; i < SLOTS; i++) {
		int fd = *slot(b->walls, b->ticket, i);

		if (fd >= 0)
			message.fds[message.fd_count++] = fd;
	}
	if (b->walls->hosts >= 0)
		message.fds[message.fd_count++] = b->walls->hosts;
	if (message_send(socket, &message, NEVER) < 0)
		return fail_errno(b->err, "cannot hand over the walls");
	return 0;
}

static _Noreturn void run_child(struct builder *b, struct walls_work *work, int socket)
{
	int keep[SHARED_MAX_FDS + 1] = { [SHARED_MAX_FDS] = socket };
	sigset_t none;

	/* It may outlive the login, and must not hold the caller's locks or connections then. */
	memcpy(keep, work->walls.shared.fds, sizeof(work->walls.shared.fds));
	if (fd_close_others(keep, ARRAY_SIZE(keep)) < 0)
		_exit(EXIT_FAILURE);
	/* Nobody waits for a child that hangs on a dead file server, so it has to end itself. */
	sigemptyset(&none);
	if (signal(SIGALRM, SIG_DFL) == SIG_ERR || sigprocmask(SIG_SETMASK, &none, NULL) < 0)
		_exit(EXIT_FAILURE);
	alarm((unsigned int)work->seconds + 1);
	umask(0);
	/* The tree takes a descriptor for each path of the lists. */
	own_limits_lift();

	b->walls = &work->walls;
	b->ticket = &work->ticket;
	b->err = &work->err;
	if (build(b, socket) < 0 && message_send_data(socket, WIRE_ERROR, NULL, 0, NEVER) < 0)
		_exit(EXIT_FAILURE);
	_exit(EXIT_SUCCESS);
}

static int start_child(struct walls_child *child, struct builder *b)
{
	struct walls_work *work = mmap(NULL, sizeof(*work), PROT_READ | PROT_WRITE,
				       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	AUTO_CLOSE int socket = -1;

	if (work == MAP_FAILED)
		return fail_errno(b->err, "cannot map memory to build the walls");
	work->seconds = (int)timeout_under_load(BUILD_SECONDS);
	work->walls = *b->walls;
	work->ticket.cores = b->ticket->cores;
	work->ticket.set_cores = b->ticket->set_cores;
	for (size_t i = 0; i < TICKET_FD_COUNT; i++)
		work->ticket.fds[i] = -1;
	child->deadline = clock_after(clock_now(), work->seconds);
	/* A supervisor that is forked later must have no way to write in what root then trusts. */
	if ((child->pid = child_fork(&socket)) < 0 ||
	    (child->pid > 0 && madvise(work, sizeof(*work), MADV_DONTFORK) < 0)) {
		error_format(b->err, errno, "cannot start a process to build the walls");
		munmap(work, sizeof(*work));
		return -1;
	}
	if (child->pid == 0)
		run_child(b, work, socket);
	child->work = work;
	child->socket = take_fd(&socket);
	return 0;
}

int walls_child_start(struct walls_child *child, const struct spec *spec, struct walls *walls,
		      struct ticket *ticket, struct error *err)
{
	struct builder b = builder_init(spec, walls, ticket, err);

	child->started = true;
	walls->hosts = child->hosts = -1;
	if (!spec_number(spec, SET_ENFORCE))
		return 0;
	b.abi = landlock_abi();
	return walls_need_child(&b) ? start_child(child, &b) : ruleset_create(&b);
}

static int await_step(struct walls_child *child, struct message *message, struct error *err)
{
	if (message_receive(child->socket, message, child->deadline) == 0) {
		if (message->type == WIRE_OK)
			return 0;
		*err = child->work->err;
		return -1;
	}
	if (errno != ETIMEDOUT)
		return fail_errno(err, "the process that builds the walls failed");
	return fail(err,
		    "the walls were not ready in %d seconds: a path in the policy may lie on a "
		    "file server that does not answer, or a large workspace is still being "
		    "prepared; try again",
		    child->work->seconds);
}

int walls_child_await_plan(struct walls_child *child, struct walls *walls, struct error *err)
{
	if (!child->work)
		return 0;
	if (await_step(child, &(struct message){ .refuse_fds = true }, err) < 0)
		return -1;
	walls->plan = child->work->walls.plan;
	return 0;
}

int walls_child_await_walls(struct walls_child *child, struct walls *walls, struct ticket *ticket,
			    struct error *err)
{
	struct walls_work *work = child->work;
	struct message message = { 0 };
	size_t used = 0;

	if (!work)
		return 0;
	if (await_step(child, &message, err) < 0)
		return -1;
	/* The child's numbers only show which descriptors there are. */
	for (size_t i = 0; i < SLOTS; i++) {
		fd_close(slot(walls, ticket, i));
		if (*slot(&work->walls, &work->ticket, i) >= 0)
			*slot(walls, ticket, i) = message.fds[used++];
	}
	ticket->ipc_namespace = ticket->fds[TICKET_IPC_NS] >= 0;
	if (work->walls.hosts >= 0)
		walls->hosts = child->hosts = message.fds[used];
	memcpy(walls->shared.data, work->walls.shared.data, sizeof(walls->shared.data));
	for (size_t i = 0; i < work->ticket.env_count; i++)
		memcpy(ticket->env[i], work->ticket.env[i], sizeof(ticket->env[i]));
	ticket->env_count = work->ticket.env_count;
	for (size_t i = 0; i < work->ticket.warning_count; i++)
		ticket_warn(ticket, "%s", work->ticket.warnings[i]);
	lacks_merge(&ticket->lacks, &work->ticket.lacks);
	return 0;
}

void walls_child_finish(struct walls_child *child)
{
	if (!child->work)
		return;
	/* With no events asked for, this waits for the child's end of the socket to close. */
	if (fd_wait(child->socket, 0, child->deadline) == 0)
		(void)child_wait(child->pid);
	fd_close(&child->socket);
	fd_close(&child->hosts);
	munmap(take_ptr(child->work), sizeof(*child->work));
}

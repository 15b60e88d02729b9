/* Builds the walls in a child, which hands back descriptors and leaves the caller as it was. */
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "launch/builder/builder.h"
#include "launch/builder/lookup.h"
#include "launch/landlock/rules.h"
#include "launch/walls_child.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/timeout.h"
#include "lib/wire/protocol.h"

#define BUILD_SECONDS 4
/* The ticket's descriptors that the child makes, then the shared ones, then the other two. */
static const enum ticket_fd made[] = { TICKET_USER_NS, TICKET_MOUNT_NS,	   TICKET_NET_NS,
				       TICKET_IPC_NS,  TICKET_LANDLOCK,	   TICKET_TERMINAL_RULES,
				       TICKET_PID_NS,  TICKET_COUNTING_NS, TICKET_TERMINALS };
#define TICKET_SLOTS ARRAY_SIZE(made)
#define SLOTS (TICKET_SLOTS + SHARED_MAX_FDS + 2)
_Static_assert(SLOTS <= MESSAGE_MAX_FDS, "the walls need too many descriptors");

/* The child works on this, and sends the parts that it has made after each step. */
struct walls_work {
	int fds[SLOTS];
	struct walls walls;
	struct ticket ticket;
};

/* The child is a fork, so it has the same layout, and no member needs a row of its own. */
static const struct field plan_fields[] = {
	{ FIELD(walls, plan, FIELD_BYTES) },
	{ 0 },
};

static const struct field work_fields[] = {
	{ FIELD(walls_work, fds, FIELD_FDS) },
	{ FIELD(walls_work, walls.shared.data, FIELD_BYTES) },
	{ FIELD_LIST(walls_work, ticket.env, ticket.env_count, FIELD_TEXT) },
	{ FIELD_LIST(walls_work, ticket.warnings, ticket.warning_count, FIELD_TEXT) },
	{ FIELD(walls_work, ticket.lacks, FIELD_RECORD), .fields = lacks_fields },
	{ 0 },
};

static int *slot(struct walls *walls, struct ticket *ticket, size_t i)
{
	if (i >= SLOTS - 2)
		return i == SLOTS - 1 ? &walls->hosts : &walls->shares;
	return i < TICKET_SLOTS ? &ticket->fds[made[i]] : &walls->shared.fds[i - TICKET_SLOTS];
}

static int build(struct builder *b, struct walls_work *work, int socket)
{
	char cwd[PATH_MAX];
	bool has_cwd = b->walls->command && getcwd(cwd, sizeof(cwd));

	files_find_command(b);
	lookup_note_roots_links(b->spec);
	builder_choose_shm(b);
	if (walls_plan(b) < 0)
		return -1;
	if (fields_send(socket, WIRE_OK, plan_fields, b->walls, NEVER) < 0)
		return fail_errno(b->err, "cannot hand over the plan of the walls");
	if (walls_raise(b, has_cwd ? cwd : NULL) < 0)
		return -1;
	for (size_t i = 0; i < SLOTS; i++)
		work->fds[i] = *slot(b->walls, b->ticket, i);
	if (fields_send(socket, WIRE_OK, work_fields, work, NEVER) < 0)
		return fail_errno(b->err, "cannot hand over the walls");
	return 0;
}

static _Noreturn void run_child(struct builder *b, int seconds, int socket)
{
	static struct walls_work work;
	int keep[SHARED_MAX_FDS + 1] = { [SHARED_MAX_FDS] = socket };
	sigset_t none;

	/* It may outlive the login, and must not hold the caller's locks or connections then. */
	memcpy(keep, b->walls->shared.fds, sizeof(b->walls->shared.fds));
	if (fd_close_others(keep, ARRAY_SIZE(keep)) < 0)
		_exit(EXIT_FAILURE);
	/* Nobody waits for a child that hangs on a dead file server, so it has to end itself. */
	sigemptyset(&none);
	if (signal(SIGALRM, SIG_DFL) == SIG_ERR || sigprocmask(SIG_SETMASK, &none, NULL) < 0)
		_exit(EXIT_FAILURE);
	alarm((unsigned int)seconds + 1);
	umask(0);
	/* The tree takes a descriptor for each path of the lists. */
	own_limits_lift();

	work.walls = *b->walls;
	ticket_init(&work.ticket);
	work.ticket.cores = b->ticket->cores;
	work.ticket.set_cores = b->ticket->set_cores;
	b->walls = &work.walls;
	b->ticket = &work.ticket;
	if (build(b, &work, socket) < 0 && wire_send_error(socket, b->err, NEVER) < 0)
		_exit(EXIT_FAILURE);
	_exit(EXIT_SUCCESS);
}

static int start_child(struct walls_child *child, struct builder *b)
{
	child->seconds = (int)timeout_under_load(BUILD_SECONDS);
	child->deadline = clock_after(clock_now(), child->seconds);
	child->pid = child_fork(&child->socket);
	if (child->pid == 0)
		run_child(b, child->seconds, child->socket);
	return child->pid < 0 ? fail_errno(b->err, "cannot start a process to build the walls") : 0;
}

int walls_child_start(struct walls_child *child, const struct spec *spec, struct walls *walls,
		      struct ticket *ticket, struct error *err)
{
	struct builder b = builder_init(spec, walls, ticket, err);

	child->started = true;
	walls->hosts = child->hosts = walls->shares = child->shares = -1;
	if (!spec_number(spec, SET_ENFORCE))
		return 0;
	return walls_need_child(&b) ? start_child(child, &b) : ruleset_create(&b);
}

static int await_step(struct walls_child *child, const struct field *fields, void *out,
		      struct error *err)
{
	if (fd_wait(child->socket, POLLIN, child->deadline) == 0 || errno != ETIMEDOUT)
		return fields_expect(child->socket, WIRE_OK, fields, out, FIELDS_TO_OBEY,
				     "the process that builds the walls", child->deadline, err);
	return fail(err,
		    "the walls were not ready in %d seconds: a path in the policy may lie on a "
		    "file server that does not answer, or a large workspace is still being "
		    "prepared; try again",
		    child->seconds);
}

int walls_child_await_plan(struct walls_child *child, struct walls *walls, struct error *err)
{
	return child->pid > 0 ? await_step(child, plan_fields, walls, err) : 0;
}

int walls_child_await_walls(struct walls_child *child, struct walls *walls, struct ticket *ticket,
			    struct error *err)
{
	static struct walls_work work;

	if (child->pid <= 0)
		return 0;
	if (await_step(child, work_fields, &work, err) < 0)
		return -1;
	for (size_t i = 0; i < SLOTS; i++) {
		fd_close(slot(walls, ticket, i));
		*slot(walls, ticket, i) = work.fds[i];
	}
	child->hosts = walls->hosts;
	child->shares = walls->shares;
	memcpy(walls->shared.data, work.walls.shared.data, sizeof(walls->shared.data));
	for (size_t i = 0; i < work.ticket.env_count; i++)
		memcpy(ticket->env[i], work.ticket.env[i], sizeof(ticket->env[i]));
	ticket->env_count = work.ticket.env_count;
	for (size_t i = 0; i < work.ticket.warning_count; i++)
		ticket_warn(ticket, "%s", work.ticket.warnings[i]);
	lacks_merge(&ticket->lacks, &work.ticket.lacks);
	return 0;
}

void walls_child_finish(struct walls_child *child)
{
	if (child->pid <= 0)
		return;
	/* With no events asked for, this waits for the child's end of the socket to close. */
	if (fd_wait(child->socket, 0, child->deadline) == 0)
		(void)child_wait(child->pid);
	fd_close(&child->socket);
	fd_close(&child->hosts);
	fd_close(&child->shares);
	child->pid = 0;
}

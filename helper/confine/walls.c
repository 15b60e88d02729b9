/* Builds the walls in a child, which hands back descriptors and leaves the caller as it was. */
#include "confine/walls.h"

#include <limits.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/message.h"
#include "base/patience.h"
#include "confine/builder.h"

#define BUILD_SECONDS 4
#define MESSAGE_BUILT 1
/* The ticket's descriptors up to the ruleset, then the shared ones. */
#define TICKET_SLOTS (TICKET_LANDLOCK + 1)
#define SLOTS (TICKET_SLOTS + SHARED_MAX_FDS)

/* The child works on this copy, in memory that the two share. */
struct outcome {
	int seconds; /* that the child has */
	int status;
	struct error err;
	struct walls walls;
	struct ticket ticket;
};

static int *slot(struct walls *walls, struct ticket *ticket, size_t i)
{
	return i < TICKET_SLOTS ? &ticket->fds[i] : &walls->shared.fds[i - TICKET_SLOTS];
}

int builder_as_user(struct builder *b)
{
	if (rights_borrow(&b->user) < 0)
		return fail_errno(b->err, "cannot take the rights of %s", b->spec->account.name);
	return 0;
}

int builder_as_self(struct builder *b)
{
	return rights_return(&b->user) < 0 ? fail_errno(b->err, "cannot take root's rights back")
					   : 0;
}

static bool wants_namespaces(const struct builder *b)
{
	const struct spec *spec = b->spec;

	return builder_has_allow_list(b) || machine_is_smaller(b) ||
	       spec_value(spec, SET_FS_DENIED)->count || spec_value(spec, SET_WORKDIR)->text ||
	       spec_number(spec, SET_NETWORK) == NETWORK_NONE ||
	       spec_number(spec, SET_HIDE_PROCESSES) || spec_limited(spec, SET_PRIVATE_TMP);
}

static int build(struct builder *b)
{
	char cwd[PATH_MAX];
	bool has_cwd = b->walls->command && getcwd(cwd, sizeof(cwd));

	b->command = b->walls->command ? files_find_program(b->walls->command) : NULL;
	b->state = shared_load(&b->walls->shared);
	if (wants_namespaces(b) && namespaces_enter(b) < 0)
		return -1;
	/* These two replace /sys and /proc, so they come before the files that go on top. */
	if (network_isolate(b) < 0 || processes_hide(b) < 0 || machine_shrink(b) < 0)
		return -1;
	/* The workdir may lie in the host's /tmp, and a denied path in either. */
	if (workdir_mount(b) < 0 || tmp_make_private(b) < 0 || denied_close(b) < 0)
		return -1;
	shared_save(&b->walls->shared, &b->state);

	/* Rules sit on inodes, so they come after the mounts that bring new ones. */
	if (ruleset_create(b) < 0 || builder_as_user(b) < 0)
		return -1;
	/* The command's name may be relative. */
	if (has_cwd && builder_has_mounts(b) && chdir(cwd) < 0)
		ticket_warn(b->ticket,
			    "the working directory, %s, cannot be entered in the sandbox", cwd);
	if (files_allow(b) < 0 || gpu_allow(b) < 0 || builder_as_self(b) < 0)
		return -1;
	return readonly_apply(b);
}

static _Noreturn void run_child(struct builder *b, struct outcome *outcome, int socket)
{
	struct message message = { .type = MESSAGE_BUILT };
	int keep[SLOTS + 1] = { [SLOTS] = socket };
	sigset_t none;

	/* It may outlive the login, and must not hold the caller's locks or connections then. */
	for (size_t i = 0; i < SLOTS; i++)
		keep[i] = *slot(b->walls, b->ticket, i);
	if (fd_close_others(keep, ARRAY_SIZE(keep)) < 0)
		_exit(EXIT_FAILURE);
	/* Nobody waits for a child that hangs on a dead file server, so it has to end itself. */
	sigemptyset(&none);
	if (signal(SIGALRM, SIG_DFL) == SIG_ERR || sigprocmask(SIG_SETMASK, &none, NULL) < 0)
		_exit(EXIT_FAILURE);
	alarm((unsigned int)outcome->seconds + 1);
	umask(0);

	b->walls = &outcome->walls;
	b->ticket = &outcome->ticket;
	b->err = &outcome->err;
	outcome->status = build(b);
	for (size_t i = 0; i < SLOTS && outcome->status == 0; i++) {
		int fd = *slot(b->walls, b->ticket, i);

		if (fd >= 0 && message.fd_count == MESSAGE_MAX_FDS)
			outcome->status = fail(b->err, "the walls need too many descriptors");
		else if (fd >= 0)
			message.fds[message.fd_count++] = fd;
	}
	_exit(message_send(socket, &message, NEVER) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* Replaces the caller's state with the child's, and the child's numbers with our own. */
static int adopt(struct builder *b, struct outcome *outcome, struct message *message)
{
	size_t used = 0;

	if (outcome->status < 0) {
		message_close_fds(message);
		*b->err = outcome->err;
		return -1;
	}
	for (size_t i = 0; i < SLOTS; i++) {
		int *fd = slot(&outcome->walls, &outcome->ticket, i);

		fd_close(slot(b->walls, b->ticket, i));
		if (*fd >= 0)
			*fd = message->fds[used++];
	}
	*b->walls = outcome->walls;
	memcpy(b->ticket, &outcome->ticket, offsetof(struct ticket, filter_length));
	return 0;
}

static int build_in_child(struct builder *b, struct outcome *outcome)
{
	AUTO_CLOSE int ours = -1, theirs = -1;
	struct message message = { 0 };
	pid_t child;
	int received;

	outcome->seconds = (int)patience(BUILD_SECONDS);
	outcome->walls = *b->walls;
	memcpy(&outcome->ticket, b->ticket, offsetof(struct ticket, filter_length));
	if (message_pair(&ours, &theirs) < 0 || (child = fork()) < 0)
		return fail_errno(b->err, "cannot start a process to build the walls");
	if (child == 0)
		run_child(b, outcome, theirs);
	fd_close(&theirs);
	received = message_receive(ours, &message, clock_after(clock_now(), outcome->seconds));
	if (received < 0 && errno == ETIMEDOUT)
		return fail(
			b->err,
			"the walls were not ready in %d seconds: a path in the policy may lie on "
			"a file server that does not answer, or a large workspace is still being "
			"prepared; try again",
			outcome->seconds);
	if (received < 0)
		error_format(b->err, errno, "the process that builds the walls failed");
	(void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	return received < 0 ? -1 : adopt(b, outcome, &message);
}

int walls_build(const struct spec *spec, struct walls *walls, struct ticket *ticket,
		struct error *err)
{
	const struct account *account = &spec->account;
	struct builder b = {
		.spec = spec,
		.walls = walls,
		.ticket = ticket,
		.err = err,
		.user = { account->uid, account->gid, account->groups, account->group_count },
		.store = -1,
		.abi = landlock_abi(),
	};
	struct outcome *outcome;
	int status;

	/* With no path to look up and nothing to mount, there is no need for a child. */
	if (!wants_namespaces(&b) && !builder_given(&b, SET_GPU_DEVICES))
		return ruleset_create(&b);
	outcome = mmap(NULL, sizeof(*outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	if (outcome == MAP_FAILED)
		return fail_errno(err, "cannot map memory to build the walls");
	status = build_in_child(&b, outcome);
	munmap(outcome, sizeof(*outcome));
	return status;
}

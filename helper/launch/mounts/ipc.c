/*
 * The sandbox's IPC namespace, which holds its System V objects and POSIX message queues. They go
 * when the supervisor, which keeps the namespace from one login to the next, lets go of it.
 */
#include <inttypes.h>

#include "launch/landlock/rules.h"
#include "launch/mounts/mounts.h"
#include "lib/base/fd.h"
#include "lib/base/mount.h"
#include "lib/base/text.h"

#define MOST_NUMBERS 4

enum limit {
	SHMMAX,
	SHMALL,
	SHMMNI,
	SEM, /* semaphores in a set, semaphores in all, operations in a call, sets */
	MSGMAX,
	MSGMNB,
	MSGMNI,
	MQ_QUEUES,
	MQ_MESSAGES,
	MQ_MESSAGE_SIZE,
	MQ_DEFAULT_MESSAGES,
	MQ_DEFAULT_MESSAGE_SIZE,
	LIMIT_COUNT
};

static const char *const sysctls[LIMIT_COUNT] = {
	[SHMMAX] = "/proc/sys/kernel/shmmax",
	[SHMALL] = "/proc/sys/kernel/shmall",
	[SHMMNI] = "/proc/sys/kernel/shmmni",
	[SEM] = "/proc/sys/kernel/sem",
	[MSGMAX] = "/proc/sys/kernel/msgmax",
	[MSGMNB] = "/proc/sys/kernel/msgmnb",
	[MSGMNI] = "/proc/sys/kernel/msgmni",
	[MQ_QUEUES] = "/proc/sys/fs/mqueue/queues_max",
	[MQ_MESSAGES] = "/proc/sys/fs/mqueue/msg_max",
	[MQ_MESSAGE_SIZE] = "/proc/sys/fs/mqueue/msgsize_max",
	[MQ_DEFAULT_MESSAGES] = "/proc/sys/fs/mqueue/msg_default",
	[MQ_DEFAULT_MESSAGE_SIZE] = "/proc/sys/fs/mqueue/msgsize_default",
};

struct limits {
	uint64_t of[LIMIT_COUNT][MOST_NUMBERS];
	bool known[LIMIT_COUNT];
	struct ipc_limit kinds[IPC_KIND_COUNT];
};

/* A new namespace has the kernel's defaults, whatever the administrator has set on the host. */
static int read_limits(struct limits *limits, struct error *err)
{
	for (enum limit id = 0; id < LIMIT_COUNT; id++) {
		char text[96], *next = text;

		limits->known[id] = fd_read_file(AT_FDCWD, sysctls[id], text, sizeof(text)) >= 0;
		if (!limits->known[id] && errno != ENOENT && errno != EACCES)
			return fail_errno(err, "cannot read %s", sysctls[id]);
		for (size_t i = 0; limits->known[id] && i < MOST_NUMBERS; i++)
			limits->of[id][i] = strtoull(next, &next, 10);
	}
	return 0;
}

static void lower(struct limits *limits, enum ipc_kind kind, uint64_t *limit, uint64_t cap,
		  uint64_t bytes_each)
{
	limits->kinds[kind] = (struct ipc_limit){ *limit, bytes_each };
	*limit = ipc_limit_under(limits->kinds[kind], cap);
}

/* No kind can pass the cap by itself. Their sum is held to it like any other memory. */
static void fit_limits(struct limits *limits, uint64_t cap)
{
	uint64_t(*of)[MOST_NUMBERS] = limits->of;

	of[SHMMAX][0] = MIN(of[SHMMAX][0], cap);
	of[SHMALL][0] = MIN(of[SHMALL][0], cap / (uint64_t)getpagesize());
	lower(limits, IPC_SEGMENTS, &of[SHMMNI][0], cap, 32UL * IPC_SEGMENT_BYTES);
	/* A quarter of the cap, and the kernel may round a set up to twice its size. */
	lower(limits, IPC_SEMAPHORES, &of[SEM][1], cap, 8UL * IPC_SEMAPHORE_BYTES);
	lower(limits, IPC_SEMAPHORE_SETS, &of[SEM][3], cap, 128UL * IPC_OBJECT_BYTES);
	/* A queue takes as many empty messages as it takes bytes. */
	lower(limits, IPC_QUEUES, &of[MSGMNI][0], cap, 2 * of[MSGMNB][0] * IPC_MESSAGE_BYTES);
	lower(limits, IPC_POSIX_QUEUES, &of[MQ_QUEUES][0], cap,
	      8 * of[MQ_MESSAGES][0] * of[MQ_MESSAGE_SIZE][0]);
}

/* A container's /proc/sys is read-only. The supervisor's count then holds the cap alone. */
static int write_limits(struct limits *limits, struct error *err)
{
	for (enum limit id = 0; id < LIMIT_COUNT; id++) {
		AUTO_CLOSE int fd = -1;
		char text[96] = "";

		if (!limits->known[id])
			continue;
		for (size_t i = 0; i < (id == SEM ? MOST_NUMBERS : 1); i++)
			text_append(text, sizeof(text), "%" PRIu64 " ", limits->of[id][i]);
		fd = open(sysctls[id], O_WRONLY | O_CLOEXEC);
		if (fd < 0 && (errno == EROFS || errno == EACCES || errno == EPERM)) {
			memset(limits->kinds, 0, sizeof(limits->kinds));
			return 0;
		}
		if (fd < 0 || fd_write_all(fd, text, strlen(text)) < 0)
			return fail_errno(err, "cannot set %s for the sandbox", sysctls[id]);
	}
	return 0;
}

int ipc_refit(int namespace, int64_t cap, struct error *err)
{
	AUTO_CLOSE int host = open("/proc/self/ns/ipc", O_RDONLY | O_CLOEXEC);
	struct limits limits = { 0 };
	int result;

	if (read_limits(&limits, err) < 0)
		return -1;
	if (cap != SETTING_OFF)
		fit_limits(&limits, (uint64_t)cap);
	if (host < 0 || setns(namespace, CLONE_NEWIPC) < 0)
		return fail_errno(err, "cannot join the sandbox's IPC namespace");
	result = write_limits(&limits, err);
	/* The next sandbox would get this one's limits for the host's. */
	if (setns(host, CLONE_NEWIPC) < 0)
		abort();
	return result;
}

/* An open table shows the namespace of whoever opened it, so the supervisor need not enter. */
static int keep_namespace(struct builder *b)
{
	static const char *const paths[] = { "/proc/self/ns/ipc", "/proc/sysvipc/shm",
					     "/proc/sysvipc/sem", "/proc/sysvipc/msg" };
	int *fds = &b->walls->shared.fds[SHARED_IPC_NS];

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if ((fds[i] = open(paths[i], O_RDONLY | O_CLOEXEC)) < 0 &&
		    (i == 0 || errno != ENOENT))
			return fail_errno(b->err, "cannot open %s", paths[i]);
	return 0;
}

/* No setting asks for the namespace, so a host without one still takes the login. */
static int do_without(struct builder *b, const char *why)
{
	if (b->spec->kind == SPEC_LOGIN)
		ticket_lack(b->ticket, "ipc_namespace",
			    b->walls->ipc_uncounted ? LACK_CHANGE : LACK_HOST,
			    "this login shares the host's System V objects: %s", why);
	return 0;
}

static bool host_shows_queues(void)
{
	return access(MQUEUE_DIR, F_OK) == 0 || errno != ENOENT;
}

bool ipc_is_wanted(const struct builder *b)
{
	return !b->walls->nested && !spec_allows(b->spec, ALLOW_HOST_IPC);
}

bool ipc_wants_mounts(const struct builder *b)
{
	/* An ordinary user would need a user namespace, which changes how owners appear. */
	return geteuid() == 0 && ipc_is_wanted(b) && !b->walls->ipc_uncounted &&
	       (spec_limited(b->spec, SET_MAX_MEMORY) || host_shows_queues());
}

/* A host that has merely run out of them must not get the weaker walls of one that has none. */
static int go_on_or_refuse(struct builder *b, bool switched_off)
{
	if (errno == EPERM || errno == EINVAL || (errno == ENOSPC && switched_off))
		return do_without(b, "the host allows no IPC namespace");
	if (errno == ENOSPC)
		return fail(b->err, "cannot make an IPC namespace: the host has run out of them; "
				    "raise the sysctl user.max_ipc_namespaces");
	return fail_errno(b->err, "cannot make an IPC namespace");
}

int ipc_isolate(struct builder *b, bool switched_off)
{
	const int *shared = &b->walls->shared.fds[SHARED_IPC_NS];
	struct limits limits = { 0 };

	if (!ipc_is_wanted(b))
		return 0;
	if (b->walls->ipc_uncounted)
		return do_without(
			b, "its sandbox was started before an upgrade; `sandlock stop` ends it");
	if (geteuid() != 0 && !b->has_mounts)
		return do_without(b, "an IPC namespace needs root or a user namespace");
	/* Only the host's root may set a namespace's limits. */
	if (geteuid() == 0 && read_limits(&limits, b->err) < 0)
		return -1;
	if (*shared >= 0) {
		if (setns(*shared, CLONE_NEWIPC) < 0)
			return fail_errno(b->err, "cannot join the sandbox's IPC namespace");
	} else if (unshare(CLONE_NEWIPC) < 0) {
		return go_on_or_refuse(b, switched_off);
	} else if (keep_namespace(b) < 0) {
		return -1;
	}
	b->ticket->fds[TICKET_IPC_NS] = *shared;
	if (spec_limited(b->spec, SET_MAX_MEMORY))
		fit_limits(&limits, (uint64_t)spec_number(b->spec, SET_MAX_MEMORY));
	if (write_limits(&limits, b->err) < 0)
		return -1;
	memcpy(b->walls->shared.state.ipc, limits.kinds, sizeof(limits.kinds));
	return 0;
}

static int mount_queues(void)
{
	return mount_new("mqueue", MOUNT_OPTIONS("source", "mqueue"),
			 MOUNT_INERT | MOUNT_ATTR_NOEXEC);
}

/* By a mount of its own: to hold the one on /dev/mqueue would make the host's busy as well. */
static int show_queues(struct builder *b)
{
	AUTO_CLOSE int queues = b->walls->shared.fds[SHARED_QUEUES] < 0 ? mount_queues() : -1;

	return queues < 0 ? 0 : builder_show_supervisor(b, SHARED_QUEUES, queues);
}

int ipc_mount_queues(struct builder *b)
{
	bool own = b->ticket->fds[TICKET_IPC_NS] >= 0;
	bool mounts = own && b->has_mounts && host_shows_queues();
	AUTO_CLOSE int queues = -1;

	b->has_queues = own || b->walls->nested || spec_allows(b->spec, ALLOW_HOST_IPC);
	if (own && spec_limited(b->spec, SET_MAX_MEMORY) && show_queues(b) < 0)
		return fail_errno(b->err, "cannot keep the message queues");
	if (!b->has_queues || (!mounts && !b->handled.files))
		return 0;
	/* Every mount of it in one IPC namespace shows the same queues. */
	if (!b->walls->nested)
		queues = mount_queues();
	if (queues < 0 && !own && (b->walls->nested || errno == EPERM))
		queues = open(MQUEUE_DIR, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (queues < 0)
		return errno == ENODEV || errno == ENOENT || errno == EACCES
			       ? 0
			       : fail_errno(b->err, "cannot mount the message queues");
	/* mq_open() goes by no path, so that not even a rule on / covers it. */
	if (b->handled.files && ruleset_allow(b, queues, FS_EVERYTHING) < 0)
		return fail_errno(b->err, "cannot add a Landlock rule for the message queues");
	if (mounts && mount_replace(queues, AT_FDCWD, MQUEUE_DIR) < 0)
		return fail_errno(b->err, "cannot mount " MQUEUE_DIR);
	return 0;
}

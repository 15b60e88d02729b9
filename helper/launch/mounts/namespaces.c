/* The login's own mount namespace, and the user namespace that an ordinary user needs for one. */
#include "launch/builder/lookup.h"
#include "launch/builder/userns.h"
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"
#include "lib/base/selinux.h"

/* A host that is merely short of something must not get the weaker walls of one that forbids it. */
static int do_without(struct builder *b, const char *why)
{
	if (lookup_was_starved(errno))
		return fail_errno(b->err, "cannot make a namespace");
	text_format(b->no_mounts, sizeof(b->no_mounts), "%s (%s)", why, strerror(errno));
	return 0;
}

/* All runs of one sandbox are in one user namespace, which owns what they share. */
static int enter_user_namespace(struct builder *b)
{
	int shared = b->walls->shared.fds[SHARED_USER_NS];

	if (shared >= 0 ? setns(shared, CLONE_NEWUSER) < 0 : userns_enter() < 0)
		return -1;
	return open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);
}

static int identify_root(uint64_t identity[2])
{
	struct statx root;

	if (statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &root) < 0)
		return -1;
	identity[0] = root.stx_mnt_id;
	identity[1] = root.stx_ino;
	return 0;
}

static int enter_mount_namespace(void)
{
	AUTO_CLOSE int namespace = -1, root = -1;
	uint64_t before[2], after[2];

	if (mount_unshare() < 0 || identify_root(before) < 0)
		return -1;
	namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
	root = open("/", O_PATH | O_CLOEXEC);
	if (namespace < 0 || root < 0 || setns(namespace, CLONE_NEWNS) < 0 ||
	    identify_root(after) < 0)
		return -1;
	if (memcmp(before, after, sizeof(before)) == 0)
		return take_fd(&namespace);
	/* The host runs in a chroot, and setns() would take its logins out of it. */
	if (fchdir(root) < 0 || chroot(".") < 0)
		abort();
	errno = EINVAL;
	return -1;
}

int namespaces_enter(struct builder *b)
{
	const char *why = "the host allows no mount namespace; a container needs CAP_SYS_ADMIN";
	int *fds = b->ticket->fds, *shared = b->walls->shared.fds;
	AUTO_CLOSE int user = -1;

	if (b->walls->nested) {
		text_format(b->no_mounts, sizeof(b->no_mounts),
			    "only Landlock rules can be added inside another sandbox");
		return 0;
	}
	/* A user namespace that turns out to be useless cannot be left, and hides all owners. */
	if (geteuid() != 0 && (userns_is_restricted() || selinux_is_enforcing()) &&
	    userns_is_withheld(NULL))
		return do_without(b, userns_refusal(errno = EACCES));
	if (geteuid() != 0 && (user = enter_user_namespace(b)) < 0)
		return do_without(b, userns_refusal(errno));
	fds[TICKET_MOUNT_NS] = enter_mount_namespace();
	if (fds[TICKET_MOUNT_NS] < 0)
		return do_without(b, user < 0 ? why : userns_refusal(errno));
	b->has_mounts = true;
	fds[TICKET_USER_NS] = shared[SHARED_USER_NS] = take_fd(&user);
	return 0;
}

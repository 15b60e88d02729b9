/* Entering a user namespace, and trying one. */
#include "launch/builder/userns.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>

#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/identity.h"
#include "lib/base/mount.h"
#include "lib/base/selinux.h"
#include "lib/enter/enter.h"

/* The kernel gives a namespace's maker every capability in it, so only a module can refuse one. */
static int fail_inside(void)
{
	errno = errno == EPERM ? EACCES : errno;
	return -1;
}

int userns_enter(void)
{
	uid_t uid = geteuid();
	gid_t gid = getegid();

	/* The maps of a process that is not dumpable belong to root. */
	if (prctl(PR_SET_DUMPABLE, 1L) < 0 || unshare(CLONE_NEWUSER) < 0)
		return -1;
	if (fd_write_file(AT_FDCWD, "/proc/self/setgroups", "deny") < 0 ||
	    fd_write_file(AT_FDCWD, "/proc/self/uid_map", "%u %u 1", uid, uid) < 0 ||
	    fd_write_file(AT_FDCWD, "/proc/self/gid_map", "%u %u 1", gid, gid) < 0)
		return fail_inside();
	return 0;
}

long userns_probe(long unused)
{
	(void)unused;
	/* The root of a container may have no other id, and then tries as itself. */
	if (geteuid() == 0)
		(void)!identity_become(IDENTITY(UNUSED_ID, UNUSED_ID));
	if (fd_close_others(NULL, 0) < 0 || userns_enter() < 0)
		return -1;
	return mount_unshare() < 0 ? fail_inside() : 0;
}

static bool meets_refusal(const void *profile)
{
	if (profile && fd_write_file(AT_FDCWD, ENTER_LABEL_FILE, "changeprofile %s",
				     (const char *)profile) < 0)
		return true;
	/* Only root is sure to leave the restriction behind with that, so others cannot try more.
	 */
	return (!profile || geteuid() == 0) && userns_probe(0) < 0 && errno == EACCES;
}

bool userns_is_withheld(const char *profile)
{
	return child_ask(meets_refusal, profile, NEVER) > 0;
}

const char *userns_refusal(int errnum)
{
	if (errnum == EACCES && selinux_is_enforcing())
		return "SELinux lets this account mount nothing, even in a user namespace";
	return errnum == EACCES ? "user namespaces get no capability, as under " USERNS_SYSCTL
				  "; see `sandlock check` for the profile sandlock-run"
				: "it needs root or a user namespace, and the host allows ordinary "
				  "users none";
}

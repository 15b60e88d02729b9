/* The sandbox's network namespace: with only a loopback in it, or with a place for a relay. */
#include <fcntl.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "launch/mounts/mounts.h"
#include "launch/network/firewall.h"
#include "launch/network/relay.h"
#include "launch/network/wanted.h"
#include "lib/base/mount.h"
#include "lib/base/selinux.h"

#define CGROUP_DIR "/sys/fs/cgroup"

static int create_namespace(void)
{
	struct ifreq loopback = { .ifr_name = "lo" };
	AUTO_CLOSE int control = -1;

	if (unshare(CLONE_NEWNET) < 0)
		return -1;
	control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	loopback.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
	if (control < 0 || ioctl(control, SIOCSIFFLAGS, &loopback) < 0)
		return -1;
	return open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
}

/* /sys/class/net lists the devices of the namespace in which sysfs was mounted. */
static int renew_sysfs(struct builder *b)
{
	AUTO_CLOSE int sysfs = mount_new("sysfs", MOUNT_OPTIONS("source", "sysfs"), MOUNT_SEALED);
	AUTO_CLOSE int cgroups = -1, selinux = -1;

	/* A user namespace may not mount one where parts of the host's are covered. */
	if (sysfs < 0 && errno == EPERM)
		return 0;
	cgroups = mount_clone(AT_FDCWD, CGROUP_DIR);
	selinux = mount_clone(AT_FDCWD, SELINUX_DIR);
	if (sysfs < 0 || mount_replace(sysfs, AT_FDCWD, "/sys") < 0 ||
	    (cgroups >= 0 && mount_attach(cgroups, AT_FDCWD, CGROUP_DIR) < 0) ||
	    (selinux >= 0 && mount_attach(selinux, AT_FDCWD, SELINUX_DIR) < 0))
		return fail_errno(b->err, "network: cannot mount /sys");
	return 0;
}

static int do_without_relay(struct builder *b, const char *lack)
{
	if (spec_number(b->spec, SET_NETWORK) == NETWORK_PRIVATE &&
	    builder_cannot(b, SET_NETWORK, lack) < 0)
		return -1;
	/* The lists of a login can still bind it on the host's network. */
	return b->spec->kind == SPEC_RUN
		       ? net_cannot_enforce_lists(b->ticket, b->spec, lack, b->err)
		       : 0;
}

static int make_private(struct builder *b)
{
	const char *lack = !b->has_mounts ? b->no_mounts
			   : relay_lack() ? relay_lack()
					  : firewall_lack();
	int *shared = &b->walls->shared.fds[SHARED_PRIVATE_NS];

	if (lack)
		return do_without_relay(b, lack);
	if (*shared < 0 && (*shared = namespace_create(&b->spec->account)) < 0)
		return errno == EPERM || errno == ENOSPC || errno == EINVAL
			       ? do_without_relay(b,
						  "the relay needs a user and a network namespace, "
						  "which this host does not allow")
			       : fail_errno(b->err, "network: cannot make a namespace");
	if (setns(*shared, CLONE_NEWNET) < 0)
		return fail_errno(b->err, "network: cannot join the sandbox's namespace");
	b->ticket->fds[TICKET_NET_NS] = *shared;
	namespace_tune(&b->spec->account);
	return renew_sysfs(b);
}

int network_isolate(struct builder *b)
{
	int *shared = &b->walls->shared.fds[SHARED_NET_NS];

	if (net_needs_relay(b->spec))
		return make_private(b);
	if (spec_number(b->spec, SET_NETWORK) != NETWORK_NONE)
		return 0;
	if (*shared >= 0) {
		if (setns(*shared, CLONE_NEWNET) < 0)
			return fail_errno(b->err, "network: cannot join the sandbox's namespace");
	} else if ((geteuid() == 0 && !b->walls->nested) || b->has_mounts) {
		*shared = create_namespace();
		if (*shared < 0 && errno != EPERM && errno != EINVAL && errno != ENOSPC)
			return fail_errno(b->err, "network: cannot make a namespace");
	}
	b->ticket->fds[TICKET_NET_NS] = *shared;
	b->walls->plan.deny_inet = *shared < 0;
	return *shared >= 0 && b->has_mounts ? renew_sysfs(b) : 0;
}

/*
 * Imitates Ubuntu's kernel.apparmor_restrict_unprivileged_userns = 1, from /etc/ld.so.preload.
 * A process with no AppArmor profile and without CAP_SYS_ADMIN can make a user namespace, and has
 * no capability in it. The sysctl's value is in /etc/restricted-userns.
 */
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int openat(int dir, const char *path, int flags, ...)
{
	va_list arguments;
	mode_t mode;

	va_start(arguments, flags);
	mode = va_arg(arguments, mode_t);
	va_end(arguments);
	if (strcmp(path, "/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == 0)
		path = "/etc/restricted-userns";
	return (int)syscall(SYS_openat, dir, path, flags, mode);
}

static bool has_profile(void)
{
	int fd = open("/proc/self/attr/apparmor/current", O_RDONLY | O_CLOEXEC);
	char label[16] = "";
	bool has = read(fd, label, sizeof(label) - 1) > 0 && strcmp(label, "unconfined\n") != 0;

	close(fd);
	return has;
}

int unshare(int flags)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct held[2], none[2] = { 0 };
	bool restricted = flags & CLONE_NEWUSER && syscall(SYS_capget, &header, held) == 0 &&
			  !(held[0].effective & 1U << CAP_SYS_ADMIN) && !has_profile();

	if (syscall(SYS_unshare, flags) < 0)
		return -1;
	return restricted ? (int)syscall(SYS_capset, &header, none) : 0;
}

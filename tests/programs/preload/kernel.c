/*
 * For /etc/ld.so.preload: makes the kernel look like another one to every program. A seccomp filter
 * could not do it, as a Landlock ruleset's rights are in memory. support/kernels.py sets the
 * macros.
 */
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef KERNEL
#define KERNEL 0
#endif

static const struct {
	int landlock_error, abi;
	uint64_t files, ports, scopes; /* what Landlock accepts */
	int pressure_error;
	bool old_seccomp; /* without the flags of Linux 5.19 and later */
} kernel = { KERNEL };

static long refuse(int errnum)
{
	errno = errnum;
	return -1;
}

static int ruleset_error(const uint64_t *handled, size_t size)
{
	const uint64_t accepted[] = { kernel.files, kernel.ports, kernel.scopes };

	for (size_t i = 0; i < 3 && i < size / sizeof(*handled); i++)
		if (handled[i] & ~accepted[i])
			return accepted[i] ? EINVAL : E2BIG;
	return 0;
}

long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	union {
		long number;
		const uint64_t *handled;
	} args[6];
	va_list list;

	va_start(list, number);
	for (size_t i = 0; i < 6; i++)
		args[i].number = va_arg(list, long);
	va_end(list);
	if (number == SYS_seccomp && kernel.old_seccomp &&
	    (int)args[0].number == SECCOMP_SET_MODE_FILTER && (unsigned int)args[1].number >> 5)
		return refuse(EINVAL);
	if (number == SYS_landlock_create_ruleset) {
		if (kernel.landlock_error)
			return refuse(kernel.landlock_error);
		if (!args[0].handled)
			return kernel.abi;
		if (ruleset_error(args[0].handled, (size_t)args[1].number))
			return refuse(ruleset_error(args[0].handled, (size_t)args[1].number));
	}
	return real(number, args[0].number, args[1].number, args[2].number, args[3].number,
		    args[4].number, args[5].number);
}

static bool is_hidden(const char *path)
{
	return kernel.pressure_error && (strstr(path, ".pressure") || strstr(path, "pressure/"));
}

static int open_file(int dir, const char *path, int flags, va_list list)
{
	int (*real)(int, const char *, int, ...) = dlsym(RTLD_NEXT, "openat");
	bool creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;

	if (is_hidden(path))
		return (int)refuse(kernel.pressure_error);
	return real(dir, path, flags, creates ? va_arg(list, mode_t) : 0);
}

int openat(int dir, const char *path, int flags, ...)
{
	va_list list;
	int fd;

	va_start(list, flags);
	fd = open_file(dir, path, flags, list);
	va_end(list);
	return fd;
}

int open(const char *path, int flags, ...)
{
	va_list list;
	int fd;

	va_start(list, flags);
	fd = open_file(AT_FDCWD, path, flags, list);
	va_end(list);
	return fd;
}

FILE *fopen(const char *path, const char *mode)
{
	FILE *(*real)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");

	if (!is_hidden(path))
		return real(path, mode);
	errno = kernel.pressure_error;
	return NULL;
}

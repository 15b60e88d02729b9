/* The kernel's files are used directly, because libselinux would be loaded at every login. */
#include "lib/base/selinux.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/fd.h"

#define HELPER_DOMAIN ":sandlock_t:"

/* USER:ROLE:DOMAIN:LEVEL. It is read once, because the builder of the walls may replace /proc. */
static char own[4096];

bool selinux_is_on(void)
{
	return access(SELINUX_DIR "/enforce", F_OK) == 0;
}

bool selinux_is_enforcing(void)
{
	char mode[4];

	return fd_read_file(AT_FDCWD, SELINUX_DIR "/enforce", mode, sizeof(mode)) > 0 &&
	       mode[0] == '1';
}

bool selinux_is_helper(void)
{
	return (own[0] ||
		fd_read_file(AT_FDCWD, "/proc/self/attr/current", own, sizeof(own)) > 0) &&
	       strstr(own, HELPER_DOMAIN);
}

int selinux_set_next_domain(const char *domain)
{
	AUTO_CLOSE int next = open(SELINUX_EXEC_CONTEXT, O_WRONLY | O_CLOEXEC);
	const char *type = strstr(own, HELPER_DOMAIN);

	if (next < 0 || !type)
		return -1;
	return dprintf(next, "%.*s:%s%s", (int)(type - own), own, domain, strchr(type + 1, ':'));
}

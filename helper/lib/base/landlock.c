/* The kernel's Landlock interface. */
#include "lib/base/landlock.h"

#include <sys/syscall.h>

#define ASK_VERSION 1
#define RULE_PATH_BENEATH 1
#define RULE_NET_PORT 2

int landlock_abi(void)
{
	long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_VERSION);

	return abi < 0 ? 0 : (int)abi;
}

uint64_t landlock_file_rights(int abi)
{
	static const struct {
		int abi;
		uint64_t rights;
	} added[] = { { 1, FS_REFER - 1 },
		      { 2, FS_REFER },
		      { 3, FS_TRUNCATE },
		      { 5, FS_IOCTL_DEV },
		      { 9, FS_RESOLVE_UNIX } };
	uint64_t rights = 0;

	for (size_t i = 0; i < ARRAY_SIZE(added) && added[i].abi <= abi; i++)
		rights |= added[i].rights;
	return rights;
}

int landlock_create(const struct landlock_handled *handled)
{
	/* An older kernel accepts the longer structure while the fields that it lacks are zero. */
	return (int)syscall(SYS_landlock_create_ruleset, handled, sizeof(*handled), 0);
}

int landlock_allow_file(int ruleset, int fd, bool folder, uint64_t rights)
{
	struct __attribute__((packed)) {
		uint64_t rights;
		int32_t fd;
	} rule = { rights, fd };

	if (!folder)
		rule.rights &=
			FS_EXECUTE | FS_READ_FILE | FS_WRITE | FS_IOCTL_DEV | FS_RESOLVE_UNIX;
	if (!rule.rights)
		return 0;
	return (int)syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0);
}

int landlock_allow_port(int ruleset, uint32_t port, uint64_t rights)
{
	uint64_t rule[] = { rights, port };

	return (int)syscall(SYS_landlock_add_rule, ruleset, RULE_NET_PORT, rule, 0);
}

/* The kernel's Landlock interface. */
#include "lib/base/landlock.h"

#include <sys/syscall.h>

#define RULE_PATH_BENEATH 1
#define RULE_NET_PORT 2

/* After a passing failure, such as ENOMEM, the right counts: no wall may go missing for that. */
static bool accepts(const struct landlock_handled *handled, bool is_first)
{
	AUTO_CLOSE int ruleset = landlock_create(handled);

	if (is_first)
		return ruleset >= 0 || (errno != ENOSYS && errno != EOPNOTSUPP && errno != EPERM);
	return ruleset >= 0 || (errno != EINVAL && errno != E2BIG);
}

/* Not by the ABI number: some kernels with backports lack a part of what theirs stands for. */
struct landlock_handled landlock_offered(void)
{
	static const struct landlock_handled parts[] = {
		{ .files = FS_REFER - 1 },
		{ .files = FS_REFER },
		{ .files = FS_TRUNCATE },
		{ .files = FS_IOCTL_DEV },
		{ .files = FS_RESOLVE_UNIX },
		{ .ports = NET_BIND_TCP | NET_CONNECT_TCP },
		{ .scopes = SCOPE_ABSTRACT_SOCKETS },
		{ .scopes = SCOPE_SIGNALS },
	};
	static struct landlock_handled offered;
	static bool tried;

	for (size_t i = 0; !tried && i < ARRAY_SIZE(parts); i++) {
		if ((i > 0 && !offered.files) || !accepts(&parts[i], i == 0))
			continue;
		offered.files |= parts[i].files;
		offered.ports |= parts[i].ports;
		offered.scopes |= parts[i].scopes;
	}
	tried = true;
	return offered;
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

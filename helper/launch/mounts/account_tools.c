/* account_tools: puts the command `sandlock`, which asks the broker, in each tool's place. */
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"
#include "lib/wire/broker.h"

int account_tools_cover(struct builder *b)
{
	const struct setting_value *tools = spec_value(b->spec, SET_ACCOUNT_TOOLS);

	/* A root image gets them from root_programs.c. */
	if (!spec_has_broker(b->spec) || builder_has_root(b))
		return 0;
	if (!b->has_mounts)
		return builder_cannot(b, SET_ACCOUNT_TOOLS, b->no_mounts);
	for (size_t i = 0; i < tools->count; i++) {
		AUTO_CLOSE int tool = -1, mount = -1;
		char path[64];

		text_format(path, sizeof(path), BROKER_TOOL_DIR "%s", tools->strings[i]);
		tool = open(path, O_PATH | O_CLOEXEC);
		/* A tool that is not installed is missing outside too. */
		if (tool < 0 && errno == ENOENT)
			continue;
		if (tool < 0 ||
		    (mount = mount_clone_as(AT_FDCWD, SANDLOCK_COMMAND,
					    MOUNT_INERT | MOUNT_ATTR_RDONLY)) < 0 ||
		    mount_attach(mount, tool, "") < 0)
			return fail_errno(b->err,
					  "account_tools: cannot put " SANDLOCK_COMMAND
					  " in the place of %s",
					  path);
	}
	return 0;
}

/* The Landlock ruleset: what it handles on this kernel. */
#include <sys/stat.h>

#include "confine/builder.h"

static int handle_files(struct builder *b)
{
	static const enum setting_id needs[] = { SET_FS_READABLE, SET_FS_WRITABLE };

	for (size_t i = 0; i < ARRAY_SIZE(needs); i++) {
		if (!builder_given(b, needs[i]))
			continue;
		b->handled.files = landlock_file_rights(b->abi);
		if (!b->abi &&
		    builder_cannot(b, needs[i],
				   "the kernel has no Landlock (Linux 5.13 or later, with "
				   "landlock in lsm=)") < 0)
			return -1;
	}
	return 0;
}

int ruleset_create(struct builder *b)
{
	int *ruleset = &b->ticket->fds[TICKET_LANDLOCK];

	if (handle_files(b) < 0)
		return -1;
	/* Each login is a domain of its own, so there it would keep users from their own jobs. */
	if (b->spec->kind == SPEC_RUN && b->abi >= LANDLOCK_ABI_SCOPES)
		b->handled.scopes |= SCOPE_SIGNALS;
	if (!b->handled.files && !b->handled.ports && !b->handled.scopes)
		return 0;
	*ruleset = landlock_create(&b->handled);
	return *ruleset < 0 ? fail_errno(b->err, "cannot create a Landlock ruleset") : 0;
}

int ruleset_allow(struct builder *b, int fd, uint64_t rights)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return -1;
	return landlock_allow_file(b->ticket->fds[TICKET_LANDLOCK], fd, S_ISDIR(status.st_mode),
				   rights & b->handled.files);
}

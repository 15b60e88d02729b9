/* Replacing a file in one step. */
#include "lib/base/draft.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>

#include "lib/base/fd.h"
#include "lib/base/text.h"

static int create(struct draft *draft, int dir, const char *name, const char *suffix, mode_t mode)
{
	draft->dir = dir;
	draft->fd = -1;
	if (!text_format(draft->name, sizeof(draft->name), "%s%s", name, suffix))
		errno = ENAMETOOLONG;
	else if (unlinkat(dir, draft->name, 0) == 0 || errno == ENOENT)
		draft->fd = openat(dir, draft->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (draft->fd < 0)
		draft->name[0] = '\0';
	return draft->fd;
}

int draft_open(struct draft *draft, int dir, const char *name, mode_t mode)
{
	return create(draft, dir, name, "", mode);
}

int draft_open_random(struct draft *draft, int dir, const char *prefix, mode_t mode)
{
	struct short_text suffix;
	uint64_t random;

	if (getrandom(&random, sizeof(random), 0) < 0)
		return -1;
	text_format(suffix.text, sizeof(suffix.text), ".%" PRIx64, random);
	return create(draft, dir, prefix, suffix.text, mode);
}

int draft_commit(struct draft *draft, const char *target, enum draft_durability durability)
{
	/* A file server may report a failed write only when the file is closed. */
	if ((durability == DRAFT_SYNCED && fsync(draft->fd) < 0) ||
	    close(take_fd(&draft->fd)) < 0 ||
	    renameat(draft->dir, draft->name, draft->dir, target) < 0)
		return -1;
	draft->name[0] = '\0';
	return 0;
}

void draft_discard(struct draft *draft)
{
	int saved = errno;

	if (!draft->name[0])
		return;
	fd_close(&draft->fd);
	(void)unlinkat(draft->dir, draft->name, 0);
	draft->name[0] = '\0';
	errno = saved;
}

int draft_replace(int dir, const char *target, const void *data, size_t size,
		  enum draft_durability durability)
{
	AUTO_DRAFT struct draft draft = { 0 };

	if (create(&draft, dir, target, ".new", 0600) < 0 || fd_write_all(draft.fd, data, size) < 0)
		return -1;
	return draft_commit(&draft, target, durability);
}

/* A stored filter is a head, the recipe and the program. */
#include "launch/filter/stored.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/uio.h>

#include "lib/base/checksum.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/path.h"

#define FORMAT 1
/* A new filter takes the place of an old one, so the folder needs no cleaning. */
#define PLACES 256
#define DRAFT "draft"

struct head {
	uint32_t format, length, sum;
};

static struct head head_of(const struct ticket *ticket, uint32_t length)
{
	return (struct head){ FORMAT, length,
			      checksum_of(ticket->filter, length * sizeof(ticket->filter[0])) };
}

static struct short_text place_of(const struct recipe *recipe)
{
	struct short_text name;

	text_format(name.text, sizeof(name.text), "%02x",
		    checksum_of(recipe->data, recipe->size) % PLACES);
	return name;
}

static int open_private(int dir, const char *path, int flags)
{
	AUTO_CLOSE int fd = openat(dir, path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -1;
	errno = EPERM;
	return status.st_uid == 0 && !(status.st_mode & (S_IRWXG | S_IRWXO)) ? take_fd(&fd) : -1;
}

bool stored_filter_load(const char *folder, const struct recipe *recipe, struct ticket *ticket)
{
	AUTO_CLOSE int dir = open_private(AT_FDCWD, folder, O_PATH | O_DIRECTORY);
	AUTO_CLOSE int fd = dir < 0 ? -1 : open_private(dir, place_of(recipe).text, O_RDONLY);
	AUTO_FREE char *theirs = malloc(recipe->size);
	struct head head = { 0 }, expected;
	const struct iovec parts[] = { { &head, sizeof(head) },
				       { theirs, recipe->size },
				       { ticket->filter, sizeof(ticket->filter) } };
	ssize_t size = fd < 0 || !theirs ? -1 : readv(fd, parts, ARRAY_SIZE(parts));

	if (size < 0 || head.length == 0 || head.length > ARRAY_SIZE(ticket->filter) ||
	    (size_t)size != sizeof(head) + recipe->size + head.length * sizeof(ticket->filter[0]))
		return false;
	expected = head_of(ticket, head.length);
	if (memcmp(&head, &expected, sizeof(head)) != 0 ||
	    memcmp(theirs, recipe->data, recipe->size) != 0)
		return false;
	ticket->filter_length = head.length;
	return true;
}

/* There is no fsync(): a file that a crash has torn fails its checksum. */
static int replace(int dir, const struct recipe *recipe, const struct ticket *ticket)
{
	const struct head head = head_of(ticket, ticket->filter_length);
	AUTO_CLOSE int fd = -1;

	/* Of the logins that come at once, one writes and none waits. */
	if (flock(dir, LOCK_EX | LOCK_NB) < 0)
		return errno == EWOULDBLOCK ? 0 : -1;
	if (unlinkat(dir, DRAFT, 0) < 0 && errno != ENOENT)
		return -1;
	fd = open_private(dir, DRAFT, O_WRONLY | O_CREAT | O_EXCL);
	if (fd < 0 || fd_write_all(fd, &head, sizeof(head)) < 0 ||
	    fd_write_all(fd, recipe->data, recipe->size) < 0 ||
	    fd_write_all(fd, ticket->filter, head.length * sizeof(ticket->filter[0])) < 0)
		return -1;
	return renameat(dir, DRAFT, dir, place_of(recipe).text);
}

void stored_filter_save(const char *folder, const struct recipe *recipe,
			const struct ticket *ticket)
{
	AUTO_CLOSE int dir = mkdir(folder, 0700) == 0 || errno == EEXIST
				     ? open_private(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY)
				     : -1;

	if (dir < 0 || replace(dir, recipe, ticket) < 0)
		log_system(LOG_INFO, "cannot store the seccomp filter in %s: %s", folder,
			   errno == EPERM ? "it is not root's alone; delete it" : strerror(errno));
}

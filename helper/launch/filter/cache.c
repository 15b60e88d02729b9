/*
 * Compiled filters, kept for later logins. Each file is a head, the rules and the program. Whatever
 * goes wrong here only costs a compilation.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "launch/filter/rules.h"
#include "lib/base/checksum.h"
#include "lib/base/clock.h"
#include "lib/base/draft.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

/* A new filter takes the place of an old one, so the folder needs no cleaning. */
#define PLACES 256

/* Another build of this program, or of libseccomp, might compile the same rules differently. */
struct head {
	int64_t program_inode, program_changed;
	struct scmp_version libseccomp;
	uint32_t checksum;
};

static int make_head(struct head *head, const struct ticket *ticket, size_t filter_size)
{
	struct stat self;

	if (stat("/proc/self/exe", &self) < 0)
		return -1;
	*head = (struct head){ (int64_t)self.st_ino, clock_of(self.st_ctim), *seccomp_version(),
			       (uint32_t)checksum_add(CHECKSUM_START, ticket->filter,
						      filter_size) };
	return 0;
}

static size_t size_of(const struct rules *rules)
{
	return rules->count * sizeof(rules->list[0]);
}

static struct short_text place_of(const struct rules *rules)
{
	struct short_text name;

	text_format(
		name.text, sizeof(name.text), "%02x",
		(unsigned int)(checksum_add(CHECKSUM_START, rules->list, size_of(rules)) % PLACES));
	return name;
}

static int open_private(int dir, const char *path, int flags)
{
	AUTO_CLOSE int fd = openat(dir, path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -1;
	errno = EPERM;
	return status.st_uid == 0 && !(status.st_mode & (S_IRWXG | S_IRWXO)) ? take_fd(&fd) : -1;
}

bool stored_filter_load(const char *folder, const struct rules *rules, struct ticket *ticket)
{
	AUTO_CLOSE int dir = open_private(AT_FDCWD, folder, O_PATH | O_DIRECTORY);
	AUTO_CLOSE int fd = dir < 0 ? -1 : open_private(dir, place_of(rules).text, O_RDONLY);
	AUTO_FREE char *theirs = malloc(size_of(rules));
	struct head head, expected;
	const struct iovec parts[] = { { &head, sizeof(head) },
				       { theirs, size_of(rules) },
				       { ticket->filter, sizeof(ticket->filter) } };
	ssize_t size = fd < 0 || !theirs ? -1 : readv(fd, parts, ARRAY_SIZE(parts));
	ssize_t filter_size = size - (ssize_t)(sizeof(head) + size_of(rules));

	if (!theirs || filter_size <= 0 || make_head(&expected, ticket, (size_t)filter_size) < 0 ||
	    memcmp(&head, &expected, sizeof(head)) != 0 ||
	    memcmp(theirs, rules->list, size_of(rules)) != 0)
		return false;
	ticket->filter_length = (size_t)filter_size / sizeof(ticket->filter[0]);
	return true;
}

/* There is no fsync(): a file that a crash has torn fails its checksum. */
static int replace(int dir, const struct rules *rules, const struct ticket *ticket)
{
	const size_t filter_size = ticket->filter_length * sizeof(ticket->filter[0]);
	AUTO_DRAFT struct draft draft = { 0 };
	struct head head;

	/* Of the logins that come at once, one writes and none waits. */
	if (flock(dir, LOCK_EX | LOCK_NB) < 0)
		return errno == EWOULDBLOCK ? 0 : -1;
	if (make_head(&head, ticket, filter_size) < 0 ||
	    draft_open(&draft, dir, "draft", 0600) < 0 ||
	    fd_write_all(draft.fd, &head, sizeof(head)) < 0 ||
	    fd_write_all(draft.fd, rules->list, size_of(rules)) < 0 ||
	    fd_write_all(draft.fd, ticket->filter, filter_size) < 0)
		return -1;
	return draft_commit(&draft, place_of(rules).text, DRAFT_CACHED);
}

void stored_filter_save(const char *folder, const struct rules *rules, const struct ticket *ticket)
{
	AUTO_CLOSE int dir = mkdir(folder, 0700) == 0 || errno == EEXIST
				     ? open_private(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY)
				     : -1;

	if (dir < 0 || replace(dir, rules, ticket) < 0)
		log_system(LOG_INFO, "cannot store the seccomp filter in %s: %s", folder,
			   errno == EPERM ? "it is not root's alone; delete it" : strerror(errno));
}

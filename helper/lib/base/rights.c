/* Borrowing an account's rights over files. */
#include "lib/base/rights.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "lib/base/caps.h"
#include "lib/base/path.h"

int rights_set_file_ids(uid_t uid, gid_t gid)
{
	setfsgid(gid);
	setfsuid(uid);
	/* These two report no errors, but an invalid id makes them tell the current one. */
	if ((gid_t)setfsgid((gid_t)-1) == gid && (uid_t)setfsuid((uid_t)-1) == uid)
		return 0;
	errno = EPERM;
	return -1;
}

static int become(const struct rights *rights)
{
	if (setgroups(rights->group_count, rights->groups) < 0)
		return -1;
	return rights_set_file_ids(rights->uid, rights->gid);
}

static bool differs(const struct rights *rights)
{
	return rights->uid != 0 && geteuid() == 0;
}

int rights_borrow(const struct rights *rights)
{
	return differs(rights) ? become(rights) : 0;
}

int rights_return(const struct rights *rights)
{
	return differs(rights) ? become(&(struct rights){ .gid = getegid() }) : 0;
}

int rights_add(const struct rights *rights)
{
	struct caps caps;

	if (!differs(rights))
		return 0;
	return caps_get(&caps) < 0 || become(rights) < 0 ? -1 : caps_set(&caps);
}

int rights_end(const struct rights *rights, int result)
{
	int cause = errno;

	if (rights_return(rights) < 0)
		abort();
	errno = cause;
	return result;
}

int rights_open(const struct rights *rights, int dir, const char *path, int flags, uint64_t resolve)
{
	int fd = rights_end(rights,
			    rights_add(rights) < 0 ? -1 : path_open(dir, path, flags, resolve));

	return fd < 0 && path_is_refusal(errno) ? path_open(dir, path, flags, resolve) : fd;
}

int rights_resolve(const struct rights *rights, const char *path, char real[PATH_MAX])
{
	AUTO_CLOSE int fd = rights_open(rights, AT_FDCWD, path, O_PATH, 0);

	return fd < 0 ? -1 : path_canonical(fd, real);
}

int rights_unlock(const struct rights *rights, int dir)
{
	return differs(rights) && rights_own(rights, dir) ? caps_switch(CAP_DAC_OVERRIDE, true) : 0;
}

int rights_lock(const struct rights *rights)
{
	return differs(rights) ? caps_switch(CAP_DAC_OVERRIDE, false) : 0;
}

bool rights_own(const struct rights *rights, int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_uid == rights->uid;
}

bool rights_could_write(const struct rights *rights, int dir)
{
	struct stat status;
	bool writable;

	if (fstat(dir, &status) < 0 || status.st_uid == rights->uid)
		return true;
	if (!differs(rights) || (uid_t)setfsuid((uid_t)-1) == rights->uid)
		return rights_allow(dir, "", W_OK);
	writable = rights_borrow(rights) < 0 || rights_allow(dir, "", W_OK);
	return rights_return(rights) < 0 || writable;
}

bool rights_allow(int dir, const char *name, int mode)
{
	return faccessat(dir, name, mode, AT_EACCESS | AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) == 0;
}

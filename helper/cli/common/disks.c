/* The mounted file systems, and the user quotas that the kernel keeps on them. */
#include "cli/common/disks.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/dqblk_xfs.h>
#include <mntent.h>
#include <sys/quota.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "lib/base/array.h"
#include "lib/base/path.h"

#define QUOTA_BLOCK 512

static bool takes_quotas(const char *type)
{
	static const char *const types[] = { "ext2", "ext3", "ext4", "xfs", "f2fs", "tmpfs" };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (strcmp(type, types[i]) == 0)
			return true;
	return false;
}

static bool is_remote(const char *type)
{
	return fnmatch("@(autofs|nfs|nfs4|cifs|smb3|afs|ceph|lustre|gpfs|beegfs|9p|fuse|fuse.*)",
		       type, FNM_EXTMATCH) == 0;
}

const struct disk *disks_list(void)
{
	static struct disk *disks;
	static size_t count;
	static bool tried, whole;
	AUTO_FCLOSE FILE *table = tried ? NULL : fopen("/proc/self/mounts", "re");

	tried = true;
	while (table && !whole && ARRAY_GROW(disks, count)) {
		const struct mntent *entry = getmntent(table);
		struct disk *disk = &disks[count++];

		*disk = (struct disk){ 0 };
		whole = !entry;
		if (whole || !(disk->point = strdup(entry->mnt_dir)) ||
		    !(disk->source = strdup(entry->mnt_fsname)) ||
		    !(disk->type = strdup(entry->mnt_type)))
			break;
		disk->read_only = hasmntopt(entry, MNTOPT_RO);
		disk->remote = is_remote(disk->type) && strcmp(disk->point, "/") != 0;
		disk->has_shares =
			strcmp(disk->type, "autofs") == 0 && hasmntopt(entry, "indirect");
		disk->takes_quotas = takes_quotas(disk->type);
	}
	return whole ? disks : NULL;
}

/* Of several mounts in one place the last shows, but an automounter's may remove it again. */
static const struct disk *mounted_above(const struct disk *disk, const char *path)
{
	const struct disk *found = NULL;

	for (; disk->point; disk++)
		if (path_within(path, disk->point) &&
		    (!found || (!found->remote && strlen(disk->point) >= strlen(found->point))))
			found = disk;
	return found;
}

const struct disk *disk_of(const char *path)
{
	const struct disk *disks = disks_list(), *disk = NULL;
	char target[PATH_MAX];
	struct path_walk walk;

	for (path_walk_begin(&walk, path); disks && path_walk_next(&walk);) {
		disk = mounted_above(disks, walk.real);
		if ((disk && disk->remote) || (path_read_link(AT_FDCWD, walk.real, target) >= 0 &&
					       path_walk_follow(&walk, target) < 0))
			break;
	}
	return disk;
}

bool disk_is_full(const char *path)
{
	struct statvfs disk;

	/* A file system gives a total of 0 for what it does not limit. */
	return statvfs(path, &disk) == 0 &&
	       ((disk.f_blocks && disk.f_bavail * disk.f_frsize < 256 * KIB) ||
		(disk.f_files && disk.f_favail < 16));
}

static bool ask_kernel(int fd, unsigned int command, uid_t uid, void *answer)
{
	return syscall(SYS_quotactl_fd, fd, QCMD(command, USRQUOTA), uid, answer) == 0;
}

/* Every file system answers XFS's requests, and only those tell counting from enforcing. */
struct quota disk_quota(const struct disk *disk, uid_t uid)
{
	AUTO_CLOSE int fd = disk->takes_quotas ? open(disk->point, O_PATH | O_CLOEXEC) : -1;
	struct fs_quota_stat state = { 0 };
	struct fs_disk_quota its = { 0 };
	struct quota quota = { 0 };
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || !ask_kernel(fd, Q_XGETQSTAT, 0, &state))
		return quota;
	quota.device = status.st_dev;
	quota.enforced = state.qs_flags & FS_QUOTA_UDQ_ENFD;
	/* XFS has no record of an account with neither files nor limits. */
	quota.known = state.qs_flags & FS_QUOTA_UDQ_ACCT &&
		      (ask_kernel(fd, Q_XGETQUOTA, uid, &its) || errno == ENOENT);
	quota.bytes = (struct quota_amount){ (int64_t)(its.d_bcount * QUOTA_BLOCK),
					     (int64_t)(its.d_blk_softlimit * QUOTA_BLOCK),
					     (int64_t)(its.d_blk_hardlimit * QUOTA_BLOCK),
					     (uint32_t)its.d_btimer };
	quota.files = (struct quota_amount){ (int64_t)its.d_icount, (int64_t)its.d_ino_softlimit,
					     (int64_t)its.d_ino_hardlimit, (uint32_t)its.d_itimer };
	return quota;
}

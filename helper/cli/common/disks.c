/* The mounted file systems, and the user quotas that the kernel keeps on them. */
#include "cli/common/disks.h"

#include <fcntl.h>
#include <linux/dqblk_xfs.h>
#include <mntent.h>
#include <sys/quota.h>
#include <sys/syscall.h>

#include "lib/base/array.h"
#include "lib/base/path.h"

#define MAX_LINKS 40
#define QUOTA_BLOCK 512

int disks_read(struct disks *disks, struct error *err)
{
	AUTO_FCLOSE FILE *table = fopen("/proc/self/mounts", "re");
	const struct mntent *entry;

	if (!table)
		return fail_errno(err, "cannot read /proc/self/mounts");
	while ((entry = getmntent(table))) {
		struct disk *disk;

		if (!ARRAY_GROW(disks->items, disks->count))
			return fail_memory(err);
		disk = &disks->items[disks->count++];
		*disk = (struct disk){ strdup(entry->mnt_dir), strdup(entry->mnt_fsname),
				       strdup(entry->mnt_type), hasmntopt(entry, MNTOPT_RO) };
		if (!disk->point || !disk->source || !disk->type)
			return fail_memory(err);
	}
	return 0;
}

void disks_free(struct disks *disks)
{
	for (size_t i = 0; i < disks->count; i++) {
		free(disks->items[i].point);
		free(disks->items[i].source);
		free(disks->items[i].type);
	}
	free(disks->items);
	*disks = (struct disks){ 0 };
}

static bool has_type(const struct disk *disk, const char *types)
{
	char word[64];

	return text_format(word, sizeof(word), " %s ", disk->type) && strstr(types, word);
}

bool disk_takes_quotas(const struct disk *disk)
{
	return has_type(disk, " ext2 ext3 ext4 xfs f2fs jfs tmpfs ");
}

static bool is_local(const struct disk *disk)
{
	return disk_takes_quotas(disk) || has_type(disk, " btrfs zfs overlay ");
}

/* Of several mounts in one place, the last is the one that shows. */
static const struct disk *mounted_above(const struct disks *disks, const char *path)
{
	const struct disk *found = NULL;

	for (size_t i = 0; i < disks->count; i++)
		if (path_within(path, disks->items[i].point) &&
		    (!found || strlen(disks->items[i].point) >= strlen(found->point)))
			found = &disks->items[i];
	return found;
}

const struct disk *disks_find(const struct disks *disks, const char *path, char real[PATH_MAX])
{
	char ahead[PATH_MAX], target[PATH_MAX], *rest = ahead;
	int links = 0;

	text_format(ahead, sizeof(ahead), "%s", path);
	real[0] = '\0';
	for (const char *name; (name = strsep(&rest, "/"));) {
		size_t length = strlen(real);
		const struct disk *disk;
		ssize_t size;

		if (strcmp(name, "..") == 0 && length)
			*strrchr(real, '/') = '\0';
		if (!name[0] || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
			continue;
		text_format(real + length, PATH_MAX - length, "/%s", name);
		disk = mounted_above(disks, real);
		if (!disk || !is_local(disk) || links == MAX_LINKS ||
		    (size = readlink(real, target, sizeof(target) - 1)) <= 0)
			continue;
		links++;
		real[target[0] == '/' ? 0 : length] = '\0';
		text_format(target + size, sizeof(target) - (size_t)size, "/%s", rest ? rest : "");
		rest = memcpy(ahead, target, sizeof(ahead));
	}
	if (!real[0])
		text_format(real, PATH_MAX, "/");
	return mounted_above(disks, real);
}

static bool ask_kernel(int fd, unsigned int command, uid_t uid, void *answer)
{
	return syscall(SYS_quotactl_fd, fd, QCMD(command, USRQUOTA), uid, answer) == 0;
}

/* Every file system answers XFS's requests, and only those tell counting from enforcing. */
struct quota disk_quota(const struct disk *disk, uid_t uid)
{
	AUTO_CLOSE int fd = disk_takes_quotas(disk) ? open(disk->point, O_PATH | O_CLOEXEC) : -1;
	struct fs_quota_stat state = { 0 };
	struct fs_disk_quota its = { 0 };
	struct quota quota = { 0 };
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || !ask_kernel(fd, Q_XGETQSTAT, 0, &state))
		return quota;
	quota.device = status.st_dev;
	quota.enforced = state.qs_flags & FS_QUOTA_UDQ_ENFD;
	quota.by_project = state.qs_flags & FS_QUOTA_PDQ_ENFD;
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

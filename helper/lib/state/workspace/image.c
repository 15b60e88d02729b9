/* ext4 images and their loop devices. */
#include "lib/state/workspace/image.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/loop.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>
#include <sys/xattr.h>

#include "lib/base/clock.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"
#include "lib/state/workspace/tool.h"

#define LOOP_CONTROL "/dev/loop-control"
#define DEVICE_HINT "trusted.sandlock.loop"
#define FILLER "ballast"
#define SPARE "spare"
#define LOST_AND_FOUND "lost+found"
#define FILES_TO_MOUNT 3
#define BYTES_PER_FILE 8192
/* So that all the files of an image that was made without spare ones fit in. */
#define EXTRA_FILES 64
#define LOOP_TIMEOUT (2 * SECOND)
#define RETRY_PAUSE (2 * MSEC)
/* Where the two halves of the free block count lie in the file. */
#define SUPERBLOCK_FREE_LOW (1024 + 0xc)
#define SUPERBLOCK_FREE_HIGH (1024 + 0x158)

const char *image_lack(void)
{
	if (geteuid() != 0)
		return "only root can mount the disk image that keeps the cap";
	if (access(LOOP_CONTROL, R_OK | W_OK) < 0)
		return "the host has no loop devices (" LOOP_CONTROL ")";
	return tool_exists("mke2fs") ? NULL : "mke2fs is missing (install e2fsprogs)";
}

static int64_t journal_megabytes(int64_t cap)
{
	return MIN(MAX(cap / 64 / MIB, 4), 64);
}

int64_t image_size_for(int64_t cap)
{
	/* Inode tables and the kernel's reserve take about 5%. mke2fs wants twice the journal. */
	int64_t journal = journal_megabytes(cap) * MIB;

	cap = MIN(cap, INT64_MAX / 2);
	return roundup(MAX(cap + cap / 16 + journal + MIB, 3 * journal), MIB);
}

int image_create(int folder, const char *name, int64_t cap, struct error *err)
{
	AUTO_CLOSE int fd = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int64_t size = image_size_for(cap);
	char journal[32], files[32];

	text_format(journal, sizeof(journal), "size=%" PRId64, journal_megabytes(cap));
	text_format(files, sizeof(files), "%" PRId64,
		    MIN(size / BYTES_PER_FILE + EXTRA_FILES, INT32_MAX));
	/* Reserved now: a state disk that filled up later would mean I/O errors inside. */
	if (fd < 0 || (errno = posix_fallocate(fd, 0, size)) != 0)
		return fail_errno(err, "cannot reserve %s for max_disk", text_size(size).text);
	if (tool_run(folder,
		     TOOL("mke2fs", "-q", "-F", "-t", "ext4", "-b", "4096", "-N", files, "-I",
			  "256", "-m", "0", "-O", "^resize_inode", "-J", journal, "-E",
			  "nodiscard,lazy_itable_init=1,lazy_journal_init=1", name),
		     NULL, err) < 0)
		return -1;
	/* mke2fs zeroes blocks by punching holes. */
	if ((errno = posix_fallocate(fd, 0, size)) != 0)
		return fail_errno(err, "cannot reserve %s for max_disk", text_size(size).text);
	return 0;
}

/* The loop device keeps the file open, and so keeps the lock that was taken before it got it. */
static bool take(int image)
{
	return flock(image, LOCK_EX | LOCK_NB) == 0;
}

bool image_in_use(int folder, const char *name, int64_t timeout)
{
	AUTO_CLOSE int image = openat(folder, name, O_RDONLY | O_CLOEXEC);
	int64_t deadline = clock_now() + timeout;

	while (image >= 0 && !take(image))
		if (!clock_retry(RETRY_PAUSE, deadline))
			return true;
	return false;
}

static int open_device(int number, int flags, struct short_text *path)
{
	text_format(path->text, sizeof(path->text), "/dev/loop%d", number);
	return open(path->text, flags | O_CLOEXEC);
}

/*
 * The device detaches by itself when the last mount has gone. A class that logs in at once would
 * all be offered the same free one, hence the lock. EBUSY: some other program was faster.
 */
static int lock_control(void)
{
	AUTO_CLOSE int control = open(LOOP_CONTROL, O_RDWR | O_CLOEXEC);

	return control < 0 || flock(control, LOCK_EX) < 0 ? -1 : take_fd(&control);
}

static int attach_device(int control, int image, const char *label, struct short_text *path)
{
	struct loop_config config = { .fd = image, .info.lo_flags = LO_FLAGS_AUTOCLEAR };
	int number = control < 0 ? -1 : ioctl(control, LOOP_CTL_GET_FREE);
	AUTO_CLOSE int device = -1;

	text_format((char *)config.info.lo_file_name, LO_NAME_SIZE, "%s", label);
	device = number < 0 ? -1 : open_device(number, O_RDWR, path);
	if (device < 0 || ioctl(device, LOOP_CONFIGURE, &config) < 0)
		return -1;
	/* Only a hint, which spares find_device() a search. */
	(void)fsetxattr(image, DEVICE_HINT, &number, sizeof(number), 0);
	return take_fd(&device);
}

static int open_if_backed_by(int number, const struct stat *file, const char *label,
			     struct short_text *path)
{
	AUTO_CLOSE int device = open_device(number, O_RDONLY, path);
	struct loop_info64 info;

	if (device < 0 || ioctl(device, LOOP_GET_STATUS64, &info) < 0 ||
	    !text_starts((const char *)info.lo_file_name, label))
		return -1;
	return info.lo_inode == file->st_ino && info.lo_device == file->st_dev ? take_fd(&device)
									       : -1;
}

/* Two devices on one image would be two file systems that overwrite each other. */
static int find_device(int image, const char *label, struct short_text *path)
{
	AUTO_CLOSEDIR DIR *dev = opendir("/dev");
	struct dirent *entry;
	struct stat file;
	int number, device = -1;

	if (!dev || fstat(image, &file) < 0)
		return -1;
	if (fgetxattr(image, DEVICE_HINT, &number, sizeof(number)) == sizeof(number))
		device = open_if_backed_by(number, &file, label, path);
	while (device < 0 && (entry = path_next(dev)))
		if (entry->d_type == DT_BLK && text_starts(entry->d_name, "loop"))
			device = open_if_backed_by((int)strtol(entry->d_name + 4, NULL, 10), &file,
						   label, path);
	errno = EBUSY;
	return device;
}

static int open_or_attach(int folder, const char *name, struct short_text *path)
{
	AUTO_CLOSE int image = openat(folder, name, O_RDONLY | O_CLOEXEC), own = -1, control = -1;

	if (image < 0)
		return -1;
	if (!take(image))
		return find_device(image, "", path);
	fd_close(&image);
	/* A mount with a file open for writing cannot be made read-only, so it gets its own. */
	own = mount_clone(folder, "");
	image = own < 0 ? -1 : openat(own, name, O_RDWR | O_CLOEXEC);
	if (image < 0 || !take(image))
		return -1;
	control = lock_control();
	return attach_device(control, image, "", path);
}

int image_share(int image, struct short_text *path)
{
	int64_t deadline = clock_now() + LOOP_TIMEOUT;
	AUTO_CLOSE int control = lock_control();
	char label[LO_NAME_SIZE];
	struct stat file;
	int device;

	if (control < 0 || fstat(image, &file) < 0)
		return -1;
	/* A file that was written over must not be served from the old one's cache. */
	text_format(label, sizeof(label), "sandlock %jd %jd.%09ld", (intmax_t)file.st_size,
		    (intmax_t)file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
	device = find_device(image, label, path);
	while (device < 0 && (device = attach_device(control, image, label, path)) < 0 &&
	       (errno == EBUSY || errno == ENXIO) && clock_now() < deadline)
		clock_pause(RETRY_PAUSE);
	return device;
}

static int try_mount(int folder, const char *name)
{
	struct short_text path;
	AUTO_CLOSE int device = open_or_attach(folder, name, &path);

	if (device < 0)
		return -1;
	/* Zeroing the inode tables would punch holes in what was reserved. */
	return mount_new("ext4", MOUNT_OPTIONS("source", path.text, "noinit_itable", NULL),
			 MOUNT_INERT);
}

int image_mount(int folder, const char *name, struct error *err)
{
	int64_t deadline = clock_now() + LOOP_TIMEOUT;
	int mount;

	/* ENXIO: the device is on its way out. */
	while ((mount = try_mount(folder, name)) < 0 && (errno == EBUSY || errno == ENXIO) &&
	       clock_now() < deadline)
		clock_pause(RETRY_PAUSE);
	return mount < 0 ? fail_errno(err, "cannot mount the workspace's disk image") : mount;
}

bool image_is_crowded(int mount)
{
	struct statfs disk;

	return fstatfs(mount, &disk) == 0 && disk.f_ffree < FILES_TO_MOUNT;
}

bool image_lend_files(int mount)
{
	if (!image_is_crowded(mount) || unlinkat(mount, FILLER, 0) < 0)
		return false;
	(void)unlinkat(mount, SPARE, 0);
	/* If e2fsck has put something there it stays, and the mount says what it lacks. */
	(void)unlinkat(mount, LOST_AND_FOUND, AT_REMOVEDIR);
	return true;
}

bool image_is_fitted(int mount)
{
	return faccessat(mount, FILLER, F_OK, 0) == 0 && faccessat(mount, SPARE, F_OK, 0) == 0;
}

int64_t image_fit(int mount, int64_t cap, int64_t used, struct error *err)
{
	AUTO_CLOSE int filler = openat(mount, FILLER, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	struct statfs disk;
	struct stat file;
	int64_t size;

	/* They may be there already, and are needed only once the user has run out of files. */
	(void)mknodat(mount, SPARE, S_IFREG | 0600, 0);
	(void)mkdirat(mount, LOST_AND_FOUND, 0700);
	if (filler < 0 || fstat(filler, &file) < 0 || fstatfs(filler, &disk) < 0)
		return fail_errno(err, "cannot measure the workspace's disk");
	size = file.st_size + (int64_t)disk.f_bavail * IMAGE_BLOCK - MAX(cap - used, 0);
	size = MAX(size - size % IMAGE_BLOCK, 0);
	/* ENOSPC: it is full, which is all that the filler was for. */
	if ((size > file.st_size ? fallocate(filler, 0, 0, size) : ftruncate(filler, size)) < 0 &&
	    errno != ENOSPC)
		return fail_errno(err, "cannot fit the workspace's disk to max_disk");
	if (fsync(filler) < 0 || fstatfs(filler, &disk) < 0)
		return fail_errno(err, "cannot measure the workspace's disk");
	return (int64_t)disk.f_bfree + used / IMAGE_BLOCK;
}

int64_t image_free_blocks(int folder, const char *name, struct error *err)
{
	AUTO_CLOSE int fd = -1;
	uint32_t low, high;
	struct statfs disk;

	/* The superblock's count is brought up to date only by unmounting. */
	if (image_in_use(folder, name, 0)) {
		fd = image_mount(folder, name, err);
		if (fd < 0)
			return -1;
		if (fstatfs(fd, &disk) == 0)
			return (int64_t)disk.f_bfree;
	} else {
		fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
		if (fd >= 0 && pread(fd, &low, sizeof(low), SUPERBLOCK_FREE_LOW) == sizeof(low) &&
		    pread(fd, &high, sizeof(high), SUPERBLOCK_FREE_HIGH) == sizeof(high))
			return (int64_t)((uint64_t)le32toh(high) << 32 | le32toh(low));
	}
	return fail_errno(err, "cannot measure the workspace's disk");
}

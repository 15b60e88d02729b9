/*
 * The benchmark's floor: a PAM module that makes only the calls that its policy cannot do without,
 * with nothing to read, no helper and no supervisor. It is no sandbox. With the argument
 * `landlock` it makes the file rules and nothing else. With `helper` it also runs a program that
 * does nothing: the least that it costs to keep the mounts' code out of the host.
 */
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <security/pam_modules.h>
#include <security/pam_modutil.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/base/fd.h"
#include "lib/base/landlock.h"
#include "lib/base/mount.h"

#define EXPORT __attribute__((visibility("default")))
#define DENY(call)                                                                                 \
	BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM)

static bool landlock_only;
static const char *home;

static void must(long result)
{
	if (result < 0)
		abort();
}

static void show_smaller_machine(void)
{
	static const char *const files[] = { "/proc/meminfo", "/proc/cpuinfo", "/proc/stat",
					     "/sys/devices/system/cpu/online" };
	static const char text[] = "MemTotal: 1048576 kB\n";
	AUTO_CLOSE int store = mount_new("tmpfs", MOUNT_OPTIONS("size", "1m"), MOUNT_INERT);

	must(mount_attach(store, AT_FDCWD, "/mnt"));
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		AUTO_CLOSE int fd =
			openat(store, basename(files[i]), O_WRONLY | O_CREAT | O_CLOEXEC, 0444);
		AUTO_CLOSE int mount = mount_clone(fd, "");

		must(fd_write_all(fd, text, sizeof(text) - 1));
		must(mount_attach(mount, AT_FDCWD, files[i]));
	}
}

/* Landlock does not govern chmod() and its like; read-only mounts do. */
static void make_the_rest_read_only(void)
{
	const char *const writable[] = { home, "/tmp", "/dev", "/proc" };
	int mounts[ARRAY_SIZE(writable)];

	for (size_t i = 0; i < ARRAY_SIZE(writable); i++)
		mounts[i] = mount_clone(AT_FDCWD, writable[i]);
	must(mount_restrict(AT_FDCWD, "/", MOUNT_ATTR_RDONLY));
	for (size_t i = 0; i < ARRAY_SIZE(writable); i++) {
		must(mount_attach(mounts[i], AT_FDCWD, writable[i]));
		fd_close(&mounts[i]);
	}
}

static void restrict_files(void)
{
	const char *const folders[] = { home, "/tmp", "/dev", "/usr", "/etc", "/proc", "/sys" };
	const size_t writable = 3;
	uint64_t all = landlock_offered().files;
	AUTO_CLOSE int ruleset = landlock_create(&(struct landlock_handled){ .files = all });

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		AUTO_CLOSE int fd = open(folders[i], O_PATH | O_CLOEXEC);

		must(landlock_allow_file(ruleset, fd, true, i < writable ? all : FS_READ));
	}
	must(syscall(SYS_landlock_restrict_self, ruleset, 0));
}

static void install_filter(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), DENY(mount), DENY(setns), DENY(bpf),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};

	must(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
		     &(struct sock_fprog){ ARRAY_SIZE(code), code }));
}

/* Once: sshd's children fork again. */
static void in_child(void)
{
	if (!home)
		return;
	if (!landlock_only) {
		must(mount_unshare());
		show_smaller_machine();
		make_the_rest_read_only();
	}
	must(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L));
	restrict_files();
	if (!landlock_only)
		install_filter();
	home = NULL;
}

static int run_empty_helper(void)
{
	char path[] = "/bin/true";
	pid_t pid;

	if (posix_spawn(&pid, path, NULL, NULL, (char *[]){ path, NULL }, (char *[]){ NULL }) != 0)
		return -1;
	return waitpid(pid, NULL, 0);
}

EXPORT int pam_sm_open_session(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
	const struct group *students = pam_modutil_getgrnam(pamh, "students");
	const struct passwd *account;
	const char *user = "";
	gid_t groups[64];
	int count = ARRAY_SIZE(groups);
	struct stat policy;

	(void)flags;
	landlock_only = argc > 0 && strcmp(argv[0], "landlock") == 0;
	if (pam_get_item(pamh, PAM_USER, (const void **)&user) != PAM_SUCCESS || !students ||
	    !(account = pam_modutil_getpwnam(pamh, user)) ||
	    getgrouplist(user, account->pw_gid, groups, &count) < 0 ||
	    stat(SANDLOCK_CONF, &policy) < 0)
		return PAM_SESSION_ERR;
	for (int i = 0; i < count; i++)
		if (groups[i] == students->gr_gid)
			home = account->pw_dir;
	if (argc > 0 && strcmp(argv[0], "helper") == 0 && run_empty_helper() < 0)
		return PAM_SESSION_ERR;
	return !home || pthread_atfork(NULL, NULL, in_child) == 0 ? PAM_SUCCESS : PAM_SESSION_ERR;
}

EXPORT int pam_sm_close_session(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
	(void)pamh;
	(void)flags;
	(void)argc;
	(void)argv;
	return PAM_SUCCESS;
}

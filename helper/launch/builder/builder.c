/* What the steps of building the walls share: the account's rights, and the choice of /dev/shm. */
#include "launch/builder/builder.h"
#include "launch/builder/lookup.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"

#include <string.h>

#define TERMINALS_WITHOUT_CAP 1024

int builder_as_user(struct builder *b)
{
	if (rights_borrow(&b->user) < 0)
		return fail_errno(b->err, "cannot take the rights of %s", b->spec->account.name);
	return 0;
}

int builder_as_self(struct builder *b)
{
	return rights_return(&b->user) < 0 ? fail_errno(b->err, "cannot take root's rights back")
					   : 0;
}

int builder_look_up(struct builder *b, const char *path, int *fd)
{
	int cause;

	if (builder_as_user(b) < 0)
		return -1;
	*fd = lookup_path(b->spec, path);
	cause = errno;
	if (builder_as_self(b) < 0)
		return -1;
	errno = cause;
	return 0;
}

bool builder_restricts_gpus(const struct builder *b)
{
	static const char *const signs[] = { NVIDIA_DIR, "/dev/nvidiactl", "/dev/nvidia0",
					     "/dev/dri" };

	if (builder_given(b, SET_GPU_DEVICES))
		return spec_number(b->spec, SET_GPU_DEVICES) != GPUS_ALL;
	for (size_t i = 0; spec_has_allow_list(b->spec) && i < ARRAY_SIZE(signs); i++)
		if (access(signs[i], F_OK) == 0)
			return true;
	return false;
}

int64_t builder_own_terminals(const struct builder *b)
{
	if (spec_limited(b->spec, SET_MAX_TERMINALS))
		return spec_number(b->spec, SET_MAX_TERMINALS);
	/* The host's /dev/ptmx works only in a mount of all /dev, which would open every device. */
	return builder_opens_containers(b) && spec_has_allow_list(b->spec) ? TERMINALS_WITHOUT_CAP
									   : 0;
}

int builder_replace(struct builder *b, int mount, int dir, const char *path)
{
	return rights_end(&b->user,
			  rights_add(&b->user) < 0 ? -1 : mount_replace(mount, dir, path));
}

int builder_show_supervisor(struct builder *b, enum shared_fd which, int mount)
{
	int *kept = &b->walls->shared.fds[which];

	/* One that counts no IPC has no place for these either. */
	if (*kept >= 0 || b->walls->ipc_uncounted)
		return 0;
	return (*kept = fcntl(mount, F_DUPFD_CLOEXEC, 0)) < 0 ? -1 : 0;
}

/* The caller of a run expects to find there afterwards what it has written. */
static bool run_uses_host_shm(const struct spec *spec)
{
	const struct setting_value *writable = spec_value(spec, SET_FS_WRITABLE);
	char shm[PATH_MAX], real[PATH_MAX];

	path_resolve("/dev/shm", shm);
	for (size_t i = 0; i < writable->count; i++) {
		path_resolve(writable->strings[i], real);
		if (strcmp(real, shm) == 0)
			return true;
	}
	return getcwd(real, sizeof(real)) && strcmp(real, shm) == 0;
}

void builder_choose_shm(struct builder *b)
{
	b->keeps_host_shm =
		b->walls->ipc_uncounted ||
		(b->spec->kind == SPEC_RUN && builder_wants_shm(b) && run_uses_host_shm(b->spec));
}

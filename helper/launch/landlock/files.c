/* The allow-list: fs_readable and fs_writable. */
#include "launch/builder/lookup.h"
#include "launch/landlock/rules.h"
#include "lib/base/path.h"
#include "lib/spec/uids.h"
#include "lib/state/history/store.h"

/* Where gpu_devices is given, it alone opens GPUs. */
static bool is_withheld_gpu(const struct builder *b, int fd)
{
	char path[PATH_MAX];

	return b->guard_gpus && builder_given(b, SET_GPU_DEVICES) &&
	       path_canonical(fd, path) == 0 && gpu_is_guarded(b, path);
}

static int allow_listed(struct builder *b, enum setting_id id, uint64_t rights)
{
	const struct setting_value *list = spec_value(b->spec, id);

	for (size_t i = 0; i < list->count; i++) {
		const char *path = list->strings[i];
		AUTO_CLOSE int fd = lookup_path(b->spec, path);

		b->cause = (struct cause){ id, i };
		/* Left out, a writable path could stay in a mount from which programs run. */
		if (fd < 0 && lookup_was_starved(errno))
			return fail_errno(b->err, "%s: cannot look up %s", setting_name(id), path);
		if (fd < 0)
			ticket_warn(b->ticket, "%s: %s is left out: %s", setting_name(id), path,
				    lookup_strerror(errno));
		else if (is_withheld_gpu(b, fd))
			ticket_warn(b->ticket, "%s: %s is left to gpu_devices", setting_name(id),
				    path);
		else if (files_allow_open(b, fd, path, rights) < 0)
			return -1;
	}
	return 0;
}

static int allow_ipc(struct builder *b)
{
	bool of_host = spec_allows(b->spec, ALLOW_HOST_IPC);
	enum setting_id shm = of_host ? SET_ALLOW : builder_shm_setting(b);

	/* max_memory must not open a /dev/shm that the allow-list would keep closed. */
	if (shm == SET_MAX_MEMORY && !spec_number(b->spec, SET_FS_BASE) &&
	    !(grants_rights_at(&b->grants, "/dev/shm") & FS_WRITE_FILE))
		shm = SET_COUNT;
	b->cause = (struct cause){ shm, SIZE_MAX };
	if (shm != SET_COUNT && files_allow_if_present(b, "/dev/shm", FS_EVERYTHING) < 0)
		return -1;
	b->cause.setting = of_host ? SET_ALLOW : SET_COUNT;
	return b->has_queues ? files_allow_if_present(b, MQUEUE_DIR, FS_EVERYTHING) : 0;
}

/* What the sandbox was given for itself is of no use unless it can write there. */
static int allow_own(struct builder *b)
{
	static const char *const tmp[] = { "/tmp", "/var/tmp" };
	const char *workdir = spec_value(b->spec, SET_WORKDIR)->text;

	b->cause.setting = SET_PRIVATE_TMP;
	for (size_t i = 0; b->has_private_tmp && i < ARRAY_SIZE(tmp); i++)
		if (files_allow_if_present(b, tmp[i], FS_EVERYTHING) < 0)
			return -1;
	if (allow_ipc(b) < 0)
		return -1;
	b->cause.setting = SET_WORKDIR;
	return b->has_workdir ? files_allow_if_present(b, workdir, FS_EVERYTHING) : 0;
}

static int allow_binds(struct builder *b)
{
	const struct setting_value *list = spec_value(b->spec, SET_BINDS);
	struct bind bind;

	for (size_t i = 0; b->has_mounts && i < list->count; i++) {
		b->cause = (struct cause){ SET_BINDS, i };
		if (bind_parse(&bind, list->strings[i], b->err) < 0 ||
		    files_allow_if_present(b, bind.target,
					   bind.writable ? FS_EVERYTHING : FS_READ) < 0)
			return -1;
	}
	return 0;
}

/*
 * For `sandlock explain` and `history`. Each account's folder has an ACL that says who may read it.
 * An exam goes without, since the records hold names that the account gave its processes
 * beforehand.
 */
static int allow_history(struct builder *b)
{
	char path[PATH_MAX];

	if (b->spec->kind != SPEC_LOGIN || b->spec->timing.final_timed)
		return 0;
	if (files_allow_if_present(b, SEEN_GROUPS_FOLDER, FS_READ_DIR) < 0)
		return -1;
	if (b->spec->history == 0 ||
	    !text_format(path, sizeof(path), "%s/" HISTORY_FOLDER, b->spec->state_dir))
		return 0;
	return files_allow_if_present(b, path, FS_READ_FILE | FS_READ_DIR);
}

int files_allow(struct builder *b)
{
	const char *control_dir = b->walls->control_dir;
	int64_t base = spec_number(b->spec, SET_FS_BASE);

	if (!b->handled.files || !spec_has_allow_list(b->spec)) {
		b->cause.setting = SET_COUNT;
		return files_allow_if_present(b, "/", FS_EVERYTHING) < 0 ? -1 : allow_own(b);
	}
	if (allow_listed(b, SET_FS_READABLE, FS_READ) < 0 ||
	    allow_listed(b, SET_FS_WRITABLE, FS_EVERYTHING) < 0 || allow_own(b) < 0 ||
	    allow_binds(b) < 0)
		return -1;
	b->cause.setting = SET_FS_BASE;
	if ((base ? files_allow_base(b) : files_allow_ways(b)) < 0 ||
	    (base == FS_BASE_FULL && files_allow_full(b) < 0))
		return -1;
	if (files_allow_named(b) < 0)
		return -1;
	b->cause.setting = SET_COUNT;
	if (control_dir && files_allow_if_present(b, control_dir, FS_READ | FS_RESOLVE_UNIX) < 0)
		return -1;
	if (allow_history(b) < 0)
		return -1;
	return files_allow_command(b);
}

/* The file systems that a confined account can write, and whether a quota bounds it there. */
#include "cli/common/disks.h"
#include "cli/check/parts.h"
#include "launch/builder/lookup.h"
#include "lib/spec/path.h"

struct visit {
	struct check *check;
	const struct spec *spec;
	const struct disk *disks;
	/* The file systems that have been judged for this account. */
	const struct disk *judged[64];
	size_t count;
};

/* Whether a line in sshd's stack has pam_setquota set limits there. */
static bool is_set_at_login(const struct check *check, const struct disk *disk)
{
	const struct stack *stack = stacks_in_force(&check->stacks, "sshd");

	for (size_t i = 0; stack && i < stack->count; i++) {
		const struct stack_line *line = &stack->lines[i];
		const char *fs = disk->point;

		for (size_t j = 0; j < line->word_count; j++)
			if (text_starts(line->words[j], "fs="))
				fs = line->words[j] + strlen("fs=");
		if (stack_line_loads(line, "pam_setquota.so") &&
		    (strcmp(fs, disk->point) == 0 || strcmp(fs, disk->source) == 0))
			return true;
	}
	return false;
}

static void judge_quota(const struct visit *visit, const struct disk *disk, const char *label,
			const char *fix)
{
	struct quota quota = disk_quota(disk, visit->spec->account.uid);
	bool limited = quota.bytes.soft || quota.bytes.hard || quota.files.soft || quota.files.hard;

	if (!fix && strcmp(disk->type, "tmpfs") == 0)
		fix = "keep that folder on a disk with quotas, or close it";
	if (!quota.enforced)
		finding_fix(
			add_warning(visit->check,
				    "%s (%s) has no user quota in force, so one account can fill "
				    "it through %s",
				    disk->point, disk->type, label),
			"%s",
			fix ? fix
			    : "turn user quotas on there, as \"Disk quotas\" in recipes.md shows");
	else if (!quota.known)
		add_note(visit->check, "%s has user quotas, which only root can read", disk->point);
	else if (quota.bytes.hard && quota.files.hard)
		add_ok(visit->check, "a user quota bounds the account on %s", disk->point);
	else if (!limited && is_set_at_login(visit->check, disk))
		add_note(
			visit->check,
			"the account has no quota on %s yet; pam_setquota should set it at a login",
			disk->point);
	else
		finding_fix(
			add_warning(
				visit->check,
				"%s has user quotas, but the account has no hard limit on %s there",
				disk->point, quota.bytes.hard ? "files" : "space"),
			"add `session optional pam_setquota.so fs=%s bsoftlimit=2097152 "
			"bhardlimit=2097152 isoftlimit=100000 ihardlimit=100000%s` to the session "
			"stacks that have " MODULE_NAME ", with your own limits (in KiB and files)",
			disk->point, limited ? " overwrite=1" : "");
}

/* Whether the account's writes there miss the host's folder, whatever the allow-list says. */
static bool is_covered(const struct spec *spec, const char *path)
{
	return check_setting_holds(spec, SET_FS_DENIED, path) ||
	       check_setting_holds(spec, SET_WORKDIR, path) ||
	       (spec_limited(spec, SET_PRIVATE_TMP) &&
		(path_within(path, "/tmp") || path_within(path, "/var/tmp")));
}

/* Without an allow-list every place is open. */
static bool is_open(const struct spec *spec, const char *path)
{
	return (!spec_has_allow_list(spec) || check_setting_holds(spec, SET_FS_WRITABLE, path)) &&
	       !is_covered(spec, path);
}

/* `label` is the same for all accounts, so that a class makes one finding. `fix` may be NULL. */
static void judge_path(struct visit *visit, const char *path, const char *label, const char *fix)
{
	const struct disk *disk = disk_of(path);

	if (!disk || disk->read_only || visit->count == ARRAY_SIZE(visit->judged))
		return;
	for (size_t i = 0; i < visit->count; i++)
		if (visit->judged[i] == disk)
			return;
	visit->judged[visit->count++] = disk;
	if (disk->takes_quotas)
		judge_quota(visit, disk, label, fix);
	else
		add_note(visit->check,
			 "the quotas for %s cannot be seen from here, on %s: set them with that "
			 "file system's own tools, or on its server",
			 label, disk->type);
}

static bool is_kernel_folder(const char *path)
{
	return path_within(path, "/dev") || path_within(path, "/proc") ||
	       path_within(path, "/sys") || path_within(path, "/run");
}

static void judge_written(struct visit *visit, const char *written)
{
	struct error ignored; /* spec_finish() reports it */
	char path[PATH_MAX];

	if (path_expand(path, sizeof(path), written, &visit->spec->account, &ignored) == 0 &&
	    !is_covered(visit->spec, path) && !is_kernel_folder(path))
		judge_path(visit, path, written[0] == '~' ? "the homes" : written, NULL);
}

static void judge_public(struct visit *visit)
{
	const char *fix = "set private_tmp, as in private_tmp = \"256M\"";
	const struct spec *spec = visit->spec;
	struct stat top;

	if (is_open(spec, "/tmp"))
		judge_path(visit, "/tmp", "/tmp", fix);
	if (is_open(spec, "/var/tmp"))
		judge_path(visit, "/var/tmp", "/var/tmp", fix);
	if (!spec_limited(spec, SET_PRIVATE_TMP) && !spec_limited(spec, SET_MAX_MEMORY) &&
	    (is_open(spec, "/dev/shm") || spec_number(spec, SET_FS_BASE)))
		judge_path(visit, "/dev/shm", "/dev/shm", fix);
	/* Such as /scratch. */
	for (const struct disk *disk = visit->disks; disk->point; disk++)
		if (disk->takes_quotas && !is_kernel_folder(disk->point) &&
		    is_open(spec, disk->point) && check_may_look(disk->point) &&
		    stat(disk->point, &top) == 0 && top.st_mode & S_IWOTH)
			judge_path(visit, disk->point, disk->point, NULL);
}

static void judge_paths(struct visit *visit, const char *state_dir)
{
	const struct spec *spec = visit->spec;
	const struct setting_value *writable = spec_value(spec, SET_FS_WRITABLE);
	char mailbox[PATH_MAX];
	struct bind bind;

	if (is_open(spec, spec->account.home))
		judge_written(visit, "~");
	judge_public(visit);
	for (size_t i = 0; i < writable->count; i++)
		judge_written(visit, writable->strings[i]);
	for (size_t i = 0; lookup_bind(spec, i, &bind); i++)
		if (bind.writable)
			judge_written(visit, bind.source);
	text_format(mailbox, sizeof(mailbox), "/var/mail/%s", spec->account.name);
	if ((is_open(spec, mailbox) || spec_number(spec, SET_FS_BASE) == FS_BASE_FULL) &&
	    check_may_look(mailbox) && access(mailbox, F_OK) == 0)
		judge_written(visit, "/var/mail/%u");
	if (spec_value(spec, SET_WORKDIR)->text && !spec_limited(spec, SET_MAX_DISK))
		judge_path(visit, state_dir, "its workspace in state_dir",
			   "set max_disk, as in max_disk = \"100M\"");
}

void check_disks(struct check *check, const struct spec *spec)
{
	const char *state_dir = spec->state_dir ? spec->state_dir : DEFAULT_STATE_DIR;
	enum area area = check->report.area;
	struct visit visit = { .check = check, .spec = spec, .disks = disks_list() };

	if (check->candidate || !spec_number(spec, SET_ENFORCE))
		return;
	check->report.area = AREA_DISKS;
	if (visit.disks)
		judge_paths(&visit, state_dir);
	else
		add_note(check, "quotas were not checked: cannot read /proc/self/mounts");
	if (disk_is_full(state_dir))
		finding_fix(
			add_warning(check,
				    "the disk of %s is full, so the history misses events and no "
				    "new workspace can be made",
				    state_dir),
			"make room there; `df` and `df -i` show whether space or files ran out");
	check->report.area = area;
}

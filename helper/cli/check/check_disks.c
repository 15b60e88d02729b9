/* The shared file systems that a confined account can write, and whether a quota bounds it there.
 */
#include "cli/check/check_parts.h"
#include "cli/common/scratch.h"
#include "lib/spec/bind.h"
#include "lib/spec/path.h"

#define DEFAULT_START_UID 1000
#define QUOTA_LINE                                                                                 \
	"session optional pam_setquota.so fs=%s bsoftlimit=2097152 bhardlimit=2097152 "            \
	"isoftlimit=100000 ihardlimit=100000"

struct visit {
	struct check *check;
	const struct spec *spec;
	/* The file systems that have been judged for this account. */
	const struct disk *judged[64];
	size_t count;
};

static bool same_file_system(const struct disk *one, const struct disk *other)
{
	return one == other ||
	       (text_starts(one->source, "/dev/") && strcmp(one->source, other->source) == 0);
}

static const struct disk *other_mount(const struct disks *disks, const struct disk *disk)
{
	for (const struct disk *other = disks->items; other < disks->items + disks->count; other++)
		if (other != disk && same_file_system(other, disk))
			return other;
	return NULL;
}

static bool has_limit(const struct quota *quota)
{
	return quota->bytes.soft || quota->bytes.hard || quota->files.soft || quota->files.hard;
}

static const char *argument_of(const struct stack_line *line, const char *key)
{
	for (size_t i = line->word_count; i-- > 0;)
		if (text_starts(line->words[i], key))
			return line->words[i] + strlen(key);
	return NULL;
}

static int64_t number_of(const struct stack_line *line, const char *key, int64_t otherwise)
{
	const char *text = argument_of(line, key);

	return text ? strtoll(text, NULL, 10) : otherwise;
}

static bool line_sets_quota(const struct visit *visit, const struct stack_line *line,
			    const struct disk *disk)
{
	const struct account *account = &visit->spec->account;
	int64_t first = number_of(line, "startuid=", DEFAULT_START_UID);
	int64_t last = number_of(line, "enduid=", 0);
	const char *fs = argument_of(line, "fs=");
	const struct disk *named;
	char real[PATH_MAX];

	if (!stack_line_loads(line, "pam_setquota.so") || account->uid < first ||
	    (first && last >= first && account->uid > last))
		return false;
	if (fs && strcmp(fs, disk->source) == 0)
		return true;
	named = disks_find(visit->check->disks, fs ? fs : account->home, real);
	return named && same_file_system(named, disk) && (!fs || strcmp(real, named->point) == 0);
}

/* An account that has not logged in yet gets its limits from pam_setquota when it does. */
static void foresee_login(const struct visit *visit, const struct disk *disk, struct quota *quota)
{
	const struct stack *stack = stacks_in_force(&visit->check->stacks, "sshd");

	for (size_t i = 0; stack && i < stack->count; i++) {
		const struct stack_line *line = &stack->lines[i];

		/* It refuses a hard limit without a soft one. */
		if (!line_sets_quota(visit, line, disk) ||
		    (has_limit(quota) && number_of(line, "overwrite=", 0) != 1) ||
		    !argument_of(line, "bsoftlimit=") != !argument_of(line, "bhardlimit=") ||
		    !argument_of(line, "isoftlimit=") != !argument_of(line, "ihardlimit="))
			continue;
		quota->bytes.hard = number_of(line, "bhardlimit=", quota->bytes.hard / KIB) * KIB;
		quota->files.hard = number_of(line, "ihardlimit=", quota->files.hard);
	}
}

/* `bound` is a setting that would give the account a limited folder instead, or SET_COUNT. */
static void report_no_quota(struct report *report, const struct disk *disk, const char *label,
			    enum setting_id bound)
{
	struct finding *finding = report_add(
		report, LEVEL_WARNING,
		"%s (%s) has no user quota in force, so one account can fill it through %s",
		disk->point, disk->type, label);

	if (bound == SET_PRIVATE_TMP)
		finding_fix(finding, "set private_tmp, as in private_tmp = \"256M\"");
	else if (bound == SET_MAX_DISK)
		finding_fix(finding, "set max_disk, as in max_disk = \"100M\"");
	else if (strcmp(disk->type, "tmpfs") == 0)
		finding_fix(finding, "keep that folder on a disk with quotas, or close it");
	else
		finding_fix(finding,
			    "turn user quotas on for %s, as \"Disk quotas\" in recipes.md shows",
			    disk->point);
}

static void judge_quota(const struct visit *visit, const struct disk *disk, const char *label,
			enum setting_id bound)
{
	struct quota quota = disk_quota(disk, visit->spec->account.uid);
	struct report *report = &visit->check->report;

	foresee_login(visit, disk, &quota);
	if (!quota.enforced && quota.by_project)
		report_add(report, LEVEL_NOTE,
			   "%s has project quotas and no user quota; see that a project bounds %s",
			   disk->point, label);
	else if (!quota.enforced)
		report_no_quota(report, disk, label, bound);
	else if (!quota.known)
		report_add(report, LEVEL_NOTE,
			   "%s has user quotas, but the limits could not be read; only root can "
			   "read those of other accounts",
			   disk->point);
	else if (quota.bytes.hard > 0 && quota.files.hard > 0)
		report_add(report, LEVEL_OK, "a user quota bounds the account on %s", disk->point);
	else
		finding_fix(report_add(report, LEVEL_WARNING,
				       "%s has user quotas, but the account has no hard limit on "
				       "%s there",
				       disk->point, quota.bytes.hard > 0 ? "files" : "space"),
			    "add `" QUOTA_LINE "%s` to the session stacks that have " MODULE_NAME
			    ", with your own limits (in KiB and files)",
			    disk->point, has_limit(&quota) ? " overwrite=1" : "");
}

/* The kernel's interface to quotas says nothing about these. */
static const char *describe_unseen(const char *type)
{
	if (strcmp(type, "btrfs") == 0)
		return "it has no user quotas; give each account a subvolume with a qgroup limit";
	if (strcmp(type, "zfs") == 0)
		return "`zfs userspace` shows them, and `zfs set userquota@NAME=2G` sets one";
	if (strcmp(type, "autofs") == 0)
		return "it is not mounted now; see to the quotas where the files are kept";
	if (text_starts(type, "nfs") || strcmp(type, "cifs") == 0)
		return "set them on the file server";
	return "use that file system's own tools";
}

static bool is_within(const struct spec *spec, const char *path, const char *written)
{
	struct error ignored;
	char top[PATH_MAX];

	return written && path_expand(top, sizeof(top), written, &spec->account, &ignored) == 0 &&
	       path_within(path, top);
}

static bool is_listed(const struct spec *spec, enum setting_id id, const char *path)
{
	for (size_t i = 0; i < spec_value(spec, id)->count; i++)
		if (is_within(spec, path, spec_value(spec, id)->strings[i]))
			return true;
	return false;
}

/* Whether the account's writes there miss the host's folder, whatever the allow-list says. */
static bool is_covered(const struct spec *spec, const char *path)
{
	return is_listed(spec, SET_FS_DENIED, path) ||
	       is_within(spec, path, spec_value(spec, SET_WORKDIR)->text) ||
	       (spec_limited(spec, SET_PRIVATE_TMP) &&
		(path_within(path, "/tmp") || path_within(path, "/var/tmp")));
}

/* Without an allow-list every place is open. */
static bool is_open(const struct spec *spec, const char *path)
{
	bool walled = spec_value(spec, SET_FS_WRITABLE)->given ||
		      spec_value(spec, SET_FS_READABLE)->given;

	return (!walled || is_listed(spec, SET_FS_WRITABLE, path)) && !is_covered(spec, path);
}

/* `written` is the same for all accounts, so that a class makes one finding. */
static void judge_path(struct visit *visit, const char *path, const char *written,
		       enum setting_id bound)
{
	const struct disks *disks = visit->check->disks;
	const char *label = written[0] == '~' ? "the homes" : written;
	char real[PATH_MAX];
	const struct disk *disk = disks_find(disks, path, real);

	if (!disk || disk->read_only || visit->count == ARRAY_SIZE(visit->judged))
		return;
	for (size_t i = 0; i < visit->count; i++)
		if (same_file_system(visit->judged[i], disk))
			return;
	visit->judged[visit->count++] = disk;
	if (!disk_takes_quotas(disk)) {
		report_add(&visit->check->report, LEVEL_NOTE,
			   "the quotas for %s cannot be seen from here, on %s: %s", label,
			   disk->type, describe_unseen(disk->type));
		return;
	}
	/* A mount of the account's own is shared only if it is part of a larger one. */
	if (path_is_personal(written) && strcmp(disk->point, real) == 0)
		disk = other_mount(disks, disk);
	if (disk)
		judge_quota(visit, disk, label, bound);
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
		judge_path(visit, path, written, SET_COUNT);
}

static void judge_temporary(struct visit *visit)
{
	static const char *const folders[] = { "/tmp", "/var/tmp" };
	const struct spec *spec = visit->spec;

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (is_open(spec, folders[i]))
			judge_path(visit, folders[i], folders[i], SET_PRIVATE_TMP);
	if (!spec_limited(spec, SET_PRIVATE_TMP) && !spec_limited(spec, SET_MAX_MEMORY) &&
	    (is_open(spec, "/dev/shm") || spec_number(spec, SET_FS_BASE)))
		judge_path(visit, "/dev/shm", "/dev/shm", SET_PRIVATE_TMP);
}

/* Such as /scratch. */
static void judge_public_mounts(struct visit *visit)
{
	const struct disks *disks = visit->check->disks;
	struct stat top;

	for (const struct disk *disk = disks->items; disk < disks->items + disks->count; disk++)
		if (disk_takes_quotas(disk) && !is_kernel_folder(disk->point) &&
		    is_open(visit->spec, disk->point) && stat(disk->point, &top) == 0 &&
		    top.st_mode & S_IWOTH)
			judge_path(visit, disk->point, disk->point, SET_COUNT);
}

static void judge_paths(struct visit *visit, const char *state_dir)
{
	const struct spec *spec = visit->spec;
	const struct setting_value *writable = spec_value(spec, SET_FS_WRITABLE);
	const struct setting_value *binds = spec_value(spec, SET_BINDS);
	char mailbox[PATH_MAX];
	struct error ignored;
	struct bind bind;

	if (is_open(spec, spec->account.home))
		judge_written(visit, "~");
	judge_temporary(visit);
	for (size_t i = 0; i < writable->count; i++)
		judge_written(visit, writable->strings[i]);
	for (size_t i = 0; i < binds->count; i++)
		if (bind_parse(&bind, binds->strings[i], &ignored) == 0 && bind.writable)
			judge_written(visit, bind.source);
	text_format(mailbox, sizeof(mailbox), "/var/mail/%s", spec->account.name);
	if ((is_open(spec, mailbox) || spec_number(spec, SET_FS_BASE) == FS_BASE_FULL) &&
	    access(mailbox, F_OK) == 0)
		judge_written(visit, "/var/mail/%u");
	judge_public_mounts(visit);
	if (spec_value(spec, SET_WORKDIR)->text && !spec_limited(spec, SET_MAX_DISK))
		judge_path(visit, state_dir, "its workspace in state_dir", SET_MAX_DISK);
}

void check_disks(struct check *check, const struct spec *spec)
{
	const char *state_dir = spec->state_dir ? spec->state_dir : DEFAULT_STATE_DIR;
	enum area area = check->report.area;
	int64_t room;

	if (!check->disks || !spec_number(spec, SET_ENFORCE))
		return;
	check->report.area = AREA_DISKS;
	judge_paths(&(struct visit){ .check = check, .spec = spec }, state_dir);
	room = scratch_room(state_dir);
	if (room >= 0 && room < 64 * KIB)
		finding_fix(
			report_add(&check->report, LEVEL_WARNING,
				   "the disk of %s is full, so the history misses events and no "
				   "new workspace can be made",
				   state_dir),
			"make room there; `df` and `df -i` show whether space or files ran out");
	check->report.area = area;
}

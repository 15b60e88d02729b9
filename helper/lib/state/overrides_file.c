/*
 * The file of an account's overrides. After "format 3" and "account NAME" each line is one of
 *   extension NOT_AFTER SECONDS BY KIND
 *   restriction UNTIL MEMORY PROCESSES CPU BY
 *   pause BY
 * where 0 stands for a limit that is left as it is, and for an UNTIL that never comes. In format 1
 * an extension lacks KIND.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "lib/base/draft.h"
#include "lib/base/fd.h"
#include "lib/base/identity.h"
#include "lib/base/path.h"
#include "lib/spec/spec.h"
#include "lib/state/overrides.h"

#define FORMAT 3
#define FILE_SIZE 4096
#define FOLDER "overrides"
#define FOLDER_MODE (S_ISGID | 0770)
/* Sums of these cannot overflow. */
#define LARGEST_NUMBER ((int64_t)1 << 60)

/* Takes the word, that many numbers and the end of the line. */
static bool take_line(char **text, const char *word, int64_t *numbers, size_t count)
{
	char *next = *text;

	if (strncmp(next, word, strlen(word)) != 0)
		return false;
	next += strlen(word);
	for (size_t i = 0; i < count; i++) {
		if (next[0] != ' ' || next[1] < '0' || next[1] > '9')
			return false;
		numbers[i] = strtoll(next, &next, 10);
		if (numbers[i] > LARGEST_NUMBER)
			return false;
	}
	if (*next != '\n')
		return false;
	*text = next + 1;
	return true;
}

static int64_t limit_from(int64_t number)
{
	return number ? number : SETTING_OFF;
}

static bool parse(struct overrides *overrides, int64_t format, char *text)
{
	int64_t n[5] = { [3] = DEADLINE_UNKNOWN };

	while (overrides->extension_count < EXTENSIONS_MAX &&
	       take_line(&text, "extension", n, format == 1 ? 3 : 4))
		overrides->extension[overrides->extension_count++] =
			(struct extension){ n[0], n[1], (uid_t)n[2], (uint32_t)n[3] };
	while (overrides->restriction_count < RESTRICTIONS_MAX &&
	       take_line(&text, "restriction", n, 5))
		overrides->restrictions[overrides->restriction_count++] =
			(struct restriction){ { limit_from(n[1]), limit_from(n[2]),
						limit_from(n[3]) },
					      n[0] ? n[0] : NEVER,
					      (uid_t)n[4] };
	overrides->paused = take_line(&text, "pause", n, 1);
	overrides->paused_by = overrides->paused ? (uid_t)n[0] : 0;
	return !*text;
}

/* `path` says where the text came from. */
static int read_text(const char *state_dir, uid_t uid, char path[PATH_MAX], char text[FILE_SIZE])
{
	AUTO_CLOSE int fd = -1;
	int reserved;

	text_format(path, PATH_MAX, "%s/" RESERVE_FILE, state_dir);
	reserved = reserve_get(state_dir, uid, text);
	if (reserved)
		return reserved;
	text_format(path, PATH_MAX, "%s/" FOLDER "/%u", state_dir, uid);
	/* The system account writes there, and root reads. */
	fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 || read(fd, text, FILE_SIZE - 1) < 0 ? -1 : 0;
}

int overrides_read(struct overrides *overrides, const char *state_dir, uid_t uid,
		   const char *account, struct error *err)
{
	static const char head[] = "account ";
	char path[PATH_MAX], text[FILE_SIZE] = "", *line = text, *end;
	int64_t format;

	*overrides = (struct overrides){ 0 };
	if (read_text(state_dir, uid, path, text) < 0)
		return errno == ENOENT || errno == ENOTDIR
			       ? 0
			       : fail_errno(err, "cannot read %s", path);
	if (!take_line(&line, "format", &format, 1) || format < 1 || format > FORMAT ||
	    strncmp(line, head, strlen(head)) != 0 || !(end = strchr(line, '\n')) ||
	    !parse(overrides, format, end + 1))
		return fail(err,
			    "%s is damaged, or from a later release; delete it, which drops the "
			    "account's extensions and restrictions",
			    path);
	*end = '\0';
	if (strcmp(line + strlen(head), account) != 0)
		*overrides = (struct overrides){ 0 };
	return 0;
}

int overrides_list(const char *state_dir, struct uids *uids, struct error *err)
{
	AUTO_CLOSEDIR DIR *folder = NULL;
	const struct dirent *entry;
	char path[PATH_MAX];

	text_format(path, sizeof(path), "%s/" FOLDER, state_dir);
	folder = opendir(path);
	while (folder && (entry = path_next(folder)))
		if (uids_add(uids, (uid_t)strtoul(entry->d_name, NULL, 10), err) < 0)
			return -1;
	if (errno && errno != ENOENT && errno != ENOTDIR)
		return fail_errno(err, "cannot list %s", path);
	return reserve_list(state_dir, uids, err);
}

static void print(char *text, const struct overrides *overrides, const char *account)
{
	text_format(text, FILE_SIZE, "format %d\naccount %s\n", FORMAT, account);
	for (size_t i = 0; i < overrides->extension_count; i++) {
		const struct extension *one = &overrides->extension[i];

		text_format(text + strlen(text), FILE_SIZE - strlen(text),
			    "extension %" PRId64 " %" PRId64 " %u %u\n", one->not_after,
			    one->seconds, one->by, one->kind);
	}
	for (size_t i = 0; i < overrides->restriction_count; i++) {
		const struct restriction *one = &overrides->restrictions[i];

		text_format(text + strlen(text), FILE_SIZE - strlen(text),
			    "restriction %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %u\n",
			    one->until == NEVER ? 0 : one->until, MAX(one->budget.memory, 0),
			    MAX(one->budget.processes, 0), MAX(one->budget.cpu, 0), one->by);
	}
	if (overrides->paused)
		text_format(text + strlen(text), FILE_SIZE - strlen(text), "pause %u\n",
			    overrides->paused_by);
}

/* Root and the supervisors both write in this folder, so nothing that is there is ever opened. */
static int replace(int folder, const char *name, const char *text)
{
	AUTO_DRAFT struct draft draft = { 0 };
	char draft_name[32];

	text_format(draft_name, sizeof(draft_name), "%s.new", name);
	if (draft_open(&draft, folder, draft_name, 0640) < 0 || fchmod(draft.fd, 0640) < 0 ||
	    fd_write_all(draft.fd, text, strlen(text)) < 0)
		return -1;
	return draft_commit(&draft, name, DRAFT_SYNCED);
}

int overrides_write(const struct overrides *overrides, const char *state_dir, uid_t uid,
		    const char *account, struct error *err)
{
	bool empty =
		!overrides->extension_count && !overrides->restriction_count && !overrides->paused;
	char path[PATH_MAX], name[16], text[FILE_SIZE];
	AUTO_CLOSE int folder = -1;

	text_format(path, sizeof(path), "%s/" FOLDER, state_dir);
	text_format(name, sizeof(name), "%u", uid);
	print(text, overrides, account);
	folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if ((folder >= 0 &&
	     (empty ? unlinkat(folder, name, 0) : replace(folder, name, text)) == 0 &&
	     fsync(folder) == 0) ||
	    (empty && errno == ENOENT))
		return reserve_put(state_dir, uid, NULL) < 0
			       ? fail_errno(err, "cannot write %s/" RESERVE_FILE, state_dir)
			       : 0;
	error_format(err, errno, "cannot write %s/%s", path, name);
	/* A full disk may have had no room for the folder either. */
	if (err->errnum != ENOSPC && err->errnum != EDQUOT && err->errnum != ENOENT)
		return -1;
	return reserve_put(state_dir, uid, text);
}

int overrides_make_folder(const char *state_dir, struct error *err)
{
	AUTO_CLOSE int top = -1;
	AUTO_CLOSE int folder = -1;
	struct rights system;
	struct stat status;

	if (path_make_dirs(state_dir, 0755) == 0)
		top = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	folder = top < 0 ? -1 : path_make_dir(top, FOLDER, 0700);
	if (folder < 0 || fstat(folder, &status) < 0)
		return fail_errno(err, "cannot make %s/" FOLDER, state_dir);
	if (system_account_find(&system, err) < 0)
		return -1;
	if ((status.st_gid != system.gid || (status.st_mode & ALLPERMS) != FOLDER_MODE) &&
	    (fchown(folder, 0, system.gid) < 0 || fchmod(folder, FOLDER_MODE) < 0))
		return fail_errno(err, "cannot give %s/" FOLDER " to " SANDLOCK_ACCOUNT, state_dir);
	/* It is for later, so this change does not depend on it. */
	(void)!reserve_make(state_dir, system.gid);
	return 0;
}

int overrides_find_deadline(const struct spec *spec, int64_t *not_after, struct error *err)
{
	const struct timeline *timeline = spec->timeline;
	struct overrides overrides;

	if (overrides_read(&overrides, spec->state_dir, spec->account.uid, spec->account.name,
			   err) < 0)
		return -1;
	*not_after = overrides_deadline(
		&overrides, timeline,
		overrides_deadline_in(timeline ? timeline->phases : NULL, *not_after));
	return 0;
}

int overrides_admit(const struct spec *spec, struct error *err)
{
	struct spec extended;

	if (admission_check(spec, err) == 0)
		return 0;
	extended = *spec;
	if (spec->kind != SPEC_LOGIN ||
	    overrides_find_deadline(spec, &extended.settings.values[SET_NOT_AFTER].number, err) < 0)
		return -1;
	return admission_check(&extended, err);
}

/* sandlock edit: edits a copy of a policy file, and installs it only if it is valid. */
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>

#include "cli/check/parts.h"
#include "cli/common/cli.h"
#include "cli/common/disks.h"
#include "cli/common/stored_policy.h"
#include "lib/base/draft.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/policy/file.h"

/* Unlike /tmp, it outlives a reboot, and so do edits that could not be installed. */
#define DRAFT_FOLDER "/var/tmp/sandlock-edit.XXXXXX"
/* For root when that disk is full. No account can fill it, as it can /tmp and /dev/shm. */
#define SPARE_FOLDER "/run/sandlock-edit.XXXXXX"

struct contents {
	char *text; /* NULL if there is no such file */
	size_t size;
};

struct edit {
	const char *conf, *file;
	unsigned int flags;
	char target[PATH_MAX]; /* where file leads, if it is a link */
	char lock[PATH_MAX], draft_folder[sizeof(DRAFT_FOLDER)], draft[PATH_MAX];
	struct contents original;
	bool keep_draft;
};

static int read_contents(const char *path, struct contents *contents, struct error *err)
{
	free(contents->text);
	*contents = (struct contents){ 0 };
	contents->text = file_read(path, &contents->size, err);
	return contents->text || err->errnum == ENOENT ? 0 : fail(err, "%s: %s", path, err->text);
}

static void contents_free(struct contents *contents)
{
	free(take_ptr(contents->text));
}

#define AUTO_CONTENTS __attribute__((cleanup(contents_free)))

static bool same_contents(const struct contents *one, const struct contents *other)
{
	return one->size == other->size &&
	       (!one->text || !other->text || memcmp(one->text, other->text, one->size) == 0);
}

/* A name next to the target that no login reads, since it starts with a dot. */
static bool name_beside(char out[PATH_MAX], const char *target, const char *suffix)
{
	const char *slash = strrchr(target, '/'), *name = slash ? slash + 1 : target;

	errno = ENAMETOOLONG;
	return text_format(out, PATH_MAX, "%.*s.%s.%s", (int)(name - target), target, name, suffix);
}

/* On a file of its own: anyone who may read the policy could hold a lock on that. */
static int take_lock(struct edit *edit, struct error *err)
{
	AUTO_CLOSE int fd = -1;
	struct stat held, named;

	if (name_beside(edit->lock, edit->target, "lock"))
		fd = open(edit->lock, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd < 0)
		return fail_errno(err, "cannot change %s", edit->file);
	/* The last holder removes the file, and a lock on a removed one excludes nobody. */
	if (flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &held) < 0 ||
	    stat(edit->lock, &named) < 0 || !path_same_file(&held, &named))
		return fail(err, "%s is being edited by someone else; try again later", edit->file);
	return take_fd(&fd);
}

static int make_draft(struct edit *edit, struct error *err)
{
	const char *slash = strrchr(edit->target, '/');
	AUTO_CLOSE int fd = -1;

	if (read_contents(edit->target, &edit->original, err) < 0)
		return -1;
	if (geteuid() == 0 && disk_is_full("/var/tmp"))
		text_format(edit->draft_folder, sizeof(edit->draft_folder), SPARE_FOLDER);
	if (!mkdtemp(edit->draft_folder))
		return fail_errno(err, "cannot make %s", edit->draft_folder);
	text_format(edit->draft, sizeof(edit->draft), "%s/%s", edit->draft_folder,
		    slash ? slash + 1 : edit->target);
	fd = open(edit->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0 || fd_write_all(fd, edit->original.text, edit->original.size) < 0)
		return fail_errno(err, "cannot write %s", edit->draft);
	return 0;
}

static bool draft_is_valid(const struct edit *edit)
{
	AUTO_CHECK struct check check = { .conf = edit->conf,
					  .candidate = edit->draft,
					  .replaced = edit->file,
					  .flags = edit->flags };

	check_policy(&check);
	report_print(&check.report, LEVEL_WARNING, stderr);
	return check.report.totals[LEVEL_PROBLEM] == 0;
}

static bool wants_another_go(void)
{
	char answer[64];

	if (!isatty(STDIN_FILENO))
		return false;
	(void)fputs("\nEdit it again? [Y/n] ", stderr);
	return fgets(answer, sizeof(answer), stdin) && !strchr("nNqQxX", answer[0]);
}

static int replace_target(const char *target, const struct contents *contents)
{
	struct stat old = { .st_uid = (uid_t)-1, .st_gid = (gid_t)-1, .st_mode = 0644 };
	AUTO_DRAFT struct draft staged = { 0 };
	char name[PATH_MAX];

	/* Under the lock one name will do. Logins would refuse a file that others can write. */
	if (!name_beside(name, target, "new") || draft_open(&staged, AT_FDCWD, name, 0600) < 0 ||
	    (stat(target, &old) < 0 && errno != ENOENT) ||
	    fd_write_all(staged.fd, contents->text, contents->size) < 0 ||
	    fchown(staged.fd, old.st_uid, old.st_gid) < 0 ||
	    fchmod(staged.fd, old.st_mode & 0755) < 0)
		return -1;
	return draft_commit(&staged, target, DRAFT_SYNCED);
}

static int install(const struct edit *edit, const struct contents *contents, struct error *err)
{
	AUTO_CONTENTS struct contents now = { 0 };

	if (read_contents(edit->target, &now, err) < 0)
		return -1;
	if (!same_contents(&now, &edit->original))
		return fail(err, "something else has changed %s meanwhile", edit->file);
	return replace_target(edit->target, contents) < 0
		       ? fail_errno(err, "cannot replace %s", edit->file)
		       : 0;
}

static int edit_until_valid(struct edit *edit, struct error *err)
{
	AUTO_CONTENTS struct contents draft = { 0 };

	do {
		int edited = editor_run(edit->draft, err);
		struct error unreadable;

		edit->keep_draft = true;
		if (read_contents(edit->draft, &draft, &unreadable) < 0)
			return fail(err, "%s", unreadable.text);
		edit->keep_draft = draft.text && !same_contents(&draft, &edit->original);
		if (edited < 0)
			return -1;
		if (!edit->keep_draft && edit->original.text &&
		    policy_text_is_blank(edit->original.text, edit->original.size))
			return fail(err, "%s:1: " POLICY_BLANK, edit->file);
		if (!edit->keep_draft) {
			log_stderr("%s is unchanged", edit->file);
			return 0;
		}
		if (!draft_is_valid(edit))
			continue;
		if (install(edit, &draft, err) < 0)
			return -1;
		edit->keep_draft = false;
		log_system(LOG_NOTICE, "uid %u edited the policy file %s", getuid(), edit->target);
		if (edit->flags & POLICY_TRUSTED)
			stored_policy_refresh(edit->conf);
		log_stderr("installed %s; it applies from the next login", edit->file);
		return 0;
	} while (wants_another_go());
	return fail(err, "the policy would be broken");
}

/* The editor's backups go with the folder. */
static void remove_draft(const struct edit *edit)
{
	AUTO_CLOSEDIR DIR *folder = edit->draft[0] ? opendir(edit->draft_folder) : NULL;
	const struct dirent *entry;

	while (folder && (entry = path_next(folder)))
		(void)unlinkat(dirfd(folder), entry->d_name, 0);
	if (folder)
		(void)rmdir(edit->draft_folder);
}

static void choose_file(struct edit *edit, const struct cli *cli, const char *file)
{
	edit->conf = cli->conf;
	edit->file = file ? file : cli->conf;
	edit->flags = geteuid() == 0 ? POLICY_TRUSTED : 0;
	if (!file_is_same(edit->file, cli->conf) && !policy_is_drop_in(cli->conf, edit->file)) {
		log_stderr("%s is not part of %s, so it is checked as a policy of its own", file,
			   cli->conf);
		edit->conf = file;
		edit->flags = 0;
	}
	if (!realpath(edit->file, edit->target))
		text_format(edit->target, sizeof(edit->target), "%s", edit->file);
}

static int edit_main(struct cli *cli, int argc, char **argv)
{
	struct edit edit = { .draft_folder = DRAFT_FOLDER };
	AUTO_CLOSE int lock = -1;
	struct error err;
	int result;

	cli_parse(cli, argc, argv, NULL);
	if (argc - optind > 1)
		cli_usage_error(cli, "name one file at most");
	choose_file(&edit, cli, argv[optind]);
	lock = take_lock(&edit, &err);
	if (lock < 0)
		return cli_fail(&err);
	result = make_draft(&edit, &err) < 0 ? -1 : edit_until_valid(&edit, &err);
	if (result < 0)
		log_stderr("%s; nothing was installed", err.text);
	if (edit.keep_draft)
		log_stderr("your edits are kept in %s%s", edit.draft,
			   path_within(edit.draft, "/run") ? ", until the next reboot" : "");
	else
		remove_draft(&edit);
	(void)unlink(edit.lock);
	contents_free(&edit.original);
	return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_edit = {
	.name = "edit",
	.summary = "Edit the policy, and install it only if it is valid",
	.arguments = "[FILE]",
	.main = edit_main,
};

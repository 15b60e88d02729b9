/* Where workspaces are stored: STATE_DIR/workspaces/ACCOUNT/HASH[.RUN], the hash of the workdir. */
#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <string.h>

#include "lib/base/array.h"
#include "lib/base/checksum.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/spec/path.h"
#include "lib/state/workspace/record.h"
#include "lib/state/workspace/tool.h"

#define HASH_LENGTH 16
/* How the name of a workspace begins while it is being deleted, beside the accounts. */
#define DELETED ".deleted-"

static int find_account_folder(const char *state_dir, char out[PATH_MAX], struct error *err)
{
	const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
	const struct passwd *account;
	bool fits;

	if (geteuid() == 0 || access(state_dir, W_OK) == 0) {
		fits = text_format(out, PATH_MAX, "%s/workspaces", state_dir);
	} else if (state && state[0] == '/') {
		fits = text_format(out, PATH_MAX, "%s/sandlock/workspaces", state);
	} else {
		if ((!home || home[0] != '/') && (account = getpwuid(geteuid())))
			home = account->pw_dir;
		fits = home &&
		       text_format(out, PATH_MAX, "%s/.local/state/sandlock/workspaces", home);
	}
	if (!fits)
		return fail(err, "there is no folder to store workspaces in; set XDG_STATE_HOME");
	path_tidy(out);
	return 0;
}

static int check_name(const char *name, struct error *err)
{
	if (name[0] == '.' || strpbrk(name, "/\n") || strlen(name) > NAME_MAX - HASH_LENGTH - 1)
		return fail(err, "\"%s\" cannot name a workspace", name);
	return 0;
}

int workspace_locate(struct workspace *ws, const char *state_dir, const char *account,
		     const char *run, const char *workdir, struct error *err)
{
	char store[PATH_MAX];
	int found;

	run = run ? run : "";
	memset(ws, 0, sizeof(*ws));
	if (find_account_folder(state_dir, store, err) < 0 || check_name(account, err) < 0 ||
	    check_name(run, err) < 0)
		return -1;
	if (path_within(store, workdir) || path_within(workdir, store))
		return fail(err, "the workdir %s overlaps %s, where its changes would be stored",
			    workdir, store);
	/* The record has the whole path, so a collision is noticed. */
	if (!text_format(ws->path, sizeof(ws->path), "%s/%s/%016" PRIx64 "%s%s", store, account,
			 checksum_add(CHECKSUM_START, workdir, strlen(workdir)), *run ? "." : "",
			 run))
		return fail(err, "the path of a workspace in %s is too long", store);
	text_format(ws->account, sizeof(ws->account), "%s", account);
	text_format(ws->run, sizeof(ws->run), "%s", run);
	text_format(ws->workdir, sizeof(ws->workdir), "%s", workdir);
	found = record_read(ws, err);
	if (found > 0 && strcmp(ws->workdir, workdir) != 0)
		return fail(err, "%s holds the workspace for another folder, %s", ws->path,
			    ws->workdir);
	return found;
}

static int list_account(const char *store, const char *account, struct workspace_list *list,
			struct error *err)
{
	AUTO_CLOSEDIR DIR *folder = NULL;
	struct dirent *entry;
	char path[PATH_MAX];

	text_format(path, sizeof(path), "%s/%s", store, account);
	folder = opendir(path);
	if (!folder)
		return errno == ENOENT || errno == ENOTDIR
			       ? 0
			       : fail_errno(err, "cannot list %s", path);
	while ((entry = path_next(folder))) {
		int found;

		if (!ARRAY_GROW(list->items, list->count))
			return fail_errno(err, "cannot list %s", path);
		text_format(list->items[list->count].path, PATH_MAX, "%s/%s", path, entry->d_name);
		found = record_read(&list->items[list->count], err);
		/* One bad record must not hide the rest of the class. */
		if (found < 0)
			log_stderr("%s", err->text);
		list->unreadable += found < 0;
		list->count += found > 0;
	}
	return errno ? fail_errno(err, "cannot list %s", path) : 0;
}

static int compare(const void *one, const void *other)
{
	const struct workspace *a = one, *b = other;
	int order = strcmp(a->account, b->account);

	order = order ? order : strcmp(a->run, b->run);
	return order ? order : strcmp(a->workdir, b->workdir);
}

static int list_all(const char *store, struct workspace_list *list, struct error *err)
{
	AUTO_CLOSEDIR DIR *accounts = opendir(store);
	struct dirent *entry;

	if (!accounts)
		return errno == ENOENT ? 0 : fail_errno(err, "cannot list %s", store);
	while ((entry = path_next(accounts)))
		if (entry->d_name[0] != '.' && list_account(store, entry->d_name, list, err) < 0)
			return -1;
	return errno ? fail_errno(err, "cannot list %s", store) : 0;
}

int workspace_list(const char *state_dir, const char *account, struct workspace_list *list,
		   struct error *err)
{
	char store[PATH_MAX];

	*list = (struct workspace_list){ 0 };
	if (find_account_folder(state_dir, store, err) < 0 ||
	    (account && check_name(account, err) < 0))
		return -1;
	if ((account ? list_account(store, account, list, err) : list_all(store, list, err)) < 0) {
		free(list->items);
		*list = (struct workspace_list){ 0 };
		return -1;
	}
	if (list->count)
		qsort(list->items, list->count, sizeof(*list->items), compare);
	return 0;
}

bool workspace_name_is_taken(const char *state_dir, const char *name)
{
	char store[PATH_MAX], path[PATH_MAX];
	struct error ignored;

	return find_account_folder(state_dir, store, &ignored) == 0 &&
	       text_format(path, sizeof(path), "%s/%s", store, name) && access(path, F_OK) == 0;
}

/* The folder goes last, so a second call finishes what a killed one began. */
int workspace_rename(const char *state_dir, const char *account, const char *name,
		     struct error *err)
{
	char store[PATH_MAX], from[PATH_MAX], to[PATH_MAX];
	struct workspace_list list;
	int result = 0;

	/* Nothing is stored under such a name. */
	if (check_name(account, err) < 0)
		return 0;
	if (find_account_folder(state_dir, store, err) < 0 ||
	    workspace_list(state_dir, account, &list, err) < 0)
		return -1;
	for (struct workspace *ws = list.items; result == 0 && ws != list.items + list.count;
	     ws++) {
		AUTO_CLOSE int folder = record_lock(ws, err);

		text_format(ws->account, sizeof(ws->account), "%s", name);
		result = folder < 0 ? -1 : record_write(ws, folder, err);
	}
	free(list.items);
	text_format(from, sizeof(from), "%s/%s", store, account);
	text_format(to, sizeof(to), "%s/%s", store, name);
	if (result == 0 && rename(from, to) < 0 && errno != ENOENT)
		return fail_errno(err, "cannot rename %s", from);
	return result;
}

/* Half a workspace would pass for one that has changed, and its export replace a whole one. */
static int delete_at_once(int account, const char *name, struct error *err)
{
	AUTO_CLOSE int store = openat(account, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct short_text aside;
	struct stat status;

	if (store < 0 || fstatat(account, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0
				       : fail_errno(err, "cannot delete the workspace %s", name);
	text_format(aside.text, sizeof(aside.text), DELETED "%ju", (uintmax_t)status.st_ino);
	/* A full disk may have no room for another name. */
	return renameat(account, name, store, aside.text) == 0 ? tool_delete(store, aside.text, err)
							       : tool_delete(account, name, err);
}

int workspace_delete(const struct workspace *ws, struct error *err)
{
	AUTO_CLOSE int folder = open(ws->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSE int account =
		folder < 0 ? -1 : openat(folder, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return account < 0 ? fail_errno(err, "cannot delete %s", ws->path)
			   : delete_at_once(account, basename(ws->path), err);
}

int workspace_clear_deleted(const char *state_dir, struct error *err)
{
	AUTO_CLOSEDIR DIR *folder = NULL;
	const struct dirent *entry;
	char store[PATH_MAX];

	if (find_account_folder(state_dir, store, err) < 0)
		return -1;
	folder = opendir(store);
	while (folder && (entry = path_next(folder)))
		if (text_starts(entry->d_name, DELETED) &&
		    tool_delete(dirfd(folder), entry->d_name, err) < 0)
			return -1;
	return 0;
}

/* By name and not by record, so that a damaged workspace can be deleted too. */
static bool belongs_to(const char *name, const char *run)
{
	const char *dot = strchrnul(name, '.');

	return dot - name == HASH_LENGTH && strcmp(*dot ? dot + 1 : "", run ? run : "") == 0;
}

int workspace_remove(const char *state_dir, const char *account, const char *run, struct error *err)
{
	char store[PATH_MAX], path[PATH_MAX];
	AUTO_CLOSEDIR DIR *folder = NULL;
	struct dirent *entry;
	int count = 0;

	if (find_account_folder(state_dir, store, err) < 0 || check_name(account, err) < 0)
		return -1;
	text_format(path, sizeof(path), "%s/%s", store, account);
	folder = opendir(path);
	if (!folder)
		return errno == ENOENT ? 0 : fail_errno(err, "cannot list %s", path);
	while ((entry = path_next(folder))) {
		if (!belongs_to(entry->d_name, run))
			continue;
		if (delete_at_once(dirfd(folder), entry->d_name, err) < 0)
			return -1;
		count++;
	}
	if (errno || (rmdir(path) < 0 && errno != ENOTEMPTY))
		return fail_errno(err, "cannot clear %s", path);
	return count;
}

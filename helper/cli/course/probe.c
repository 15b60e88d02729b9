/* Trying files as an account would, from inside its real file walls. */
#include "cli/course/probe.h"

#include <fcntl.h>
#include <fts.h>
#include <grp.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "launch/walls_child.h"
#include "lib/base/array.h"
#include "lib/base/path.h"
#include "lib/enter/enter.h"
#include "lib/workspace/tool.h"

struct findings {
	struct error err;
	bool opens[PROBE_MAX_PATHS + 1];
};

void probe_list_free(struct probe_list *list)
{
	strings_free(list->paths, list->count);
}

int probe_list_add(struct probe_list *list, const char *top, struct error *err)
{
	FTS *tree = fts_open((char *[]){ (char *)top, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	const FTSENT *entry;
	int result = 0;

	if (!tree)
		return fail_errno(err, "cannot list %s", top);
	while (result == 0 && (entry = fts_read(tree))) {
		errno = entry->fts_errno;
		if (entry->fts_errno)
			result = fail_errno(err, "cannot read %s", entry->fts_path);
		else if (entry->fts_info == FTS_F && list->count == PROBE_MAX_PATHS)
			result = fail(err, "with %s there are more than %d files to try", top,
				      PROBE_MAX_PATHS);
		else if (entry->fts_info == FTS_F)
			result = strings_add(&list->paths, &list->count, entry->fts_path, err);
	}
	(void)fts_close(tree);
	return result;
}

/* Only the walls around files: the others would reach the account's running sandbox. */
static int enter_file_walls(const struct spec *whole, char *state_dir, struct error *err)
{
	static const char *const kept[] = { "fs_readable", "fs_writable", "fs_base", "fs_denied",
					    "workdir",	   "private_tmp", "root",    "binds",
					    "best_effort", "enforce" };
	static struct ticket ticket;
	struct walls_child child = { 0 };
	struct walls walls = { 0 };
	struct spec spec = *whole;
	int result;

	settings_init(&spec.settings);
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		if (setting_find(kept[i]) < SET_COUNT)
			spec.settings.values[setting_find(kept[i])] =
				*spec_value(whole, setting_find(kept[i]));
	spec.state_dir = state_dir;
	memset(walls.shared.fds, -1, sizeof(walls.shared.fds));
	ticket_init(&ticket);
	result = walls_child_start(&child, &spec, &walls, &ticket, err) < 0 ||
				 walls_child_await_plan(&child, &walls, err) < 0
			 ? -1
			 : walls_child_await_walls(&child, &walls, &ticket, err);
	walls_child_finish(&child);
	return result < 0 ? -1 : enter_walls(&ticket, ENTRY_WORK, err);
}

static int try_paths(const struct spec *spec, char *state_dir, const struct probe_list *list,
		     struct findings *findings)
{
	const char *workdir = spec_value(spec, SET_WORKDIR)->text;
	const struct account *account = &spec->account;

	if (state_dir && enter_file_walls(spec, state_dir, &findings->err) < 0)
		return -1;
	if (setgroups(account->group_count, account->groups) < 0 ||
	    setresgid(account->gid, account->gid, account->gid) < 0 ||
	    setresuid(account->uid, account->uid, account->uid) < 0)
		return fail_errno(&findings->err, "cannot become the account");
	for (size_t i = 0; i < list->count; i++) {
		AUTO_CLOSE int fd = open(list->paths[i], O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		findings->opens[i] = fd >= 0;
	}
	/* The process is about to end, and closes these. */
	findings->opens[list->count] = state_dir && workdir &&
				       open(workdir, O_RDONLY | O_DIRECTORY | O_CLOEXEC) >= 0 &&
				       access(workdir, W_OK) == 0;
	return 0;
}

static int try_in_child(const struct spec *spec, char *state_dir, const struct probe_list *list,
			struct findings *findings, struct error *err)
{
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(try_paths(spec, state_dir, list, findings) < 0);
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return fail_errno(err, "cannot try the walls");
	findings->err.text[sizeof(findings->err.text) - 1] = '\0';
	return status == 0
		       ? 0
		       : fail(err, "%s",
			      findings->err.text[0] ? findings->err.text : "the trial was killed");
}

/* A workspace of its own, on the file system that the real one will be on. */
static int try_in_scratch(const struct spec *spec, const struct probe_list *list,
			  struct findings *findings, struct error *err)
{
	AUTO_CLOSE int above = -1;
	char scratch[PATH_MAX];
	struct error later;
	int result;

	if (mkdir(spec->state_dir, 0755) == 0 || errno == EEXIST)
		above = open(spec->state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (above < 0 ||
	    !text_format(scratch, sizeof(scratch), "%s/trial.XXXXXX", spec->state_dir) ||
	    !mkdtemp(scratch))
		return fail_errno(err, "cannot write in %s", spec->state_dir);
	result = try_in_child(spec, scratch, list, findings, err);
	return tool_delete(above, strrchr(scratch, '/') + 1, result < 0 ? &later : err) < 0
		       ? -1
		       : result;
}

bool *probe_paths(const struct spec *spec, bool confined, const struct probe_list *list,
		  struct error *err)
{
	struct findings *findings = mmap(NULL, sizeof(*findings), PROT_READ | PROT_WRITE,
					 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	AUTO_FREE bool *opens = calloc(list->count + 1, sizeof(*opens));
	int result = findings == MAP_FAILED || !opens ? fail_memory(err)
		     : confined			      ? try_in_scratch(spec, list, findings, err)
				: try_in_child(spec, NULL, list, findings, err);

	if (result == 0)
		memcpy(opens, findings->opens, (list->count + 1) * sizeof(*opens));
	if (findings != MAP_FAILED)
		(void)munmap(findings, sizeof(*findings));
	return result < 0 ? NULL : take_ptr(opens);
}

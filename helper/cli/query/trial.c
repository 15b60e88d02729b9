/* Running a function inside an account's real walls. */
#include <fcntl.h>
#include <stddef.h>
#include <sys/mman.h>

#include "cli/query/query.h"
#include "launch/builder/lookup.h"
#include "launch/mounts/mounts.h"
#include "launch/walls_child.h"
#include "lib/base/array.h"
#include "lib/base/child.h"
#include "lib/base/path.h"
#include "lib/enter/enter.h"
#include "lib/state/workspace/tool.h"

/* In memory that the child shares. */
struct trial {
	const struct spec *spec;
	enum trial_walls walls;
	trial_function *function;
	char state_dir[PATH_MAX];
	struct error err;
	max_align_t data[];
};

bool trial_needs_mounts(const struct spec *spec)
{
	return spec_number(spec, SET_ENFORCE) &&
	       (spec_value(spec, SET_ROOT)->text || spec_value(spec, SET_BINDS)->count);
}

/* A trial has neither the workspace nor a home that pam_mkhomedir is yet to make. */
static bool login_would_make(const struct spec *spec, const char *path)
{
	const char *workdir = spec_value(spec, SET_WORKDIR)->text;
	char real[PATH_MAX];

	/* A login makes a place through no link. */
	path_resolve(path, real);
	errno = ELOOP;
	if (strcmp(real, path) != 0)
		return false;
	return (workdir && path_within(path, workdir)) || path_within(path, spec->account.home) ||
	       nearest_folder_allows(path, W_OK | X_OK);
}

/* Unlike a login, it makes no place that is missing. */
static int attach_binds(struct builder *b)
{
	if (builder_as_user(b) < 0)
		return -1;
	for (size_t i = 0; i < b->binds.count; i++) {
		const struct grant *bind = &b->binds.items[i];
		AUTO_CLOSE int place = lookup_path(b->spec, bind->path);

		if (place < 0 && errno == ENOENT && login_would_make(b->spec, bind->path))
			continue;
		if (binds_attach_at(b, bind, place) < 0)
			return -1;
	}
	return builder_as_self(b);
}

static int enter_mounts(const struct spec *spec, struct error *err)
{
	static struct ticket ticket;
	struct walls walls = { 0 };
	struct builder b = builder_init(spec, &walls, &ticket, err);

	if (geteuid() != 0)
		return fail(err,
			    "%s has the setting %s, which only root can look into from outside",
			    spec->account.name,
			    setting_name(spec_value(spec, SET_ROOT)->text ? SET_ROOT : SET_BINDS));
	ticket_init(&ticket);
	memset(walls.shared.fds, -1, sizeof(walls.shared.fds));
	umask(0);
	if (namespaces_enter(&b) < 0)
		return -1;
	if (!b.has_mounts)
		return fail(err, "root and binds cannot be tried: %s", b.no_mounts);
	b.has_workdir = spec_value(spec, SET_WORKDIR)->text;
	if (binds_collect(&b) < 0 || root_enter(&b) < 0 || attach_binds(&b) < 0)
		return -1;
	return root_check_shell(&b);
}

/* Only the walls around files: the others would reach the account's running sandbox. */
static int enter_file_walls(const struct spec *whole, char *state_dir, struct error *err)
{
	static const enum setting_id kept[] = { SET_FS_READABLE, SET_FS_WRITABLE, SET_FS_BASE,
						SET_FS_DENIED,	 SET_WORKDIR,	  SET_PRIVATE_TMP,
						SET_ROOT,	 SET_BINDS,	  SET_BEST_EFFORT,
						SET_ENFORCE };
	static struct ticket ticket;
	struct walls_child child = { 0 };
	struct walls walls = { 0 };
	struct spec spec = *whole;
	int result;

	settings_init(&spec.settings);
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		spec.settings.values[kept[i]] = *spec_value(whole, kept[i]);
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

static int be_child(struct trial *trial)
{
	if ((trial->walls == TRIAL_MOUNTS && enter_mounts(trial->spec, &trial->err) < 0) ||
	    (trial->walls == TRIAL_FILE_WALLS &&
	     enter_file_walls(trial->spec, trial->state_dir, &trial->err) < 0))
		return -1;
	return trial->function ? trial->function(trial->data, &trial->err) : 0;
}

static int run_in_child(struct trial *trial, struct error *err)
{
	pid_t child = child_fork(NULL);
	int status;

	if (child == 0)
		_exit(be_child(trial) < 0);
	status = child_wait(child);
	if (status < 0)
		return fail_errno(err, "cannot try the walls");
	trial->err.text[sizeof(trial->err.text) - 1] = '\0';
	return status == 0 ? 0
			   : fail(err, "%s",
				  trial->err.text[0] ? trial->err.text : "the trial was killed");
}

/* With a workspace of its own, on the file system that the real one will be on. */
static int run_in_scratch(struct trial *trial, struct error *err)
{
	const char *state_dir = trial->spec->state_dir;
	AUTO_CLOSE int above = -1;
	char scratch[PATH_MAX];
	struct error later;
	int result;

	if (mkdir(state_dir, 0755) == 0 || errno == EEXIST)
		above = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (above < 0 || !text_format(scratch, sizeof(scratch), "%s/trial.XXXXXX", state_dir) ||
	    !mkdtemp(scratch))
		return fail_errno(err, "cannot write in %s", state_dir);
	memcpy(trial->state_dir, scratch, sizeof(scratch));
	result = run_in_child(trial, err);
	return tool_delete(above, basename(scratch), result < 0 ? &later : err) < 0 ? -1 : result;
}

int trial_run(const struct spec *spec, enum trial_walls walls, trial_function *function, void *data,
	      size_t size, struct error *err)
{
	struct trial *trial = mmap(NULL, sizeof(*trial) + size, PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int result;

	if (trial == MAP_FAILED)
		return fail_memory(err);
	*trial = (struct trial){ spec, walls, .function = function };
	if (size)
		memcpy(trial->data, data, size);
	result = walls == TRIAL_FILE_WALLS ? run_in_scratch(trial, err) : run_in_child(trial, err);
	if (size)
		memcpy(data, trial->data, size);
	(void)munmap(trial, sizeof(*trial) + size);
	return result;
}

/*
 * max_memory as the limit of the cgroup that /proc/self/cgroup names. Java and .NET size their
 * heaps by that file, and otherwise by sysinfo(), which tells the host's memory. The true limit of
 * a sandbox's cgroup lies above max_memory, and a sandbox without one has none.
 */
#include <sys/wait.h>

#include "launch/cgroup/tree.h"
#include "launch/mounts/mounts.h"
#include "lib/base/child.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"
#include "lib/wire/cgroup_files.h"

#define STAND_INS "cgroups"
#define OLD_LINE ":memory:"

/* Returns 1 if the file is there, and now shows the cap. */
static int cover_file(struct builder *b, const char *top, const char *cgroup, const char *name)
{
	char path[PATH_MAX];

	if (!text_format(path, sizeof(path), "%s%s/%s", top, cgroup, name) ||
	    access(path, F_OK) < 0)
		return 0;
	return machine_show(b, machine_figure(VIEW_LIMIT).text, path) < 0 ? -1 : 1;
}

/* In a container, the top of the tree may be the caller's cgroup. */
static int cover_old_file(struct builder *b)
{
	AUTO_FREE char *own = view_read("/proc/self/cgroup");
	char *line = own ? strstr(own, OLD_LINE) : NULL;
	int found;

	if (!line)
		return 0;
	*strchrnul(line, '\n') = '\0';
	found = cover_file(b, VIEW_OLD_CGROUP_DIR, line + strlen(OLD_LINE), VIEW_OLD_LIMIT);
	return found ? found : cover_file(b, VIEW_OLD_CGROUP_DIR, "", VIEW_OLD_LIMIT);
}

/* Covers `place` with a folder that has the limit and the use, at the path `inside`. */
static int cover_folder(struct builder *b, const char *place, const char *inside)
{
	AUTO_CLOSE int top = path_make_dir(b->shared_folder, STAND_INS, 0755);
	AUTO_CLOSE int folder = top < 0 ? -1 : mount_point_make(top, inside, 0755, S_IFDIR | 0755);

	for (enum view_file file = VIEW_LIMIT; file <= VIEW_USAGE; file++)
		if (folder < 0 || (linkat(b->shared_folder, machine_figure(file).text, folder,
					  basename(view_path(file)), 0) < 0 &&
				   errno != EEXIST))
			return fail_errno(b->err, "virtual_proc: cannot make %s", view_path(file));
	return machine_show(b, STAND_INS, place);
}

/*
 * Java reads its limit only from a file system that is listed as cgroup2, so one goes beneath the
 * cover. Mounting it from the host's own cgroup namespace would reset the options of the host's.
 */
static bool mount_tree(void)
{
	AUTO_CLOSE int tree = -1;

	if (access(CGROUP_ROOT, F_OK) < 0 || unshare(CLONE_NEWCGROUP) < 0)
		return false;
	tree = mount_new("cgroup2", MOUNT_OPTIONS("source", "cgroup2"), MOUNT_SEALED);
	return tree >= 0 && mount_replace(tree, AT_FDCWD, CGROUP_ROOT) == 0;
}

static int show_limit(struct builder *b, const char *cgroup)
{
	int found = cover_file(b, CGROUP_ROOT, cgroup, basename(view_path(VIEW_LIMIT)));
	char path[PATH_MAX];

	if (found)
		return MIN(found, 0);
	text_format(path, sizeof(path), CGROUP_ROOT "%s", cgroup);
	if (cgroup_v2_is_mounted())
		return cover_folder(b, path, "");
	/* A host that lets no such file system be mounted has the rest of the view. */
	return mount_tree() ? cover_folder(b, CGROUP_ROOT, cgroup) : 1;
}

int machine_show_own_limit(struct builder *b)
{
	char cgroup[PATH_MAX];
	int result;

	if (!b->has_mounts || !(b->walls->plan.view.traps & VIEW_TRAP_SYSINFO))
		return 0;
	result = cover_old_file(b);
	if (result)
		return MIN(result, 0);
	/* The kernel leaves this line out until the tree is first mounted. */
	if (!cgroup_of(getpid(), cgroup, sizeof(cgroup)))
		text_format(cgroup, sizeof(cgroup), "/");
	/* A cgroup outside the caller's cgroup namespace has no folder. */
	result = strstr(cgroup, "/..") ? 1 : show_limit(b, cgroup);
	if (result)
		return MIN(result, 0);
	return machine_show(b, machine_figure(VIEW_CGROUPS).text, view_path(VIEW_CGROUPS));
}

static int show_work_limit(struct builder *b, const char *work)
{
	static const char *const parts[] = { "", "/" CGROUP_MAIN, "/" CGROUP_RESERVE };
	char cgroup[PATH_MAX];

	umask(0);
	if (shared_folder_open(b) < 0)
		return -1;
	/* Unless it is the cover of the caller's cgroup, what hides the tree is a wall. */
	if (!cgroup_v2_is_mounted() && access(view_path(VIEW_LIMIT), F_OK) < 0)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		text_format(cgroup, sizeof(cgroup), "%s%s", work + strlen(CGROUP_ROOT), parts[i]);
		if (show_limit(b, cgroup) < 0)
			return -1;
	}
	return 0;
}

/* The walls were built while the cgroup was being made, so a child goes back into them. */
int machine_show_work_limit(const struct spec *spec, const struct welcome *welcome,
			    struct walls *walls, struct ticket *ticket, struct error *err)
{
	struct builder b = builder_init(spec, walls, ticket, err);
	struct cgroup_id id = { spec->account.uid, welcome->tag.sandbox, welcome->supervisor, "" };
	AUTO_CLOSE int work = -1;
	char path[PATH_MAX];
	int status;
	pid_t pid;

	if (!welcome->has_cgroup || ticket->fds[TICKET_MOUNT_NS] < 0 ||
	    !(walls->plan.view.traps & VIEW_TRAP_SYSINFO) || !cgroup_find(&id))
		return 0;
	work = cgroup_open_work(&id);
	if (work < 0 || path_canonical(work, path) < 0 || (pid = child_fork(NULL)) < 0)
		return fail_errno(err, "virtual_proc: cannot show the cgroup's limit");
	if (pid == 0 && walls->plan.own_pids && processes_enter(ticket->fds[TICKET_PID_NS]) < 0)
		_exit(errno);
	if (pid == 0)
		_exit(show_work_limit(&b, path) < 0 ? MAX(err->errnum, 1) : 0);
	if ((status = child_wait(pid)) == 0)
		return 0;
	errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
	return fail_errno(err, "virtual_proc: cannot show the cgroup's limit");
}

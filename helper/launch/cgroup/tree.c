/* Where sandboxes lie in the cgroup v2 tree, and reading and writing its files. */
#include "launch/cgroup/tree.h"

#include <ctype.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "launch/cgroup/systemd.h"
#include "lib/base/fd.h"
#include "lib/base/proc.h"
#include "lib/base/text.h"

/*
 * To systemd a dash means "inside", so there is none. A pool then stands beside user.slice and
 * system.slice, and its weight counts against theirs.
 */
#define POOL_PREFIX "sandlock_"
#define POOL_SUFFIX ".slice"

static void replace(char *text, size_t length, char from, char to)
{
	for (size_t i = 0; i < length; i++)
		if (text[i] == from)
			text[i] = to;
}

struct cgroup_name cgroup_slice_name(const struct cgroup_id *id)
{
	struct cgroup_name name;

	if (!id->pool[0]) {
		text_format(name.text, sizeof(name.text), "user-%u.slice", id->uid);
		return name;
	}
	text_format(name.text, sizeof(name.text), POOL_PREFIX "%s" POOL_SUFFIX, id->pool);
	replace(name.text, strlen(name.text), '-', '.');
	return name;
}

static bool read_pool_name(struct cgroup_id *id, const char *folder)
{
	const char *name = folder + strlen(POOL_PREFIX), *end = strrchr(folder, '.');
	struct error ignored;

	if (!text_starts(folder, POOL_PREFIX) || !end || strcmp(end, POOL_SUFFIX) != 0 ||
	    !text_format(id->pool, sizeof(id->pool), "%.*s", (int)(end - name), name))
		return false;
	replace(id->pool, strlen(id->pool), '.', '-');
	return pool_check_name(id->pool, &ignored) == 0;
}

struct cgroup_name cgroup_sandbox_name(const struct cgroup_id *id)
{
	struct cgroup_name name;

	if (systemd_is_running())
		text_format(name.text, sizeof(name.text), "sandlock-%u-%d.scope", id->uid,
			    id->supervisor);
	else
		text_format(name.text, sizeof(name.text), "%u-%08x", id->uid, id->sandbox);
	return name;
}

static const char *folder_of_pools(void)
{
	return systemd_is_running() ? CGROUP_ROOT : CGROUP_ROOT "/" CGROUP_OWN_BRANCH;
}

int cgroup_open_slice(const struct cgroup_id *id)
{
	char path[PATH_MAX];

	if (!id->pool[0] && !systemd_is_running())
		return open(folder_of_pools(), CGROUP_DIR_FLAGS);
	text_format(path, sizeof(path), "%s/%s",
		    id->pool[0] ? folder_of_pools() : CGROUP_ROOT "/user.slice",
		    cgroup_slice_name(id).text);
	return open(path, CGROUP_DIR_FLAGS);
}

int cgroup_open_sandbox(const struct cgroup_id *id)
{
	AUTO_CLOSE int slice = cgroup_open_slice(id);

	return slice < 0 ? -1 : openat(slice, cgroup_sandbox_name(id).text, CGROUP_DIR_FLAGS);
}

int cgroup_open_work(const struct cgroup_id *id)
{
	AUTO_CLOSE int sandbox = cgroup_open_sandbox(id);

	if (sandbox < 0 || !systemd_is_running())
		return take_fd(&sandbox);
	return openat(sandbox, "work", CGROUP_DIR_FLAGS);
}

static bool is_there(const struct cgroup_id *id)
{
	AUTO_CLOSE int work = cgroup_open_work(id);

	return work >= 0;
}

bool cgroup_find(struct cgroup_id *id)
{
	AUTO_CLOSEDIR DIR *pools = NULL;
	const struct dirent *entry;

	id->pool[0] = '\0';
	if (is_there(id))
		return true;
	pools = opendir(folder_of_pools());
	while (pools && (entry = readdir(pools)))
		if (read_pool_name(id, entry->d_name) && is_there(id))
			return true;
	id->pool[0] = '\0';
	return false;
}

bool cgroup_v2_is_mounted(void)
{
	struct statfs root;

	return statfs(CGROUP_ROOT, &root) == 0 && root.f_type == CGROUP2_SUPER_MAGIC;
}

bool cgroup_has_controller(const char *name)
{
	char text[256], *rest = text;

	if (fd_read_file(AT_FDCWD, CGROUP_ROOT "/cgroup.controllers", text, sizeof(text)) < 0)
		return false;
	while (rest)
		if (strcmp(strsep(&rest, " \n"), name) == 0)
			return true;
	return false;
}

bool cgroup_of(pid_t pid, char *path, size_t size)
{
	char text[2 * PATH_MAX] = "\n";
	const char *line;

	if (fd_read_file(AT_FDCWD, proc_path(pid, "cgroup").text, text + 1, sizeof(text) - 1) < 0 ||
	    !(line = strstr(text, "\n0::")))
		return false;
	line += strlen("\n0::");
	return text_format(path, size, "%.*s", (int)strcspn(line, "\n"), line);
}

int64_t cgroup_value(int dir, const char *file, const char *label)
{
	char text[4096];
	const char *found;

	if (fd_read_file(dir, file, text, sizeof(text)) < 0 || !(found = strstr(text, label)))
		return SETTING_OFF;
	found += strlen(label);
	return isdigit((unsigned char)*found) ? strtoll(found, NULL, 10) : SETTING_OFF;
}

/* The files of the sandbox's cgroup. */
#include "supervisor/budget/cgroup/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "lib/base/caps.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

struct cgroup_state cgroup;

int cgroup_put(enum cgroup_file file, const char *format, ...)
{
	int fd = cgroup.files.fds[file], length;
	char text[CPU_SETSIZE * 5];
	va_list args;

	if (fd < 0)
		return 0;
	va_start(args, format);
	length = vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	return length < 0 || write(fd, text, (size_t)length) < 0 ? -1 : 0;
}

int cgroup_put_limit(enum cgroup_file file, int64_t limit)
{
	/* Inverted, so that 0 can stand for a file that has not been written. */
	int64_t *known = &cgroup.written[file];

	if (*known != ~limit && (limit == SETTING_OFF ? cgroup_put(file, "max")
						      : cgroup_put(file, "%" PRId64, limit)) < 0)
		return -1;
	*known = ~limit;
	return 0;
}

bool cgroup_would_lower(enum cgroup_file file, int64_t limit)
{
	int64_t known = cgroup.written[file];

	return known != 0 && !limit_covers(limit, ~known);
}

void cgroup_read(enum cgroup_file folder, const char *file, struct cgroup_text *out)
{
	(void)cgroup_text_read(cgroup.files.fds[folder], file, out);
}

int64_t cgroup_number(enum cgroup_file folder, const char *file, const char *key)
{
	struct cgroup_text text;

	cgroup_read(folder, file, &text);
	return cgroup_figure(&text, key);
}

int cgroup_admit(struct sandbox *sandbox, pid_t pid)
{
	const struct member *member = member_find(sandbox, pid);
	enum cgroup_file file =
		member && member->login->rescue ? CGROUP_RESERVE_PROCS : CGROUP_MAIN_PROCS;
	int errnum;

	/* A cpuset moves the process between cores, and a host's child is still root. */
	if (caps_switch(CAP_SYS_NICE, true) < 0)
		return -1;
	errnum = cgroup_put(file, "%d", pid) < 0 ? errno : 0;
	/* A move is never refused, so a fork may have taken this one's room meanwhile. */
	cgroup.ceiling++;
	sandbox->forks.due = 0;
	if (caps_switch(CAP_SYS_NICE, false) < 0)
		return -1;
	errno = errnum;
	return errnum ? -1 : 0;
}

int cgroup_pin(const cpu_set_t *cores)
{
	char list[CPU_SETSIZE * 5] = "";
	size_t used = 0;

	for (int core = 0; cores && core < CPU_SETSIZE; core++) {
		if (!CPU_ISSET(core, cores))
			continue;
		text_format(list + used, sizeof(list) - used, "%s%d", used ? "," : "", core);
		used += strlen(list + used);
	}
	return cgroup_put(CGROUP_CPUS, "%s\n", list);
}

void cgroup_kill(void)
{
	if (cgroup_put(CGROUP_KILL, "1") < 0)
		log_debug("cannot kill the cgroup: %s", strerror(errno));
}

void cgroup_remove(void)
{
	const struct cgroup_files *files = &cgroup.files;

	if (files->fds[CGROUP_PARENT] >= 0 &&
	    purge_remove_cgroup(files->fds[CGROUP_PARENT], files->name) < 0)
		log_system(LOG_WARNING, "cannot remove the cgroup %s: %s", files->name,
			   strerror(errno));
}

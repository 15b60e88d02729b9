/* The files of the sandbox's cgroup. */
#include "supervisor/budget/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "lib/base/caps.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "supervisor/state/lookup.h"

int cgroup_put(const struct sandbox *sandbox, enum cgroup_file file, const char *format, ...)
{
	int fd = sandbox->cgroup.files.fds[file], length;
	char text[CPU_SETSIZE * 5];
	va_list args;

	if (fd < 0)
		return 0;
	va_start(args, format);
	length = vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	return length < 0 || write(fd, text, (size_t)length) < 0 ? -1 : 0;
}

int cgroup_put_limit(struct sandbox *sandbox, enum cgroup_file file, int64_t limit)
{
	/* Inverted, so that 0 can stand for a file that has not been written. */
	int64_t *known = &sandbox->cgroup.written[file];

	if (*known != ~limit &&
	    (limit == SETTING_OFF ? cgroup_put(sandbox, file, "max")
				  : cgroup_put(sandbox, file, "%" PRId64, limit)) < 0)
		return -1;
	*known = ~limit;
	return 0;
}

bool cgroup_would_lower(const struct sandbox *sandbox, enum cgroup_file file, int64_t limit)
{
	int64_t known = sandbox->cgroup.written[file];

	return known != 0 && !limit_covers(limit, ~known);
}

void cgroup_read(const struct sandbox *sandbox, enum cgroup_file folder, const char *file,
		 struct cgroup_text *out)
{
	int dir = sandbox->cgroup.files.fds[folder];

	out->text[0] = '\n';
	if (dir < 0 || fd_read_file(dir, file, out->text + 1, sizeof(out->text) - 1) < 0)
		out->text[1] = '\0';
}

int64_t cgroup_figure(const struct cgroup_text *text, const char *key)
{
	char label[32] = "\n";
	const char *value;

	if (key)
		text_format(label, sizeof(label), "\n%s ", key);
	value = strstr(text->text, label);
	if (!value)
		return 0;
	value += strlen(label);
	return *value == 'm' ? INT64_MAX : strtoll(value, NULL, 10);
}

int64_t cgroup_number(const struct sandbox *sandbox, enum cgroup_file folder, const char *file,
		      const char *key)
{
	struct cgroup_text text;

	cgroup_read(sandbox, folder, file, &text);
	return cgroup_figure(&text, key);
}

int cgroup_admit(struct sandbox *sandbox, pid_t pid)
{
	const struct member *member = member_find(sandbox, pid);
	enum cgroup_file file =
		member && member->login->rescue ? CGROUP_RESERVE_PROCS : CGROUP_MAIN_PROCS;
	int errnum;

	if (!cgroup_in_force(sandbox))
		return 0;
	/* A cpuset moves the process between cores, and a host's child is still root. */
	if (caps_switch(CAP_SYS_NICE, true) < 0)
		return -1;
	errnum = cgroup_put(sandbox, file, "%d", pid) < 0 ? errno : 0;
	/* A move is never refused, so a fork may have taken this one's room meanwhile. */
	sandbox->cgroup.ceiling++;
	sandbox->forks.due = 0;
	if (caps_switch(CAP_SYS_NICE, false) < 0)
		return -1;
	errno = errnum;
	return errnum ? -1 : 0;
}

int cgroup_pin(struct sandbox *sandbox, const cpu_set_t *cores)
{
	char list[CPU_SETSIZE * 5] = "";
	size_t used = 0;

	for (int core = 0; cores && core < CPU_SETSIZE; core++) {
		if (!CPU_ISSET(core, cores))
			continue;
		text_format(list + used, sizeof(list) - used, "%s%d", used ? "," : "", core);
		used += strlen(list + used);
	}
	return cgroup_put(sandbox, CGROUP_CPUS, "%s\n", list);
}

void cgroup_kill(struct sandbox *sandbox)
{
	/* The members are signalled one by one as well. */
	if (cgroup_put(sandbox, CGROUP_KILL, "1") < 0)
		log_debug("cannot kill the cgroup: %s", strerror(errno));
}

void cgroup_remove(struct sandbox *sandbox)
{
	const struct cgroup_files *files = &sandbox->cgroup.files;

	if (files->fds[CGROUP_PARENT] >= 0 &&
	    (unlinkat(files->fds[CGROUP_WORK], CGROUP_MAIN, AT_REMOVEDIR) < 0 ||
	     unlinkat(files->fds[CGROUP_WORK], CGROUP_RESERVE, AT_REMOVEDIR) < 0 ||
	     unlinkat(files->fds[CGROUP_PARENT], files->name, AT_REMOVEDIR) < 0))
		log_system(LOG_WARNING, "cannot remove the cgroup %s: %s", files->name,
			   strerror(errno));
}

/* The kernel's hard bounds beneath the supervisor's own. */
#include "supervisor/budget/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "lib/base/caps.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "supervisor/state/notice.h"

#define CPU_PERIOD_USEC 100000

bool cgroup_in_force(const struct sandbox *sandbox)
{
	return sandbox->cgroup.files.fds[CGROUP_PROCS] >= 0;
}

bool cgroup_throttles(const struct sandbox *sandbox)
{
	return cgroup_in_force(sandbox) && sandbox->terms.of[SET_ENFORCE];
}

/* A file that this kernel lacks is passed over. */
static PRINTF_LIKE(3, 4) int put(const struct sandbox *sandbox, enum cgroup_file file,
				 const char *format, ...)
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

static int put_limit(const struct sandbox *sandbox, enum cgroup_file file, int64_t limit)
{
	if (limit == SETTING_OFF || !sandbox->terms.of[SET_ENFORCE])
		return put(sandbox, file, "max");
	return put(sandbox, file, "%" PRId64, limit);
}

int cgroup_admit(struct sandbox *sandbox, pid_t pid)
{
	int errnum;

	if (!cgroup_in_force(sandbox))
		return 0;
	/* A cpuset moves the process between cores, and a host's child is still root. */
	if (caps_switch(CAP_SYS_NICE, true) < 0)
		return -1;
	errnum = put(sandbox, CGROUP_PROCS, "%d", pid) < 0 ? errno : 0;
	if (caps_switch(CAP_SYS_NICE, false) < 0)
		return -1;
	errno = errnum;
	return errnum ? -1 : 0;
}

/*
 * Above the cap, so that the supervisor, which can say why, acts first. The kernel also charges its
 * own structures to the cgroup, and the files in a private /tmp, which has a cap of its own.
 */
static int64_t memory_bound(const struct sandbox *sandbox)
{
	int64_t cap = sandbox->budget.memory;

	if (cap == SETTING_OFF)
		return SETTING_OFF;
	return cap + cap / 10 + 32 * MIB +
	       MIN(MAX(sandbox->terms.of[SET_PRIVATE_TMP], 0), INT64_MAX / 2);
}

static int put_cpu(const struct sandbox *sandbox)
{
	int64_t quota;

	/* The burst may never exceed the quota, not even for a moment. */
	if (put(sandbox, CGROUP_CPU_BURST, "0") < 0)
		return -1;
	if (sandbox->budget.cpu == SETTING_OFF || !sandbox->terms.of[SET_ENFORCE])
		return put(sandbox, CGROUP_CPU_MAX, "max");
	quota = sandbox->budget.cpu * (CPU_PERIOD_USEC / 100);
	if (put(sandbox, CGROUP_CPU_MAX, "%" PRId64 " %d", quota, CPU_PERIOD_USEC) < 0)
		return -1;
	return put(sandbox, CGROUP_CPU_BURST, "%" PRId64, quota);
}

int cgroup_apply(struct sandbox *sandbox)
{
	/* pids.max refuses numbers above the kernel's largest pid. */
	const int64_t most_tasks = 4 * MIB;

	if (put_limit(sandbox, CGROUP_MEMORY_MAX, memory_bound(sandbox)) == 0 &&
	    put_limit(sandbox, CGROUP_SWAP_MAX, sandbox->budget.memory) == 0 &&
	    put_limit(sandbox, CGROUP_PIDS_MAX,
		      MIN(sandbox->terms.of[SET_MAX_TASKS], most_tasks)) == 0 &&
	    put_cpu(sandbox) == 0)
		return 0;
	return -1;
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
	return put(sandbox, CGROUP_CPUS, "%s\n", list);
}

/* A figure from a file of "key value" lines; 0 if it is not there. */
static int64_t figure(const struct sandbox *sandbox, enum cgroup_file file, const char *key)
{
	char text[1024] = "\n", label[32];
	const char *line;

	text_format(label, sizeof(label), "\n%s ", key);
	if (pread(sandbox->cgroup.files.fds[file], text + 1, sizeof(text) - 2, 0) < 0 ||
	    !(line = strstr(text, label)))
		return 0;
	return strtoll(line + strlen(label), NULL, 10);
}

void cgroup_observe(struct sandbox *sandbox)
{
	struct cgroup *cgroup = &sandbox->cgroup;
	int64_t throttled, kills;

	if (!cgroup_in_force(sandbox))
		return;
	sandbox->cpu.total = figure(sandbox, CGROUP_CPU_STAT, "usage_usec") * 1000;
	throttled = figure(sandbox, CGROUP_CPU_STAT, "nr_throttled");
	kills = figure(sandbox, CGROUP_MEMORY_EVENTS, "oom_kill");
	sandbox->cpu.throttled = throttled > cgroup->throttled;
	if (sandbox->cpu.throttled)
		notice_throttle(sandbox);
	if (kills > cgroup->kills && sandbox->budget.memory != SETTING_OFF)
		notice_limit(sandbox, &(struct limit_hit){ .setting = SET_MAX_MEMORY,
							   .action = LIMIT_KILLED,
							   .use = memory_bound(sandbox) });
	cgroup->throttled = throttled;
	cgroup->kills = kills;
}

bool cgroup_freeze(struct sandbox *sandbox, bool frozen)
{
	return cgroup_in_force(sandbox) && put(sandbox, CGROUP_FREEZE, "%d", frozen) == 0;
}

void cgroup_kill(struct sandbox *sandbox)
{
	/* The members are signalled one by one as well. */
	(void)put(sandbox, CGROUP_KILL, "1");
}

void cgroup_remove(struct sandbox *sandbox)
{
	const struct cgroup_files *files = &sandbox->cgroup.files;

	if (files->fds[CGROUP_PARENT] >= 0 &&
	    unlinkat(files->fds[CGROUP_PARENT], files->name, AT_REMOVEDIR) < 0)
		log_system(LOG_WARNING, "cannot remove the cgroup %s: %s", files->name,
			   strerror(errno));
}

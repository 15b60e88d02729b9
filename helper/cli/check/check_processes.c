/* Processes that run unconfined although the policy confines their account. */
#include <fcntl.h>

#include "cli/check/check_parts.h"
#include "lib/base/array.h"
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/protocol/tag.h"

#define SHOWN_PROCESSES 5

struct process {
	pid_t pid;
	uid_t uid;
	char name[32];
};

static bool read_process(const char *pid, struct process *process)
{
	char path[64], status[2048];
	const char *uid;

	text_format(path, sizeof(path), "/proc/%.16s/status", pid);
	if (fd_read_file(AT_FDCWD, path, status, sizeof(status)) < 0 ||
	    strstr(status, "\nState:\tZ"))
		return false;
	uid = strstr(status, "\nUid:");
	if (!uid)
		return false;
	process->pid = (pid_t)strtol(pid, NULL, 10);
	process->uid = (uid_t)strtoul(uid + strlen("\nUid:"), NULL, 10);
	text_format(process->name, sizeof(process->name), "%.*s",
		    (int)(strcspn(status, "\n") - strlen("Name:\t")), status + strlen("Name:\t"));
	return true;
}

static int compare_processes(const void *one, const void *other)
{
	const struct process *a = one, *b = other;

	return a->uid != b->uid ? (a->uid > b->uid) - (a->uid < b->uid) : a->pid - b->pid;
}

static void report_dropbear(struct check *check, const struct process *process)
{
	if (strcmp(process->name, "dropbear") == 0 && process->uid == 0)
		finding_fix(report_add(&check->report, LEVEL_PROBLEM,
				       "dropbear is running, and nothing can confine its logins"),
			    "stop it, and serve logins with OpenSSH");
}

/* The processes of accounts other than root that are in no sandbox, in order of account. */
static int list_outsiders(struct check *check, struct process **list, size_t *count)
{
	AUTO_CLOSEDIR DIR *proc = opendir("/proc");
	const struct dirent *entry;

	while (proc && (entry = path_next(proc))) {
		struct process process;
		struct tag tag;

		if (entry->d_name[0] < '1' || entry->d_name[0] > '9' ||
		    !read_process(entry->d_name, &process))
			continue;
		report_dropbear(check, &process);
		if (process.uid == 0 || process.pid == getpid() ||
		    tag_read(process.pid, &tag) != TAG_ABSENT)
			continue;
		if (!array_grow(list, *count, sizeof(process)))
			return -1;
		(*list)[(*count)++] = process;
	}
	if (errno)
		return -1;
	if (*count > 1)
		qsort(*list, *count, sizeof(**list), compare_processes);
	return 0;
}

/* Returns true if the account that these all belong to should be confined. */
static bool check_owner(struct check *check, const struct process *list, size_t count)
{
	AUTO_SPEC struct spec spec;
	struct error ignored;
	char shown[256] = "";

	spec_init(&spec, SPEC_LOGIN);
	if (account_by_uid(&spec.account, list->uid, &ignored) < 0 ||
	    policy_decide(check->policy, &spec, &ignored) != VERDICT_CONFINED ||
	    stacks_spare(&check->stacks, check->conf, &spec.account))
		return false;
	for (size_t i = 0; i < MIN(count, SHOWN_PROCESSES); i++)
		text_format(shown + strlen(shown), sizeof(shown) - strlen(shown), "%s%d (%s)",
			    i ? ", " : "", list[i].pid, list[i].name);
	finding_fix(report_add(&check->report, LEVEL_WARNING,
			       "%s has %zu unconfined process%s: %s%s", spec.account.name, count,
			       count == 1 ? "" : "es", shown,
			       count > SHOWN_PROCESSES ? ", ..." : ""),
		    "end them, or let the user log in again; if more appear, they come through a "
		    "service that lacks the module");
	return true;
}

void check_processes(struct check *check)
{
	AUTO_FREE struct process *list = NULL;
	size_t count = 0;
	bool found = false;

	check->report.area = AREA_PROCESSES;
	if (list_outsiders(check, &list, &count) < 0) {
		report_add(&check->report, LEVEL_WARNING, "cannot list /proc: %s", strerror(errno));
		return;
	}
	if (!check->policy)
		return;
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && list[end].uid == list[first].uid)
			end++;
		found |= check_owner(check, list + first, end - first);
	}
	if (!found)
		report_add(&check->report, LEVEL_OK,
			   "no matched account has a process outside a sandbox");
}

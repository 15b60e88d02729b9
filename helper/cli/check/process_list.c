/* Reading the host's processes from /proc. */
#include "cli/check/process_list.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/array.h"
#include "lib/base/proc.h"
#include "lib/base/text.h"

#define SHOWN_PROCESSES 5

/* Line by line, as the list of groups can be of any length. */
bool process_read(pid_t pid, struct process *process)
{
	AUTO_FCLOSE FILE *status = fopen(proc_path(pid, "status").text, "re");
	AUTO_FREE char *line = NULL;
	unsigned long threads = 0;
	enum tag_reading reading;
	bool zombie = false;
	size_t size = 0;

	if (!status)
		return false;
	*process = (struct process){ .pid = pid };
	while (getline(&line, &size, status) > 0) {
		char *value = line;
		const char *label = strsep(&value, "\t");

		if (!value)
			continue;
		if (strcmp(label, "Name:") == 0) {
			text_format(process->name, sizeof(process->name), "%s",
				    strsep(&value, "\n"));
		} else if (strcmp(label, "State:") == 0) {
			zombie = *value == 'Z';
		} else if (strcmp(label, "PPid:") == 0) {
			process->parent = (pid_t)strtol(value, NULL, 10);
		} else if (strcmp(label, "Uid:") == 0) {
			process->uid = (uid_t)strtoul(value, &value, 10);
			process->effective_uid = (uid_t)strtoul(value, &value, 10);
			process->saved_uid = (uid_t)strtoul(value, NULL, 10);
		} else if (strcmp(label, "Threads:") == 0) {
			threads = strtoul(value, NULL, 10);
		} else if (strcmp(label, "Seccomp_filters:") == 0) {
			process->filters = strtoul(value, NULL, 10);
		}
	}
	reading = tag_read(pid, &process->tag);
	process->tagged = reading == TAG_PRESENT;
	/* One whose first thread has exited looks like a zombie, while the others run on. */
	return reading != TAG_UNREADABLE && threads > (zombie ? 1 : 0);
}

static int compare_processes(const void *one, const void *other)
{
	const struct process *a = one, *b = other;

	return a->uid != b->uid ? (a->uid > b->uid) - (a->uid < b->uid) : a->pid - b->pid;
}

int process_list_read(struct process_list *list, struct error *err)
{
	AUTO_CLOSEDIR DIR *proc = opendir("/proc");
	struct process process;
	pid_t pid;

	if (!proc)
		return fail_errno(err, "cannot list /proc");
	while ((pid = proc_next_number(proc)) >= 0) {
		if (pid == getpid() || !process_read(pid, &process))
			continue;
		if (!array_grow(&list->items, list->count, sizeof(process)))
			return fail_memory(err);
		list->items[list->count++] = process;
	}
	if (list->count > 1)
		qsort(list->items, list->count, sizeof(process), compare_processes);
	return 0;
}

void process_list_free(struct process_list *list)
{
	free(list->items);
	*list = (struct process_list){ 0 };
}

const struct process *process_list_find(const struct process_list *list, pid_t pid)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].pid == pid)
			return &list->items[i];
	return NULL;
}

void process_names_add(struct process_names *names, const struct process *process)
{
	if (names->count < SHOWN_PROCESSES)
		text_append(names->text, sizeof(names->text), "%s%d (%s)", names->count ? ", " : "",
			    process->pid, process->name);
	else if (names->count == SHOWN_PROCESSES)
		text_append(names->text, sizeof(names->text), ", ...");
	names->count++;
}

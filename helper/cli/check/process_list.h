/* The host's processes, with what tells whose each is and whether it is in a sandbox. */
#pragma once

#include "lib/base/error.h"
#include "lib/sandbox/tag.h"

struct process {
	pid_t pid, parent;
	uid_t uid, effective_uid, saved_uid;
	bool tagged;
	struct tag tag;
	unsigned long filters; /* how many seccomp filters it is under */
	char name[32];
};

/* False if it has ended. */
bool process_read(pid_t pid, struct process *process);

struct process_list {
	struct process *items;
	size_t count;
};

/* Those that live, but for the caller, in order of real uid. */
MUST_CHECK int process_list_read(struct process_list *list, struct error *err);
void process_list_free(struct process_list *list);
#define AUTO_PROCESS_LIST __attribute__((cleanup(process_list_free)))

/* NULL if it is not there. */
const struct process *process_list_find(const struct process_list *list, pid_t pid);

/* Some processes, as a finding names them. Zero it before use. */
struct process_names {
	size_t count;
	char text[256]; /* the first few, as "PID (NAME), ..." */
};

void process_names_add(struct process_names *names, const struct process *process);

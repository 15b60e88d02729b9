/* What `sandlock learn` finds out about a traced command. */
#pragma once

#include "cli/trace/trace.h"

/* learn_paths.c: the paths that it used, folded into a short allow-list. */
enum need {
	NEED_READ = 1 << 0,
	NEED_WRITE = 1 << 1,
	NEED_TEMPORARY = 1 << 2, /* made directly in /tmp or /var/tmp */
	NEED_WAY = 1 << 3,	 /* a folder that was only looked at or entered */
};

struct needed_path {
	char *path; /* first, for compare_named(); canonical */
	unsigned int needs;
	size_t granted_files, granted_entries; /* directly beneath it */
};

struct needed_paths {
	const struct survey *base; /* what is allowed without being named */
	const char *home;
	bool can_have_tmp;

	struct needed_path **all;
	size_t count;
	void *tree;
	bool uses_tmp; /* for files that it removed again, so a private one will do */
	bool lists_root, runs_java, out_of_memory;
	int64_t tmp_bytes;
};

/* Before a call that may remove a temporary file, and after any that succeeded. */
void learn_paths_weigh(struct needed_paths *paths, const struct access *access);
void learn_paths_add(struct needed_paths *paths, const struct access *access);

/* Once the command has ended. Afterwards `all` is sorted, and each path has one need or none. */
void learn_paths_fold(struct needed_paths *paths);
void learn_paths_free(struct needed_paths *paths);

/* learn_peaks.c: the most processes and memory that it needed at one time. */
struct peaks {
	int64_t processes, memory;
	/* As max_memory would have judged its large requests: with what was not touched yet. */
	int64_t memory_asked;

	pid_t *living;
	size_t living_count;
	int64_t resident, sampled, untouched, asked_at;
	bool out_of_memory;
};

void learn_peaks_process(struct peaks *peaks, pid_t pid, bool begun);

/* As a call begins. Memory is given back only by calls, so this misses no peak. */
void learn_peaks_call(struct peaks *peaks, const struct traced_thread *thread);

/* The first release's messages. Running supervisors have these layouts, so they never change. */
#pragma once

#include <stdint.h>

#define V1_SETTINGS 43
#define V1_SHARED_FDS 10

struct v1_budget {
	int64_t memory, processes, cpu;
};

struct v1_terms {
	struct v1_budget budget;
	int64_t idle_timeout, max_lifetime, stop_grace, max_logins, not_after, timeout;
	uint64_t walls;
	int64_t max_tasks, private_tmp;
	uint8_t enforce, idle_spares_commands, stop_on_logout;
	uint32_t on_exec_count;
	struct v1_on_exec {
		char program[256];
		struct v1_budget budget;
	} on_exec[16];
};

struct v1_join {
	struct v1_terms terms;
	uint32_t digests[V1_SETTINGS];
	char service[32];
	uint8_t batch, silent;
	uint32_t traps;
};

struct v1_shared {
	int fds[V1_SHARED_FDS];
	unsigned char data[1024];
};

struct v1_welcome {
	uint32_t sandbox, login;
	struct v1_shared shared;
	int32_t supervisor, keeper;
	uint32_t supervisor_uid;
	uint8_t has_cgroup;
};

struct v1_walls {
	struct v1_shared shared;
	uint32_t traps, num_cpus;
	uint8_t pinned;
	unsigned long cores[128 / sizeof(long)];
};

struct v1_restrict {
	struct v1_budget budget;
	uint8_t force, reset;
};

struct v1_stop {
	uint32_t scope;
	uint64_t walls;
};

struct v1_outcome {
	uint32_t logins, processes;
	uint8_t whole;
	char reason[32];
};

/* Only the first listed_count entries of `listed` are sent. */
struct v1_report {
	char name[64], user[257];
	uint32_t uid, sandbox, state;
	int32_t supervisor_pid;
	int64_t started, idle;
	uint8_t in_flight, has_cgroup;
	uint32_t logins, processes, stale_processes, peak_processes;
	int64_t memory, peak_memory, cpu, bytes_read, bytes_written;
	struct v1_budget budget;
	struct v1_terms terms;
	uint32_t digests[V1_SETTINGS];
	uint8_t counts_forks;
	uint32_t event_count;
	struct v1_event {
		int64_t time;
		uint32_t count;
		int32_t setting, pid;
		char command[16], action[16], text[200];
	} events[8];
	uint32_t listed_count;
	struct v1_process {
		int32_t pid;
		uint32_t login;
		uint8_t stale;
		char command[16];
		int64_t memory, cpu;
	} listed[512];
};

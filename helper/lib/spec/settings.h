/* The settings: one table drives the parser, the flags of `run`, `explain` and validation. */
#pragma once

#include "lib/base/error.h"

/* The numbers are part of the protocol: append only. */
enum setting_id {
	SET_MAX_MEMORY,
	SET_MAX_PROCESSES,
	SET_MAX_CPU,
	SET_MAX_TASKS,
	SET_MAX_OPEN_FILES,
	SET_MAX_ADDRESS_SPACE,
	SET_MAX_FILE_SIZE,
	SET_MAX_CPU_TIME,
	SET_MAX_CORE_SIZE,
	SET_NICE,
	SET_CPU_CORES,
	SET_NUM_CPUS,
	SET_VIRTUAL_PROC,
	SET_FS_READABLE,
	SET_FS_WRITABLE,
	SET_FS_BASE,
	SET_FS_DENIED,
	SET_GPU_DEVICES,
	SET_NETWORK,
	SET_TCP_CONNECT,
	SET_TCP_BIND,
	SET_HIDE_PROCESSES,
	SET_PRIVATE_TMP,
	SET_WORKDIR,
	SET_MAX_DISK,
	SET_NO_NEW_PRIVS,
	SET_DROP_CAPABILITIES,
	SET_DENY_SYSCALLS,
	SET_ALLOW_SYSCALLS,
	SET_TIMEOUT,
	SET_IDLE_TIMEOUT,
	SET_MAX_LIFETIME,
	SET_IDLE_SPARES_COMMANDS,
	SET_STOP_GRACE,
	SET_ON_LOGOUT,
	SET_MAX_LOGINS,
	SET_NOT_AFTER,
	SET_DENY_LOGIN,
	SET_ENFORCE,
	SET_ON_EXEC,
	SET_CGROUP,
	SET_BEST_EFFORT,
	SET_EXEMPT,
	SET_ENV,
	SET_ACCOUNT_TOOLS,
	SET_MAX_TERMINALS,
	SET_MAX_TOTAL_CPU_TIME,
	SET_NET_ALLOW,
	SET_NET_DENY,
	SET_CPU_BURST,
	SET_MANAGERS,
	SET_START_IN,
	SET_GREETING,
	SET_POOL,
	SET_WEIGHT,
	SET_MAX_SWAP,
	SET_MAX_IO_READ,
	SET_MAX_IO_WRITE,
	SET_FS_NOEXEC,
	SET_ROOT,
	SET_BINDS,
	SET_ALLOW,
	SET_MAX_STACK,
	SET_LOGIN_FROM,
	SET_COUNT
};

/* The number of a limit that is switched off. */
#define SETTING_OFF INT64_MIN

/* fs_base is false, true, or this. */
#define FS_BASE_FULL 2

/* The numbers of the settings that are a choice of words. */
enum {
	NETWORK_HOST,
	NETWORK_NONE,
	NETWORK_PRIVATE
};
enum {
	ON_LOGOUT_KEEP,
	ON_LOGOUT_STOP
};
enum {
	CGROUP_AUTO,
	CGROUP_REQUIRED,
	CGROUP_OFF
};
enum {
	GPUS_LISTED,
	GPUS_ALL
}; /* "none" is GPUS_LISTED with an empty list */

/* Up to here max_logins is a number of seats, and exact. Above, it guards against accidents. */
#define MOST_SEATS 16

#define GREETING_SIZE 240
#define ON_EXEC_MAX 16
#define ON_EXEC_PATH_SIZE 256

struct on_exec_rule {
	char program[ON_EXEC_PATH_SIZE];
	int64_t max_memory, max_processes, max_cpu; /* SETTING_OFF: left as it is */
};

struct number_range {
	uint32_t first, last;
};

struct setting_value {
	/* False: the fields below hold the built-in default. An empty list that is given is empty.
	 */
	bool given;
	/* Bytes, nanoseconds, percent, a count, 0 or 1, a choice, a Unix time, or SETTING_OFF. */
	int64_t number;
	/* workdir, deny_login; NULL when off. */
	char *text;
	/* A list has `count` items in one of these. Numbers are sorted and distinct. */
	size_t count;
	char **strings;
	uint32_t *numbers;
	struct on_exec_rule *rules;
	/* "FILE:LINE", "command line" or NULL. */
	char *source;
	/* The same for each `add` since then. */
	char **added_at;
	size_t *added_from; /* the index of its first item */
	size_t added_count;
	/* Numbers not yet spelled out, so that "1024-65535" costs nothing in a rule that loses. */
	struct number_range *ranges;
	size_t range_count;
};

/* Whether a list of strings has the word. */
bool value_lists(const struct setting_value *list, const char *word);

struct settings {
	struct setting_value values[SET_COUNT];
};

/* Fills in the built-in defaults. Allocates nothing. */
void settings_init(struct settings *settings);
void settings_free(struct settings *settings);

const char *setting_name(enum setting_id id);

/* SET_COUNT if there is no such setting. */
enum setting_id setting_find(const char *name);

/* Checks every value against its bounds, and the settings against each other. */
MUST_CHECK int settings_validate(const struct settings *settings, struct error *err);

/* Fails unless the table in allow.c has the name. */
MUST_CHECK int allow_check(const char *name, struct error *err);

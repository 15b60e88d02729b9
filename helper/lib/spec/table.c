/* The table of settings. */
#include "lib/spec/table.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/destination.h"
#include "lib/spec/login_from.h"
#include "lib/spec/path.h"
#include "lib/spec/suggest.h"

#define MAX_SIZE (GIB * GIB)
#define MAX_DURATION (SECOND * 86400 * 365 * 100)
#define MAX_TIME ((int64_t)253402300799) /* the end of the year 9999 */
#define MAX_PIDS ((int64_t)1 << 22)	 /* the kernel's PID_MAX_LIMIT */
#define MAX_CORES ((int64_t)1024)	 /* as many as a cpu_set_t holds */

/* Type, bounds and default. */
#define COUNT(most, initially) .type = TYPE_COUNT, .min = 1, .max = (most), .initial = (initially)
#define SIZE(least) .type = TYPE_SIZE, .min = (least), .max = MAX_SIZE, .initial = SETTING_OFF
#define DURATION .type = TYPE_DURATION, .min = SECOND, .max = MAX_DURATION, .initial = SETTING_OFF
#define BOOLEAN(initially) .type = TYPE_BOOLEAN, .max = 1, .initial = (initially)
#define NUMBERS(most) .type = TYPE_NUMBERS, .max = (most)
#define CHOICE(list) .type = TYPE_CHOICE, .max = ARRAY_SIZE(list) - 2, .words = (list)

static const char *const fs_base_words[] = { "false", "true", "full", NULL };
static const char *const network_words[] = { "host", "none", "private", NULL };
static const char *const on_logout_words[] = { "keep", "stop", NULL };
static const char *const cgroup_words[] = { "auto", "required", "off", NULL };

static int check_account_tool(const char *text, struct error *err)
{
	if (strcmp(text, "passwd") != 0 && strcmp(text, "crontab") != 0)
		return fail(err, "\"%s\" is neither \"passwd\" nor \"crontab\"", text);
	return 0;
}

static int check_manager(const char *name, struct error *err)
{
	if (!name[name[0] == '@'] || strpbrk(name, "*,\n"))
		return fail(err, "\"%.64s\" is neither an account nor a @group", name);
	return 0;
}

static int check_greeting(const char *text, struct error *err)
{
	if (!*text || strlen(text) >= GREETING_SIZE || strchr(text, '\n'))
		return fail(err, "it must be one line of 1 to %d bytes; false lifts it",
			    GREETING_SIZE - 1);
	return 0;
}

static const struct setting_info table[SET_COUNT] = {
	[SET_MAX_MEMORY] = { "max_memory", SIZE(1), .letter = 'm', .traits = RELOADABLE | OF_RAM,
			     .help = "memory in use, whole sandbox" },
	[SET_MAX_PROCESSES] = { "max_processes", COUNT(MAX_PIDS, 64), .letter = 'P',
				.traits = RELOADABLE,
				.help = "processes at one time; threads are free" },
	[SET_MAX_CPU] = { "max_cpu", TYPE_PERCENT, 1, 100 * MAX_CORES, SETTING_OFF, .letter = 'c',
			  .traits = RELOADABLE, .help = "percent of one core, whole sandbox" },
	[SET_CPU_BURST] = { "cpu_burst", DURATION, .traits = RELOADABLE | NOT_NESTED,
			    .help = "CPU time that may be used above max_cpu" },
	[SET_MAX_TASKS] = { "max_tasks", COUNT(INT32_MAX, 4096), .traits = SUPERVISED,
			    .help = "processes and threads of the account" },
	[SET_MAX_OPEN_FILES] = { "max_open_files", COUNT(INT32_MAX, SETTING_OFF),
				 .help = "open files, each process" },
	[SET_MAX_ADDRESS_SPACE] = { "max_address_space", SIZE(1), .traits = OF_RAM,
				    .help = "address space, each process" },
	[SET_MAX_FILE_SIZE] = { "max_file_size", SIZE(1), .traits = SUPERVISED,
				.help = "size of any one file written" },
	[SET_MAX_STACK] = { "max_stack", SIZE(1), .traits = SUPERVISED,
			    .help = "stack, each process" },
	[SET_MAX_CPU_TIME] = { "max_cpu_time", DURATION, .traits = SUPERVISED | FRACTIONS,
			       .help = "CPU time, each process" },
	[SET_MAX_TOTAL_CPU_TIME] = { "max_total_cpu_time", DURATION,
				     .traits = RELOADABLE | FRACTIONS,
				     .help = "CPU time, all processes together" },
	[SET_MAX_CORE_SIZE] = { "max_core_size", SIZE(0), .traits = ZERO_IS_LITERAL,
				.help = "size of a core dump; 0 for none" },
	[SET_NICE] = { "nice", TYPE_COUNT, -20, 19, SETTING_OFF, .traits = ZERO_IS_LITERAL,
		       .help = "scheduling priority, -20 to 19" },
	[SET_CPU_CORES] = { "cpu_cores", NUMBERS(MAX_CORES - 1), .traits = NOT_NESTED | NEVER_EMPTY,
			    .help = "cores to run on, such as 0-3,8" },
	[SET_NUM_CPUS] = { "num_cpus", COUNT(MAX_CORES, SETTING_OFF),
			   .help = "number of CPUs that programs see" },
	[SET_VIRTUAL_PROC] = { "virtual_proc", BOOLEAN(true),
			       .help = "show the smaller machine in /proc and /sys" },
	[SET_FS_READABLE] = { "fs_readable", TYPE_PATHS, .letter = 'r', .traits = ALLOW_LIST,
			      .needs = NEEDS(LANDLOCK),
			      .help = "allow reading and running beneath PATH" },
	[SET_FS_WRITABLE] = { "fs_writable", TYPE_PATHS, .letter = 'w', .traits = ALLOW_LIST,
			      .needs = NEEDS(LANDLOCK), .help = "allow everything beneath PATH" },
	[SET_FS_BASE] = { "fs_base", TYPE_BOOLEAN, 0, FS_BASE_FULL, true, .words = fs_base_words,
			  .help = "also allow what a login needs; full: all software" },
	[SET_MAX_TERMINALS] = { "max_terminals", COUNT(4096, SETTING_OFF),
				.traits = SUPERVISED | NOT_NESTED, .needs = NEEDS(MOUNT_NS),
				.help = "pseudo-terminals that the sandbox may open" },
	[SET_FS_DENIED] = { "fs_denied", TYPE_PATHS, .needs = NEEDS(MOUNT_NS) | NEEDS(LANDLOCK),
			    .help = "close PATH, even beneath an allowed one" },
	[SET_FS_NOEXEC] = { "fs_noexec", BOOLEAN(false), .needs = NEEDS(MOUNT_NS) | NEEDS(LANDLOCK),
			    .help = "run nothing that the sandbox can write" },
	[SET_ROOT] = { "root", TYPE_PATH, .needs = NEEDS(MOUNT_NS) | NEEDS(OVERLAY),
		       .help = "folder, squashfs or erofs file to see as /" },
	[SET_BINDS] = { "binds", TYPE_WORDS, .argument = "FROM:TO[:rw]", .traits = EXPANDED,
			.needs = NEEDS(MOUNT_NS), .check = bind_check,
			.help = "show a path of the host in another place" },
	[SET_GPU_DEVICES] = { "gpu_devices", NUMBERS(254), .traits = ALLOW_LIST,
			      .needs = NEEDS(LANDLOCK),
			      .help = "all, none, or the N of each /dev/nvidiaN" },
	[SET_NETWORK] = { "network", CHOICE(network_words), .argument = "host|none|private",
			  .help = "a loopback of its own: alone, or with a way out" },
	[SET_NET_ALLOW] = { "net_allow", TYPE_WORDS, .argument = "HOST[:PORT]",
			    .traits = ALLOW_LIST, .check = destination_check,
			    .help = "allow connections there, and close the rest" },
	[SET_NET_DENY] = { "net_deny", TYPE_WORDS, .argument = "HOST[:PORT]",
			   .check = destination_check,
			   .help = "refuse connections there, even if allowed" },
	[SET_TCP_CONNECT] = { "tcp_connect", NUMBERS(UINT16_MAX), .argument = "PORTS",
			      .traits = ALLOW_LIST, .needs = NEEDS(PORTS),
			      .help = "TCP ports that it may connect to" },
	[SET_TCP_BIND] = { "tcp_bind", NUMBERS(UINT16_MAX), .argument = "PORTS",
			   .traits = ALLOW_LIST, .needs = NEEDS(PORTS),
			   .help = "TCP ports that it may listen on" },
	[SET_HIDE_PROCESSES] = { "hide_processes", BOOLEAN(false), .needs = NEEDS(MOUNT_NS),
				 .help = "hide other accounts' processes" },
	[SET_PRIVATE_TMP] = { "private_tmp", SIZE(1), .traits = SUPERVISED | OF_RAM,
			      .needs = NEEDS(MOUNT_NS),
			      .help = "its own /tmp, /var/tmp and /dev/shm, of this size" },
	[SET_WORKDIR] = { "workdir", TYPE_PATH, .needs = NEEDS(MOUNT_NS) | NEEDS(OVERLAY),
			  .help = "folder seen writable, copy-on-write" },
	[SET_MAX_DISK] = { "max_disk", SIZE(1), .needs = NEEDS(LOOP),
			   .help = "cap on the changes to the workdir" },
	[SET_NO_NEW_PRIVS] = { "no_new_privs", BOOLEAN(true),
			       .help = "setuid programs gain nothing" },
	[SET_ACCOUNT_TOOLS] = { "account_tools", TYPE_WORDS, .traits = SUPERVISED | LOGIN_ONLY,
				.needs = NEEDS(MOUNT_NS), .check = check_account_tool,
				.help = "of passwd and crontab, those that work inside" },
	[SET_ALLOW] = { "allow", TYPE_WORDS, .argument = "NAME", .traits = NOT_NESTED,
			.check = allow_check, .help = "open one thing that is otherwise closed" },
	[SET_DROP_CAPABILITIES] = { "drop_capabilities", BOOLEAN(true),
				    .help = "hold no capability, even as root" },
	[SET_DENY_SYSCALLS] = { "deny_syscalls", TYPE_SYSCALLS,
				.help = "system calls added to the deny list" },
	[SET_ALLOW_SYSCALLS] = { "allow_syscalls", TYPE_SYSCALLS, .traits = NOT_NESTED,
				 .help = "system calls taken from the deny list" },
	[SET_TIMEOUT] = { "timeout", DURATION, .letter = 't', .traits = RELOADABLE | FRACTIONS,
			  .help = "end after this long, however busy" },
	[SET_IDLE_TIMEOUT] = { "idle_timeout", DURATION, .traits = RELOADABLE | NOT_NESTED,
			       .help = "stop when idle for this long" },
	[SET_MAX_LIFETIME] = { "max_lifetime", DURATION, .traits = RELOADABLE | NOT_NESTED,
			       .help = "retire at this age, once no command runs" },
	[SET_IDLE_SPARES_COMMANDS] = { "idle_spares_commands", BOOLEAN(true), .traits = RELOADABLE,
				       .help = "a command that does nothing is not idle" },
	[SET_STOP_GRACE] = { "stop_grace", TYPE_DURATION, 0, MAX_DURATION, 10 * SECOND,
			     .traits = RELOADABLE | ZERO_IS_LITERAL | FRACTIONS,
			     .help = "time between SIGTERM and SIGKILL" },
	[SET_ON_LOGOUT] = { "on_logout", CHOICE(on_logout_words), .argument = "keep|stop",
			    .traits = RELOADABLE | NOT_NESTED,
			    .help = "what becomes of processes left behind" },
	[SET_MAX_LOGINS] = { "max_logins", COUNT(MAX_PIDS, SETTING_OFF),
			     .traits = RELOADABLE | NOT_NESTED | ZERO_IS_LITERAL,
			     .help = "logins or runs in the sandbox at one time" },
	[SET_NOT_AFTER] = { "not_after", TYPE_TIME, 1, MAX_TIME, SETTING_OFF,
			    .traits = RELOADABLE | NOT_NESTED,
			    .help = "stop at this time, such as '2027-01-15 11:00'" },
	[SET_MANAGERS] = { "managers", TYPE_WORDS, .traits = RELOADABLE | LOGIN_ONLY,
			   .check = check_manager,
			   .help = "accounts and @groups that look after it" },
	[SET_START_IN] = { "start_in", TYPE_PATH, .traits = NO_WALL | LOGIN_ONLY,
			   .help = "folder that an interactive login starts in" },
	[SET_GREETING] = { "greeting", TYPE_MESSAGE, .traits = NO_WALL | LOGIN_ONLY,
			   .check = check_greeting,
			   .help = "line that an interactive login is shown" },
	[SET_DENY_LOGIN] = { "deny_login", TYPE_MESSAGE, .traits = NO_WALL | LOGIN_ONLY,
			     .help = "refuse logins with this message" },
	/* It counts as a wall, so that a login from before a change is stale. */
	[SET_LOGIN_FROM] = { "login_from", TYPE_WORDS, .traits = ALLOW_LIST | LOGIN_ONLY,
			     .check = login_from_check,
			     .help = "addresses from which logins are taken" },
	[SET_ENFORCE] = { "enforce", BOOLEAN(true), .traits = SUPERVISED,
			  .help = "false: only record what it uses" },
	[SET_ON_EXEC] = { "on_exec", TYPE_ON_EXEC, .traits = RELOADABLE | NOT_NESTED,
			  .help = "narrow when a program starts: PATH,max_memory=SIZE,..." },
	[SET_CGROUP] = { "cgroup", CHOICE(cgroup_words), .argument = "auto|required|off",
			 .traits = NO_WALL, .help = "whether cgroup v2 may be used" },
	[SET_POOL] = { "pool", TYPE_MESSAGE, .traits = NO_WALL, .argument = "NAME",
		       .help = "also count against this pool of the policy" },
	[SET_WEIGHT] = { "weight", COUNT(10000, 100), .traits = NO_WALL | ZERO_IS_LITERAL,
			 .help = "share of CPU and disk against others, 1 to 10000" },
	[SET_MAX_SWAP] = { "max_swap", SIZE(0), .traits = RELOADABLE | ZERO_IS_LITERAL | OF_RAM,
			   .help = "swap within max_memory; 0 for none" },
	[SET_MAX_IO_READ] = { "max_io_read", SIZE(4 * KIB), .traits = NO_WALL,
			      .help = "bytes read a second, on each disk" },
	[SET_MAX_IO_WRITE] = { "max_io_write", SIZE(4 * KIB), .traits = NO_WALL,
			       .help = "bytes written a second, on each disk" },
	[SET_BEST_EFFORT] = { "best_effort", TYPE_SETTINGS, .traits = NO_WALL,
			      .help = "settings to drop if this host cannot enforce them" },
	[SET_EXEMPT] = { "exempt", BOOLEAN(false), .traits = NO_WALL | LOGIN_ONLY,
			 .help = "leave the account unconfined" },
	[SET_ENV] = { "env", TYPE_ENV, .traits = NO_WALL,
		      .help = "set a variable for the command" },
};

const struct setting_info *setting_info(enum setting_id id)
{
	return &table[id];
}

const char *setting_name(enum setting_id id)
{
	return table[id].name;
}

enum setting_id setting_find(const char *name)
{
	enum setting_id id = 0;

	while (id < SET_COUNT && strcmp(table[id].name, name) != 0)
		id++;
	return id;
}

void suggest_offer_settings(struct suggestion *suggestion)
{
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		suggest_offer(suggestion, setting_name(id));
}

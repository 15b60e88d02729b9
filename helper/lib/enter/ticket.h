/*
 * The ticket: everything a process needs to enter its sandbox, prepared in advance so that
 * entering takes a few system calls and cannot block on anything but the supervisor.
 */
#pragma once

#include <linux/filter.h>
#include <sched.h>
#include <sys/resource.h>

#include "lib/base/error.h"
#include "lib/sandbox/lacks.h"
#include "lib/sandbox/tag.h"
#include "lib/spec/spec.h"

/* The numbers are part of the protocol: append only. */
enum ticket_fd {
	TICKET_USER_NS,
	TICKET_MOUNT_NS,
	TICKET_NET_NS,
	TICKET_LANDLOCK,
	TICKET_SESSION, /* the connection to the supervisor */
	TICKET_IPC_NS,
	TICKET_TERMINAL_RULES, /* a second ruleset, which lacks the host's terminals */
	TICKET_PID_NS,	       /* of a run, which enters it before the rest */
	TICKET_COUNTING_NS,    /* a user namespace that only keeps the per-account counts apart */
	TICKET_TERMINALS,      /* the folder of the host's terminals, in the sandbox's mounts */
	TICKET_FD_COUNT
};

#define TICKET_MAX_LIMITS 11
#define TICKET_MAX_ENV 4
#define TICKET_MAX_WARNINGS 16
#define TICKET_TEXT_SIZE 384

struct ticket_limit {
	int resource;
	rlim_t value;
	char setting[32]; /* its name, for errors */
};

/* A new member needs a row in ticket.c. */
struct ticket {
	int fds[TICKET_FD_COUNT]; /* -1 where there is none */
	struct tag tag;
	bool attach; /* the host runs systemd: the helper has more to do at the fork */

	struct ticket_limit limits[TICKET_MAX_LIMITS];
	uint32_t limit_count;
	bool set_nice, set_cores, no_new_privs, drop_capabilities;
	bool yields_memory; /* when the host or a pool runs out, it goes before what is not confined
			     */
	bool needs_profile; /* AppArmor gives no other process a working user namespace */
	bool leave_securebits; /* the module's own choice, so it has no row */
	int nice;
	cpu_set_t cores;
	/*
	 * The filter lets sched_setaffinity() through when its two spare arguments hold this
	 * secret. So sshd's children can pin themselves from behind the filter; exec() then forgets
	 * it.
	 */
	unsigned long pin_key[2];

	/* NAME=value, for the work's environment. */
	char env[TICKET_MAX_ENV][TICKET_TEXT_SIZE];
	uint32_t env_count;
	/* For syslog, or the standard error of `run`. */
	char warnings[TICKET_MAX_WARNINGS][TICKET_TEXT_SIZE];
	uint32_t warning_count;
	struct lacks lacks; /* for the supervisor, so it has no row */

	uint32_t filter_length; /* 0: no filter */
	struct sock_filter filter[BPF_MAXINSNS];
};

void ticket_init(struct ticket *ticket);
void ticket_close(struct ticket *ticket);

void ticket_warn(struct ticket *ticket, const char *format, ...) PRINTF_LIKE(2, 3);

/* A warning that is also the cause why the sandbox lacks the setting, or a part of it. */
void ticket_lack(struct ticket *ticket, const char *setting, enum lack_origin origin,
		 const char *format, ...) PRINTF_LIKE(4, 5);

/*
 * The setting cannot be had. Returns 0 with a warning if best_effort lists it, and the sandbox then
 * lacks it. Otherwise fails with a message that names the setting, the cause and the fix.
 */
MUST_CHECK int ticket_go_without(struct ticket *ticket, const struct spec *spec, enum setting_id id,
				 enum lack_origin origin, const char *cause, struct error *err);

/* The same, where the host lacks what the setting needs. */
MUST_CHECK static inline int ticket_cannot_enforce(struct ticket *ticket, const struct spec *spec,
						   enum setting_id id, const char *cause,
						   struct error *err)
{
	return ticket_go_without(ticket, spec, id, LACK_HOST, cause, err);
}

/* From the process that prepared it to the one that will fork, or enter. */
MUST_CHECK int ticket_send(int socket, const struct ticket *ticket, int64_t deadline);
MUST_CHECK int ticket_receive(int socket, struct ticket *ticket, int64_t deadline,
			      struct error *err);

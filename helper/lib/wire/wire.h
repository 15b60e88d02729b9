/* The types of messages between our programs, and replies that may be errors. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/message.h"

/*
 * The numbers are part of the protocol: append only. A structure travels as named fields, which
 * messages.c lists. A message that is marked plain has a fixed form, which never changes. That
 * lets any two releases tell each other of an error, and keeps the decoder out of small programs.
 */
enum wire_type {
	WIRE_OK = 1,
	WIRE_ERROR, /* plain: struct error */

	/* Module and helper: see helper_messages.h. */
	WIRE_SESSION,
	WIRE_VARIABLE,
	WIRE_TICKET,
	WIRE_ATTACH,

	/* A login and its supervisor. */
	WIRE_JOIN,    /* struct join */
	WIRE_WELCOME, /* struct welcome */
	WIRE_WALLS,   /* struct built_walls */
	WIRE_CGROUP,  /* struct cgroup_files */
	WIRE_ANCHOR,  /* nothing, with a socket that closes when logind ends the session */
	WIRE_ENTER,   /* plain: enum entry_role, with the listener and a socket for the reply */

	/* From the supervisor to `sandlock run`. */
	WIRE_NOTICE,	/* plain: text */
	WIRE_CHILD,	/* struct child_event */
	WIRE_TIMED_OUT, /* nothing */

	/* Commands to a supervisor. */
	WIRE_STATUS,   /* struct status_request */
	WIRE_REPORT,   /* struct report */
	WIRE_RESTRICT, /* struct restrict_request */
	WIRE_PAUSE,    /* nothing */
	WIRE_RESUME,   /* struct resume_request */
	WIRE_UNUSED,   /* keeps the later numbers as they are */
	WIRE_STOP,     /* struct stop_request */
	WIRE_SWEEP,    /* nothing */
	WIRE_OUTCOME,  /* struct outcome */
	WIRE_RELOAD,   /* struct reload_request */
	WIRE_EXTEND,   /* struct extend_request */

	WIRE_BROKER, /* nothing, with the login's socket to its broker */
	/* Between the supervisor and a run with --report or --callback. */
	WIRE_FINISH, /* nothing: the command, which is not the supervisor's child, has ended */
	WIRE_TOTALS, /* struct run_totals */
	WIRE_EVENT,  /* struct run_event */
	WIRE_ANSWER, /* struct run_answer */

	WIRE_REFUSAL,  /* from the module to the helper */
	WIRE_NETWORK,  /* plain: struct wire_network, with a pidfd and a firewall's table */
	WIRE_SHARED,   /* nothing; the answer is a WIRE_WELCOME that holds only `shared` */
	WIRE_SETUP,    /* struct supervisor_setup */
	WIRE_EXPIRY,   /* from the module to the helper */
	WIRE_ANNOUNCE, /* struct announce_request, to a supervisor */
	WIRE_MANAGE,   /* plain: see deputy.h */
	WIRE_SHARES,   /* nothing, with a socket to keep for as long as the login has processes */

	WIRE_TYPE_COUNT
};

/* What the module knows of a session, beside the specification. */
struct wire_session {
	char service[32];
	int64_t decided_at; /* by clock_now(), before the policy was read; 0 if unknown */
	uint8_t batch;	    /* cron or at: nobody is there to put things right */
	uint8_t sealed;	    /* it begins under an exam's rule: see admission_is_sealed() */
	uint8_t silent;	    /* PAM_SILENT */
	uint8_t tallied, called_back; /* a run that wants WIRE_TOTALS, and WIRE_EVENT too */
	uint8_t other_user; /* `run --user`: like a tallied run, it ends with its command */
};

/* A process that the network walls rest on. */
enum network_part {
	PART_HOST_RULES,
	PART_PRIVATE_RULES,
	PART_RELAY,
	PART_COUNT
};

struct wire_network {
	uint32_t part;
	pid_t pid; /* of the relay */
};

#define WIRE_UPGRADE_HINT                                                                          \
	"sandlock has just been upgraded: try again, and if this goes on, restart the service"

#define WIRE_STOPPED_MEANWHILE "the sandbox was stopped while this login was starting; try again"

/* The descriptor on which the helper talks to the module. */
#define WIRE_HELPER_FD 3

MUST_CHECK int wire_send_error(int socket, const struct error *err, int64_t deadline);

/*
 * Receives a message of the given type, or the peer's error. `peer` names the other side in
 * errors. err->errnum is the peer's own, or that of message_receive().
 */
MUST_CHECK int wire_expect(int socket, enum wire_type type, struct message *message,
			   const char *peer, int64_t deadline, struct error *err);

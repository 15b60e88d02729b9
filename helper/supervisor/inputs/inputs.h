/* What the supervisor is told: on its socket, by a login's host, and through trapped calls. */
#pragma once

#include "supervisor/state/sandbox.h"

/* control.c: the control socket: who may connect, and how often. */

/* `socket` is the listening socket, or -1. `starter` is connected to whoever started us. */
MUST_CHECK int control_setup(struct sandbox *sandbox, int socket, int starter);
void control_resume(struct sandbox *sandbox);

/* requests.c: what can be asked over the control socket, and by whom. */

/* A longer request is refused unread. */
#define REQUEST_MAX_SIZE (32 * KIB)

/* Carries out a message. It may take the client's socket. */
MUST_CHECK int requests_dispatch(struct sandbox *sandbox, struct client *client,
				 struct message *message, struct error *err);

/* session.c: a login's connection, over which its walls and its processes come. */

/*
 * Opens a login on *socket, which it takes over and answers on. err->errnum is EBUSY if the
 * sandbox is ending, and a fresh one can be had soon.
 */
MUST_CHECK int login_open(struct sandbox *sandbox, int *socket, const struct join *join,
			  struct error *err);

/* traps.c: the seccomp listeners, and the table of what is done about each trapped call. */

/* Learns the system call numbers of each architecture. */
void traps_setup(void);

/* Takes over *fd, the listener of a process that has entered the login. */
MUST_CHECK int traps_listen(struct sandbox *sandbox, struct login *login, int *fd);

/* memory_requests.c: large requests for memory, which get ENOMEM or a claim. */

/* Answers CALL_MMAP, CALL_MREMAP and CALL_SHMGET. */
void memory_request(struct sandbox *sandbox, struct login *login, const struct call *call);

/* nested_requests.c: a run inside the sandbox asks for limits of its own. */

/* Answers CALL_NESTED. */
void nested_request(struct sandbox *sandbox, struct login *login, const struct call *call);

/* on_exec.c: narrowing the budget when a program starts. */

/* Answers CALL_EXEC. */
void on_exec_request(struct sandbox *sandbox, struct login *login, const struct call *call);

/* callback.c: the supervisor's side of `run --callback`. The run starts the program. */

/* Holds an execve() until the callback has answered. */
void callback_hold_exec(struct login *login, const struct call *call);
void callback_hold_execveat(struct sandbox *sandbox, struct login *login, const struct call *call);

/* A WIRE_ANSWER, which can only narrow. -1 if it is garbled, or nothing was asked. */
MUST_CHECK int callback_take_answer(struct sandbox *sandbox, struct login *login,
				    struct message *message);

/* affinity.c: cpu_cores: a program may move within its cores, but not out of them. */

void affinity_request(struct sandbox *sandbox, struct login *login, const struct call *call);

/* terminal_number.c: the names of the sandbox's own terminals. */

/* Answers ioctl(TIOCGPTN), from which ptsname() makes a name. */
void terminal_number_request(struct sandbox *sandbox, struct login *login, const struct call *call);

/* streams.c: opening the streams of `run --user` again by name. */

/* Any other open() or openat() goes on to view_open(), or to the kernel. */
void streams_open(struct sandbox *sandbox, struct login *login, const struct call *call);
void streams_access(struct sandbox *sandbox, struct login *login, const struct call *call);

/* view.c: the supervisor's part in showing a smaller machine. */

void view_sysinfo(struct sandbox *sandbox, struct login *login, const struct call *call);
void view_getaffinity(struct sandbox *sandbox, struct login *login, const struct call *call);

/* Answers open(), openat() and openat2(). */
void view_open(struct sandbox *sandbox, struct login *login, const struct call *call);

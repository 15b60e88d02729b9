/* `sandlock run`: starting the command, and standing in for it until it ends. */
#pragma once

#include <limits.h>
#include <signal.h>
#include <sys/stat.h>

#include "cli/run/terminal.h"
#include "lib/enter/ticket.h"
#include "lib/wire/protocol.h"

#define EXIT_TIMEOUT 124
#define EXIT_RUN_FAILED 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/* What became of a run. */
struct run_end {
	struct child_event command; /* `code` is 0 until it has ended */
	bool timed_out;
	bool failed;	  /* sandlock itself did, or the command could not be started */
	struct error why; /* it failed, or the callback ended it */
	struct run_totals totals;
};

/* `run --callback`: a program outside the walls that hears of each exec and limit event. */
struct callback {
	int socket; /* its standard input and output */
	int pidfd;
	int errors; /* after `2>&1`, keeps its standard error until the command has ended */
};

#define CALLBACK_NONE ((struct callback){ -1, -1, -1 })

struct run {
	const struct spec *spec;
	const char *name; /* or NULL */
	char **argv;
	bool other_user; /* the specification's account is not the caller's */
	bool clear_env;
	bool reports; /* with a report, only failures go to standard error */
	struct callback callback;
	struct terminal terminal;
	const struct ticket *ticket; /* for its warnings; NULL if none was made */
	bool watches_stderr;	     /* see streams_watch() */
	bool yields_stderr;	     /* even to a command that has only redirected its own */
	int64_t watch_due, cpu_at_close;

	/* As we found them, for the command to inherit. */
	sigset_t signal_mask;
	struct sigaction on_child;

	int signals; /* a signalfd of what is passed on */
	int session; /* to the supervisor, or -1. A nested run only reads from it */
	pid_t pid;
	int pidfd;
	bool nested;
	bool own_child;		   /* otherwise it is the supervisor's */
	int launch;		   /* the command's process says here why it could not start */
	int64_t began, cpu_before; /* the clock, and our children's CPU time, as it started */
	struct run_end end;
};

/* start.c */
MUST_CHECK int run_start(struct run *run, struct error *err);

/* wait.c. Returns the exit status. */
int run_wait(struct run *run);

/* nested.c: a run inside a sandbox. */

/* Sets run->session, if the run needs the supervisor. Later children belong to the run. */
MUST_CHECK int run_nested_open(struct run *run, struct ticket *ticket, struct error *err);

/* In the command's process. */
MUST_CHECK int run_nested_enter(const struct run *run, struct error *err);

/* The totals then wait in run->session. -1 with errno set on failure. */
MUST_CHECK int run_nested_close(const struct run *run);

/* tree.c: for a nested run, which has to end its own descendants. */
void run_end_tree(struct run *run, int64_t kill_at);
int64_t run_children_cpu(int64_t *peak_memory);

/* streams.c */

/* With --user: opens pipes to the account, and notes the files for the supervisor to open. */
MUST_CHECK int streams_plan(const struct run *run, struct view_plan *plan, struct error *err);

/* In the command's process: has the ruleset, if any, allow what each descriptor allows already. */
MUST_CHECK int streams_allow(int ruleset, struct error *err);

/* True after `2>&1`, unless it leads to a terminal. */
bool streams_are_merged(void);

/* Closes our copies of what the command has inherited, except for standard error. */
void streams_let_go(struct run *run);

/*
 * We may have a failure to tell, so a standard error whose reader waits for the command's end of
 * file is closed only once the command has closed it. Returns when to be called again.
 */
int64_t streams_watch(struct run *run);

/* identity.c */
MUST_CHECK int run_find_caller(struct account *account, struct error *err);
MUST_CHECK int run_find_user(struct account *account, const char *user, struct error *err);

/* So that the walls allow the very program that run_exec() will find. */
MUST_CHECK int run_adopt_path(const struct run *run, struct error *err);

/* In the command's process. The last returns only on failure, with errno set. */
MUST_CHECK int run_leave_caller(const struct run *run, struct error *err);
MUST_CHECK int run_become_user(const struct run *run, struct error *err);
void run_exec(const struct run *run, struct ticket *ticket);

/* defaults.c. The second is for the command's process, and sets errno. */
MUST_CHECK int run_reset_limits(const struct run *run, struct ticket *ticket, struct error *err);
MUST_CHECK int run_restore_signals(const struct run *run);

/* verdict.c: one line of JSON, for the caller to free. NULL if there is no memory. */
char *run_verdict(const struct run *run);

/* callback.c */
MUST_CHECK int callback_start(struct callback *callback, const char *program, struct error *err);

/* Sends one line and reads one. If the answer is to stop, err->text says so, with the reason. */
MUST_CHECK int callback_ask(struct callback *callback, const struct run_event *event,
			    struct run_answer *answer, struct error *err);

/* Fails if it has ended, or has said something unasked. */
MUST_CHECK int callback_check(const struct callback *callback, struct error *err);

/* Ends its input. */
void callback_close(struct callback *callback);

/* The same, then gives it a moment to finish, and kills it. Prints the kept errors if asked. */
void callback_end(struct callback *callback, bool print_errors);

/* output.c: a file that is written, in one step, after a command that cannot be trusted has run. */
struct output {
	const char *path, *name;
	int stream;	       /* of a pipe, a device or /dev/fd/N; otherwise -1 */
	char folder[PATH_MAX]; /* canonical */
	struct stat found;     /* the folder, as it was */
};

/* Fails if it could not be written later. The command does not inherit a /dev/fd/N. */
MUST_CHECK int output_open(struct output *output, const char *path, struct error *err);

/* Removes an earlier file, so that it cannot be taken for the new one. */
MUST_CHECK int output_clear(const struct output *output, struct error *err);

/* Replaces whatever has the name by now, and follows no link that has appeared. */
MUST_CHECK int output_write(struct output *output, const char *text, struct error *err);

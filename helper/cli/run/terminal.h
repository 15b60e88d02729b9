/* `run --user`: a terminal of the command's own, and the relay between it and the caller's. */
#pragma once

#include <poll.h>
#include <termios.h>

#include "lib/base/error.h"

struct terminal {
	int master, slave; /* of the command's; -1 if no stream is a terminal */
	int keys, screen;  /* the caller's. `keys` is -1 unless that is the standard input */
	bool replaces[3];  /* the standard streams that were the caller's terminal */
	bool piped;	   /* the next program of a pipeline may want the keys */
	bool raw;	   /* we have changed the caller's modes from `modes` */
	struct termios modes;
	char typed[1024]; /* what the command's terminal has not taken yet */
	size_t typed_size;
};

#define TERMINAL_NONE ((struct terminal){ .master = -1, .slave = -1, .keys = -1, .screen = -1 })
#define TERMINAL_SOURCES 3

MUST_CHECK int terminal_open(struct terminal *terminal, struct error *err);

/* In the command's process: leaves the caller's session, and takes the new terminal if any. */
MUST_CHECK int terminal_enter(const struct terminal *terminal);

/* Fills in what to wait for, and returns when to be called again regardless. */
int64_t terminal_prepare(struct terminal *terminal, struct pollfd sources[TERMINAL_SOURCES]);

/* Copies what is ready. True if Ctrl-Z was typed at `command`, the leader of the session. */
bool terminal_relay(struct terminal *terminal, const struct pollfd sources[TERMINAL_SOURCES],
		    pid_t command);

void terminal_resize(const struct terminal *terminal);

/* Shows what is left to show, and restores the caller's modes until terminal_prepare(). */
void terminal_release(struct terminal *terminal);

void terminal_close(struct terminal *terminal);

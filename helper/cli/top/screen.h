/* The terminal of `top`: single keys in, whole frames out. It is restored on any exit. */
#pragma once

#include <termios.h>

#include "lib/base/error.h"

struct screen {
	struct termios saved;
	int signals;
	bool addressable; /* on a dumb terminal, frames follow each other */
	int rows, columns;
	int fatal_signal;
};

enum {
	SCREEN_TIMEOUT = -1,
	SCREEN_QUIT = -2,
	SCREEN_REDRAW = -3,
	SCREEN_UP = -4,
	SCREEN_DOWN = -5,
};

MUST_CHECK int screen_open(struct screen *screen, struct error *err);

/* If a signal ended the wait, this dies of it. */
void screen_close(struct screen *screen);

/* Replaces the last frame with these lines. */
void screen_show(const struct screen *screen, const char *text);

/* A key, or one of SCREEN_*. */
int screen_wait(struct screen *screen, int64_t deadline);

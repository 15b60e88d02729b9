/* What Postfix's settings let an account's own files do. */
#pragma once

#include "lib/base/error.h"

struct postfix {
	bool delivers;	 /* to this host's accounts */
	bool commands;	 /* a forwarding file can name a command */
	bool files;	 /* or a file to append to */
	bool more_files; /* it reads other forwarding files in a home than ~/.forward */
};

bool postfix_is_installed(void);
MUST_CHECK int postfix_ask(struct postfix *postfix, struct error *err);

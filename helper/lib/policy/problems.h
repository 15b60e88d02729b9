/* The errors in a policy, gathered so that one reading reports them all. */
#pragma once

#include "lib/base/util.h"

/* Further errors are only counted. */
#define MAX_PROBLEMS 500

/* Every error found, each as "FILE:LINE: cause". Zero it before use. */
struct problems {
	char **lines;
	size_t count;
	size_t total;	/* with those that were not kept, for their number or for want of memory */
	bool untrusted; /* one of them is that others than root could change the policy */
};

/* Line 0 stands for the file as a whole. */
void problems_add(struct problems *problems, const char *file, unsigned int line,
		  const char *format, ...) PRINTF_LIKE(4, 5);

/* Puts the lines in order of file and line, and adds one that counts those left out. */
void problems_finish(struct problems *problems);
void problems_free(struct problems *problems);

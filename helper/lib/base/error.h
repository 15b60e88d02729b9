/* Errors that name the object and the cause. Shared code returns them; only main() prints. */
#pragma once

#include "lib/base/util.h"

struct error {
	int errnum; /* 0 unless a system call failed */
	char text[1024];
};

void error_format(struct error *err, int errnum, const char *format, ...) PRINTF_LIKE(3, 4);

/* Both fill err and yield -1. fail_errno() appends ": " and the text of errno. */
#define fail(err, ...) (error_format(err, 0, __VA_ARGS__), -1)
#define fail_errno(err, ...) (error_format(err, errno, __VA_ARGS__), -1)

/* An entry of `binds`: "/host/path:/inside", with ":ro" or ":rw" after it. */
#pragma once

#include <limits.h>

#include "lib/base/error.h"

struct bind {
	char source[PATH_MAX], target[PATH_MAX];
	bool writable;
};

MUST_CHECK int bind_parse(struct bind *bind, const char *text, struct error *err);
MUST_CHECK int bind_check(const char *text, struct error *err);

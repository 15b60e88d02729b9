/* For `check` and `explain`: a look at the files as `root` and `binds` would show them. */
#pragma once

#include "lib/spec/spec.h"

/* The way back. */
struct visit {
	int namespace, folder;
};

#define VISIT_INIT                                                                                 \
	{                                                                                          \
		-1, -1                                                                             \
	}
#define AUTO_VISIT __attribute__((cleanup(visit_end)))

bool visit_is_needed(const struct spec *spec);

/* Moves this process, which has to be root, there. It fails where a login would. */
MUST_CHECK int visit_begin(struct visit *visit, const struct spec *spec, struct error *err);
void visit_end(struct visit *visit);

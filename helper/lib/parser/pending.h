/* Whom the last good policy must not serve, because the broken files may ask more of them. */
#pragma once

#include "lib/parser/load.h"

/* Sets last_good->pending, from the texts that it was made of and those of the present files. */
MUST_CHECK int pending_find(struct policy *last_good, const struct sources *stored,
			    const struct sources *present, struct error *err);

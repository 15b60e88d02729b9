/* What running sandboxes lack of their policy. */
#pragma once

#include "lib/base/error.h"
#include "lib/sandbox/lacks.h"

/* Asks the supervisors of all accounts. */
typedef void lack_visitor(const char *account, const struct lack *lack, void *context);
MUST_CHECK int degraded_each(const char *conf, lack_visitor *visit, void *context,
			     struct error *err);

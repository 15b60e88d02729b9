/* What running sandboxes lack of their policy. */
#pragma once

#include "lib/protocol/lacks.h"
#include "lib/spec/spec.h"

struct target;

/* In the report's list, judges all that needs a cgroup by the kernel's files and by `spec`. */
void degraded_judge(const struct target *target, const struct spec *spec);

/* Asks the supervisors of all accounts. */
typedef void lack_visitor(const char *account, const struct lack *lack, void *context);
MUST_CHECK int degraded_each(const char *conf, lack_visitor *visit, void *context,
			     struct error *err);

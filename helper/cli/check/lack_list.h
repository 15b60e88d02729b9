/* What the sandboxes of logins lack of their policy, as `sandlock list` shows it. */
#pragma once

#include "lib/base/error.h"
#include "lib/protocol/lacks.h"

typedef void lack_visitor(const char *account, const struct lack *lack, void *context);
MUST_CHECK int lack_list_each(const char *conf, lack_visitor *visit, void *context,
			      struct error *err);

/* Host names in a sandbox that is behind a relay, or whose net_allow leaves DNS closed. */
#pragma once

#include "launch/builder/builder.h"

bool lookups_want_mounts(const struct builder *b);

/* After the network's namespace has been entered. It may set b->walls->hosts. */
MUST_CHECK int lookups_confine(struct builder *b);

/* What each command does last: it clears the dead sandboxes that its caller may clear. */
#pragma once

#include "cli/common/cli.h"

void crashes_clear(const struct cli *cli);

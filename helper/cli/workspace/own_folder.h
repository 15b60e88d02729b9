/* A folder that the caller names, and that root is to write in. */
#pragma once

#include "lib/base/error.h"

/* Makes it if need be, for the caller alone, and then sets *made unless that is NULL. */
int own_folder_open(const char *path, bool *made, struct error *err);

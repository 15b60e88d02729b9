/* Where programs can be run from under fs_noexec, if no allow-list says so. */
#pragma once

#include "lib/base/path.h"

/* The list ends with NULL. */
static inline const char *const *software_folders(void)
{
	static const char *const folders[] = { "/usr",	 "/bin",    "/sbin", "/lib", "/lib32",
					       "/lib64", "/libx32", "/etc",  "/opt", NULL };

	return folders;
}

/* The one that holds a canonical path, or NULL. */
static inline const char *software_folder_of(const char *path)
{
	const char *const *folder = software_folders();

	while (*folder && !path_within(path, *folder))
		folder++;
	return *folder;
}

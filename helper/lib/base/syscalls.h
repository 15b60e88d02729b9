/* Numbers of system calls that are newer than a distribution's headers. */
#pragma once

#include <sys/syscall.h>

/* Linux 5.15. Older headers lack the number, and older libseccomp the name. */
#ifndef SYS_process_mrelease
#define SYS_process_mrelease 448
#endif

/* Linux 6.15. */
#ifndef SYS_open_tree_attr
#define SYS_open_tree_attr 467
#endif

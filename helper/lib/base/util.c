/* Not inline: a copy on every way out of every scope would add up. */
#include "lib/base/util.h"

void fd_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

/* The descriptors that the event loop watches. */
#include "supervisor/state/sandbox.h"

#include <sys/epoll.h>

bool events_can_keep(const struct sandbox *sandbox, int fd)
{
	if (fd < sandbox->fd_ceiling)
		return true;
	errno = EMFILE;
	return false;
}

int events_add(struct sandbox *sandbox, struct source *source)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = source };

	return source->fd < 0 ? -1 : epoll_ctl(sandbox->epoll, EPOLL_CTL_ADD, source->fd, &event);
}

void events_remove(struct sandbox *sandbox, struct source *source)
{
	if (sandbox->busiest == source)
		sandbox->busiest = NULL;
	/* Closing is not enough while another process has a copy. It may never have been added. */
	if (source->fd >= 0)
		(void)epoll_ctl(sandbox->epoll, EPOLL_CTL_DEL, source->fd, NULL);
}

void events_close(struct sandbox *sandbox, struct source *source)
{
	events_remove(sandbox, source);
	fd_close(&source->fd);
}

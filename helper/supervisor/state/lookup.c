/* Finding a login or a member, and reaching it. */
#include "supervisor/state/sandbox.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>

#include "lib/base/log.h"
#include "lib/wire/protocol.h"

bool pidfd_has_exited(int pidfd)
{
	return poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) > 0;
}

void member_signal(const struct member *member, int signal)
{
	if (syscall(SYS_pidfd_send_signal, member->pidfd, signal, NULL, 0) < 0 && errno != ESRCH)
		log_system(LOG_ERR, "cannot signal process %d: %s", member->pid, strerror(errno));
}

void member_kill(struct member *member)
{
	member->dying = true;
	member_signal(member, SIGKILL);
}

struct member *member_find(const struct sandbox *sandbox, pid_t pid)
{
	struct member *member;

	LIST_FOREACH(member, &sandbox->members.buckets[(size_t)pid % MEMBER_BUCKETS], bucket)
		if (member->pid == pid)
			return member;
	return NULL;
}

struct login *login_find(const struct sandbox *sandbox, uint32_t id)
{
	struct login *login;

	LIST_FOREACH(login, &sandbox->logins, link)
		if (login->id == id)
			return login;
	return NULL;
}

bool login_is_carrier(const struct login *login, pid_t pid)
{
	return login->carrier_fd >= 0 && login->carrier == pid &&
	       !pidfd_has_exited(login->carrier_fd);
}

size_t logins_count_open(const struct sandbox *sandbox)
{
	const struct login *login;
	size_t count = 0;

	LIST_FOREACH(login, &sandbox->logins, link)
		count += login->session.fd >= 0;
	return count;
}

void login_tell(const struct login *login, enum wire_type type, const void *data)
{
	if (login && login->session.fd >= 0 &&
	    (type == WIRE_NOTICE ? message_send_data(login->session.fd, type, data, strlen(data), 0)
				 : messages_send(login->session.fd, type, data, 0)) < 0)
		log_debug("a message to login %" PRIu32 " was lost", login->id);
}

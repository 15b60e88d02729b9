/*
 * Where a login comes from. Only the host and the kernel are believed: SSH_CONNECTION can be set in
 * ~/.pam_environment, and a name resolves to whatever the owner of its zone likes.
 */
#include "launch/login.h"

#include <sys/syscall.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/spec/login_from.h"
#include "lib/state/log_value.h"

/* sshd takes its connection before it opens much else. */
#define HOST_FDS 64

/*
 * Under UseDNS, sshd gives PAM a name. The address is then that of its connection, unless a module
 * holds another, as to a directory server: which is which cannot be told.
 */
static bool find_only_peer(struct destination *from)
{
	AUTO_CLOSE int host = (int)syscall(SYS_pidfd_open, getppid(), 0);
	bool found = false;

	for (int number = 0; host >= 0 && number < HOST_FDS; number++) {
		AUTO_CLOSE int fd = (int)syscall(SYS_pidfd_getfd, host, number, 0);
		struct sockaddr_in6 peer = { 0 };
		socklen_t size = sizeof(peer);
		struct destination one;

		if (fd < 0 && errno != EBADF)
			return false;
		if (fd < 0 || getpeername(fd, (void *)&peer, &size) < 0 ||
		    (peer.sin6_family != AF_INET && peer.sin6_family != AF_INET6))
			continue;
		one = destination_from_socket(0, (const void *)&peer);
		if (found && !destination_covers(from, &one))
			return false;
		*from = one;
		found = true;
	}
	return found;
}

static bool find_address(const struct helper_request *request, struct destination *from)
{
	const char *remote = request->remote;
	char address[sizeof(request->remote)];

	/* A link-local address comes with its zone, as in fe80::1%eth0. */
	text_format(address, sizeof(address), "%.*s", (int)strcspn(remote, "%"), remote);
	if (login_from_range(address, from))
		return !strchr(address, '/');
	/* That is sshd's word for a connection that is no TCP socket. */
	return strcmp(request->service, "sshd") == 0 && strcmp(remote, "UNKNOWN") != 0 &&
	       find_only_peer(from);
}

int remote_admit(const struct spec *spec, const struct helper_request *request, struct error *err)
{
	const struct setting_value *list = spec_value(spec, SET_LOGIN_FROM);
	struct destination from;

	if (!list->given)
		return 0;
	/* The account stack also runs within a login, as for sudo or a screen locker. */
	if (!request->remote[0])
		return request->check_only ? 0 : login_from_admit(list, NULL, err);
	if (!find_address(request, &from))
		error_format(err, 0,
			     "login_from (%s) needs the address that this login comes from, and "
			     "%s gave none; for sshd, set `UseDNS no`",
			     list->source, request->service);
	else if (login_from_admit(list, &from, err) == 0)
		return 0;
	log_system(LOG_NOTICE, "event=login-from user=%s service=%s from=%s",
		   log_value(request->user).text, log_value(request->service).text,
		   log_value(request->remote).text);
	return -1;
}

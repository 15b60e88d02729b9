/* Typed, versioned messages with descriptors. */
#include "lib/base/message.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/base/fd.h"

/* Supervisors that outlive an upgrade mark their plain messages as version 1. */
#define OLDEST_VERSION 1
#define VERSION 2

struct header {
	uint16_t version;
	uint16_t type;
};

union control {
	struct cmsghdr align;
	char bytes[CMSG_SPACE(sizeof(int) * MESSAGE_MAX_FDS)];
};

static int fail_with(int errnum)
{
	errno = errnum;
	return -1;
}

int message_send(int socket, const struct message *message, int64_t deadline)
{
	struct header header = { VERSION, message->type };
	struct iovec parts[] = { { &header, sizeof(header) }, { message->data, message->size } };
	struct msghdr packet = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	size_t fd_bytes = sizeof(int) * message->fd_count;
	union control control = { .bytes = { 0 } };

	if (message->fd_count > MESSAGE_MAX_FDS)
		return fail_with(EINVAL);
	if (fd_bytes) {
		packet.msg_control = &control;
		packet.msg_controllen = CMSG_SPACE(fd_bytes);
		control.align.cmsg_level = SOL_SOCKET;
		control.align.cmsg_type = SCM_RIGHTS;
		control.align.cmsg_len = CMSG_LEN(fd_bytes);
		memcpy(control.bytes + CMSG_LEN(0), message->fds, fd_bytes);
	}
	while (sendmsg(socket, &packet, MSG_NOSIGNAL | MSG_DONTWAIT) < 0) {
		if (errno == EPIPE)
			return fail_with(ECONNRESET);
		if ((errno != EAGAIN && errno != EINTR) || fd_wait(socket, POLLOUT, deadline) < 0)
			return -1;
	}
	return 0;
}

void message_close_fds(struct message *message)
{
	while (message->fd_count > 0)
		fd_close(&message->fds[--message->fd_count]);
}

static int collect_fds(struct msghdr *packet, struct message *message)
{
	struct cmsghdr *part = CMSG_FIRSTHDR(packet);

	if (!part || part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
		return 0;
	message->fd_count = MIN((part->cmsg_len - CMSG_LEN(0)) / sizeof(int), MESSAGE_MAX_FDS);
	memcpy(message->fds, CMSG_DATA(part), message->fd_count * sizeof(int));
	for (size_t i = 0; i < message->fd_count; i++)
		if (fd_move_above_stdio(&message->fds[i]) < 0)
			return -1;
	return 0;
}

/* The errno that a received packet deserves, or 0. */
static int judge(const struct msghdr *packet, const struct header *header, size_t length)
{
	if (length == 0)
		return ECONNRESET;
	if (length < sizeof(*header))
		return EPROTO;
	if (header->version < OLDEST_VERSION || header->version > VERSION)
		return EPROTONOSUPPORT;
	if (packet->msg_flags & MSG_CTRUNC)
		return EMFILE;
	return packet->msg_flags & MSG_TRUNC ? EPROTO : 0;
}

int message_receive(int socket, struct message *message, int64_t deadline)
{
	struct header header = { 0 };
	struct iovec parts[] = { { &header, sizeof(header) }, { message->data, message->size } };
	union control control;
	struct msghdr packet = { .msg_iov = parts,
				 .msg_iovlen = ARRAY_SIZE(parts),
				 .msg_control = &control,
				 .msg_controllen = message->refuse_fds ? 0 : sizeof(control) };
	ssize_t length;
	int errnum;

	message->fd_count = 0;
	while ((length = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC | MSG_DONTWAIT)) < 0)
		if ((errno != EAGAIN && errno != EINTR) || fd_wait(socket, POLLIN, deadline) < 0)
			return -1;
	errnum =
		collect_fds(&packet, message) < 0 ? errno : judge(&packet, &header, (size_t)length);
	if (errnum) {
		message_close_fds(message);
		return fail_with(errnum);
	}
	message->type = header.type;
	message->size = (size_t)length - sizeof(header);
	return 0;
}

int message_send_data(int socket, uint16_t type, const void *data, size_t size, int64_t deadline)
{
	struct message message = { .type = type, .data = (void *)data, .size = size };

	return message_send(socket, &message, deadline);
}

int message_pair(int *one, int *other)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return -1;
	if (fd_move_above_stdio(&pair[0]) < 0 || fd_move_above_stdio(&pair[1]) < 0) {
		fd_close(&pair[0]);
		fd_close(&pair[1]);
		return -1;
	}
	*one = pair[0];
	*other = pair[1];
	return 0;
}

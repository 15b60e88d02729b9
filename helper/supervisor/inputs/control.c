/* The control socket: its connections, their ranks and their pace. This is a trust boundary. */
#include "supervisor/inputs/inputs.h"

#include <sys/socket.h>

#include "lib/base/alarm.h"
#include "lib/base/log.h"

#define MAX_CLIENTS 16
#define ACCEPT_PAUSE (100 * MSEC)
/* Beyond a burst the owner's requests are paced: each costs the supervisor more than the sender. */
#define REQUEST_PACE (5 * MSEC)
#define REQUEST_BURST (200 * REQUEST_PACE)
/* A costly request is followed by so many times its cost. */
#define REST_RATIO 4

/* Unread messages may carry descriptors, and dropping a lingering socket can wait for long. */
static void close_untrusted(int *fd)
{
	alarm_start(MSEC);
	fd_close(fd);
	alarm_stop();
}

static void drop(struct sandbox *sandbox, struct client *client)
{
	events_remove(sandbox, &client->source);
	if (client->source.fd >= 0)
		close_untrusted(&client->source.fd);
	if (client->starter)
		sandbox->control.awaits_starter = false;
	LIST_REMOVE(client, link);
	free(client);
}

/* Each login has its own rate limit, and so have the managers, so none can use up another's. */
static int64_t *pace_of(struct sandbox *sandbox, const struct client *client)
{
	struct login *login = client->login ? login_find(sandbox, client->login) : NULL;

	if (client->rank == RANK_MANAGER)
		return &sandbox->control.managers_busy_until;
	return login ? &login->busy_until : &sandbox->control.busy_until;
}

static int dispatch_paced(struct sandbox *sandbox, struct client *client, struct message *message,
			  struct error *err)
{
	int64_t now = clock_now(), start, rest, *busy_until;
	int result;

	if (now < *pace_of(sandbox, client))
		return fail(err, "too many requests; try again");
	start = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	result = requests_dispatch(sandbox, client, message, err);
	rest = REST_RATIO * (clock_read(CLOCK_PROCESS_CPUTIME_ID) - start);
	/* Found anew, as the request may have ended the login. A command may make two in a row. */
	busy_until = pace_of(sandbox, client);
	*busy_until = MAX(*busy_until, now - REQUEST_BURST) + (clock_now() - now) +
		      MIN(MAX(rest, REQUEST_PACE), REQUEST_BURST * 3 / 4);
	return result;
}

static void client_ready(struct sandbox *sandbox, struct source *source, uint32_t events)
{
	struct client *client = (struct client *)source;
	char request[REQUEST_MAX_SIZE];
	struct message message = { .data = request, .size = sizeof(request), .refuse_fds = true };
	struct error err;
	int result;

	(void)events;
	alarm_start(MSEC);
	result = message_receive(source->fd, &message, 0);
	alarm_stop();
	if (result < 0 && errno == ETIMEDOUT)
		return;
	if (result < 0)
		result = fail_errno(&err, "the supervisor cannot read the request");
	else if (client->rank < RANK_HOST)
		result = dispatch_paced(sandbox, client, &message, &err);
	else
		result = requests_dispatch(sandbox, client, &message, &err);
	if (result < 0 && wire_send_error(source->fd, &err, 0) < 0)
		log_debug("a client left before it was answered");
	if (result < 0 || source->fd < 0)
		drop(sandbox, client);
}

/* What a manager has put in a sandbox with `run` lacks their rights, and so does their exam. */
static bool is_manager(const struct sandbox *sandbox, uid_t uid, const struct tag *tag)
{
	struct address own = sandbox->address;

	own.uid = uid;
	return !sandbox_is_run(sandbox) && phase_has_manager(sandbox->account.phase, uid) &&
	       (!tag || tag->sandbox == address_login_sandbox(&own));
}

static enum client_rank rank_of(const struct sandbox *sandbox, const struct ucred *peer,
				struct client *client)
{
	struct tag tag;
	/* Pid 0 is in an outer PID namespace, where no member can be. */
	enum tag_reading reading = peer->pid > 0 ? tag_read(peer->pid, &tag) : TAG_ABSENT;

	if (reading == TAG_ABSENT && peer->uid == 0)
		return RANK_ROOT;
	if (reading == TAG_UNREADABLE)
		return RANK_NONE;
	client->nested = reading == TAG_PRESENT && tag_is_nested(peer->pid);
	if (peer->uid != sandbox->address.uid)
		return !client->nested && (reading == TAG_ABSENT || !tag_is_sealed(peer->pid)) &&
				       is_manager(sandbox, peer->uid,
						  reading == TAG_PRESENT ? &tag : NULL)
			       ? RANK_MANAGER
			       : RANK_NONE;
	if (reading == TAG_ABSENT)
		return sandbox_is_run(sandbox) ? RANK_HOST : RANK_OWNER;
	client->login = tag.login;
	return tag.sandbox == sandbox->id ? RANK_OWNER : RANK_NONE;
}

/* Drops the oldest clients of the same rank and login, so that stalled ones lock nobody out. */
static void limit_clients(struct sandbox *sandbox, const struct client *like)
{
	struct client *client;
	size_t count = 0;

	LIST_FOREACH_SAFE(client, &sandbox->control.clients, link)
		if (client->rank == like->rank && client->login == like->login &&
		    ++count > MAX_CLIENTS)
			drop(sandbox, client);
}

static int add_client(struct sandbox *sandbox, struct client model)
{
	struct client *client = malloc(sizeof(*client));

	if (!client)
		return -1;
	*client = model;
	client->source.ready = client_ready;
	if (events_add(sandbox, &client->source) < 0) {
		free(client);
		return -1;
	}
	LIST_INSERT_HEAD(&sandbox->control.clients, client, link);
	if (model.rank < RANK_HOST)
		limit_clients(sandbox, &model);
	return 0;
}

static void socket_ready(struct sandbox *sandbox, struct source *source, uint32_t events)
{
	struct client client = { .source.fd = accept4(source->fd, NULL, NULL,
						      SOCK_CLOEXEC | SOCK_NONBLOCK) };
	socklen_t size = sizeof(struct ucred);
	struct ucred peer;

	(void)events;
	if (client.source.fd < 0) {
		if (errno == EAGAIN || errno == ECONNABORTED)
			return;
		events_remove(sandbox, source);
		sandbox->control.due = clock_now() + ACCEPT_PAUSE;
		return;
	}
	if (getsockopt(client.source.fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0) {
		client.uid = peer.uid;
		client.rank = rank_of(sandbox, &peer, &client);
	}
	if (client.rank == RANK_NONE ||
	    (client.rank < RANK_HOST && !events_can_keep(sandbox, client.source.fd)) ||
	    add_client(sandbox, client) < 0)
		close_untrusted(&client.source.fd);
}

void control_resume(struct sandbox *sandbox)
{
	if (events_add(sandbox, &sandbox->control.socket) < 0)
		sandbox->control.due = clock_now() + ACCEPT_PAUSE;
}

int control_setup(struct sandbox *sandbox, int socket, int starter)
{
	sandbox->control.socket = (struct source){ socket, socket_ready };
	sandbox->control.awaits_starter = true;
	if (socket >= 0 && events_add(sandbox, &sandbox->control.socket) < 0)
		return -1;
	return add_client(
		sandbox,
		(struct client){ .source.fd = starter, .rank = RANK_HOST, .starter = true });
}

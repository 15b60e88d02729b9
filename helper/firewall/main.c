/*
 * sandlock-firewall: keeps the address rules of one network namespace, with CAP_NET_ADMIN and
 * nothing else. The first login that has rules starts it, and it leaves with the last sandbox. It
 * reads numbers alone: rules from the helper, and addresses from each sandbox's resolver.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "firewall/table.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/wire/wire.h"

struct source {
	int fd;
	void (*ready)(struct source *source);
	struct account *account;
};

struct account {
	LIST_ENTRY(account) link;
	uint32_t uid, count;
	struct firewall_rule *rules;
	int socket_file; /* of its supervisor; -1 in a private network */
	struct source sources[FIREWALL_REQUEST_FDS];
};

static LIST_HEAD(, account) accounts;
static size_t clients;
static int epoll, answer_fds[FIREWALL_ANSWER_FDS], table_errno;
/* In the run-time folder, which is the current one. A private network has none. */
static char marker[NAME_MAX + 1];

/* What cannot be watched cannot be kept true. The supervisors then end their sandboxes. */
static _Noreturn void give_up(const char *what)
{
	log_system(LOG_ERR, "the firewall cannot %s: %s", what, strerror(errno));
	_exit(EXIT_FAILURE);
}

static int watch(struct source *source)
{
	return epoll_ctl(epoll, EPOLL_CTL_ADD, source->fd,
			 &(struct epoll_event){ EPOLLIN, { .ptr = source } });
}

static void unwatch(struct source *source)
{
	if (source->fd >= 0 && epoll_ctl(epoll, EPOLL_CTL_DEL, source->fd, NULL) < 0)
		give_up("stop watching a descriptor");
	fd_close(&source->fd);
}

static void forget(struct account *account)
{
	for (size_t i = 0; i < FIREWALL_REQUEST_FDS; i++)
		unwatch(&account->sources[i]);
	fd_close(&account->socket_file);
	LIST_REMOVE(account, link);
	free(account->rules);
	free(account);
}

/* Whoever ends the last process removes the socket: the supervisor, its keeper, or else root. */
static void release_if_over(struct account *account)
{
	struct stat file;

	if (account->sources[FIREWALL_SUPERVISOR].fd >= 0 ||
	    account->sources[FIREWALL_KEEPER].fd >= 0)
		return;
	if (account->socket_file >= 0 &&
	    (fstat(account->socket_file, &file) < 0 || file.st_nlink > 0))
		return;
	if (table_remove(account->uid) < 0)
		log_system(LOG_ERR, "cannot remove the address rules of uid %u: %s", account->uid,
			   strerror(errno));
	forget(account);
}

static void holder_exited(struct source *source)
{
	unwatch(source);
	release_if_over(source->account);
}

static void file_removed(struct source *source)
{
	char events[4096];

	if (read(source->fd, events, sizeof(events)) < 0)
		give_up("follow the run-time folder");
	for (struct account *account = LIST_FIRST(&accounts), *next; account; account = next) {
		next = LIST_NEXT(account, link);
		release_if_over(account);
	}
}

static void on_resolver_message(struct source *source)
{
	static struct firewall_answers answers;
	struct message message = { .data = &answers, .size = sizeof(answers), .refuse_fds = true };
	const struct account *account = source->account;

	if (message_receive(source->fd, &message, 0) == 0 && message.size == sizeof(answers) &&
	    answers.count <= FIREWALL_MAX_ANSWERS &&
	    table_set(account->uid, account->rules, account->count, &answers) == 0)
		return;
	unwatch(source);
	if (table_set(account->uid, account->rules, account->count, NULL) < 0)
		give_up("close the names that it can no longer follow");
	log_system(LOG_ERR, "event=failure uid=%u reason=resolver-lost action=names-closed",
		   account->uid);
}

static int take_request(const struct firewall_request *request, struct message *message)
{
	AUTO_FREE struct account *account = calloc(1, sizeof(*account));
	AUTO_FREE struct firewall_rule *rules = NULL;
	AUTO_CLOSE int socket_file = -1;
	struct account *old;
	char name[32];

	errno = table_errno ? table_errno : EPROTO;
	if (table_errno || message->size != sizeof(*request) ||
	    request->count > FIREWALL_MAX_RULES || request->answers.count > FIREWALL_MAX_ANSWERS ||
	    message->fd_count < FIREWALL_RESOLVER)
		return -1;
	text_format(name, sizeof(name), "%u.sock", request->uid);
	if (marker[0] && (socket_file = open(name, O_PATH | O_NOFOLLOW | O_CLOEXEC)) < 0) {
		/* ENOENT would mean that the kernel lacks a module. */
		errno = errno == ENOENT ? ESRCH : errno;
		return -1;
	}
	errno = ENOMEM;
	if (!account || !(rules = calloc(request->count + 1, sizeof(*rules))) ||
	    table_set(request->uid, request->rules, request->count, &request->answers) < 0)
		return -1;
	LIST_FOREACH(old, &accounts, link)
		if (old->uid == request->uid)
			break;
	if (old)
		forget(old);
	memcpy(rules, request->rules, request->count * sizeof(*rules));
	*account = (struct account){
		.uid = request->uid, request->count, take_ptr(rules), take_fd(&socket_file)
	};
	for (size_t i = 0; i < FIREWALL_REQUEST_FDS; i++) {
		account->sources[i] = (struct source){
			i < message->fd_count ? take_fd(&message->fds[i]) : -1,
			i == FIREWALL_RESOLVER ? on_resolver_message : holder_exited, account
		};
		if (account->sources[i].fd >= 0 && watch(&account->sources[i]) < 0)
			give_up("watch a sandbox");
	}
	LIST_INSERT_HEAD(&accounts, account, link);
	account = NULL;
	return 0;
}

static void on_client_message(struct source *client)
{
	static struct firewall_request request;
	struct message message = { .data = &request, .size = sizeof(request) };
	struct message answer = { .type = WIRE_OK, .fd_count = FIREWALL_ANSWER_FDS };
	struct error err;
	int result = message_receive(client->fd, &message, 0);

	if (result == 0 && take_request(&request, &message) == 0) {
		memcpy(answer.fds, answer_fds, sizeof(answer_fds));
		result = message_send(client->fd, &answer, 0);
	} else if (result == 0) {
		error_format(&err, errno, "nftables does not take the rules");
		result = wire_send_error(client->fd, &err, 0);
	}
	message_close_fds(&message);
	if (result == 0)
		return;
	unwatch(client);
	free(client);
	clients--;
}

static void add_client(int fd)
{
	struct source *client = malloc(sizeof(*client));

	if (client)
		*client = (struct source){ .fd = fd, .ready = on_client_message };
	if (client && watch(client) == 0) {
		clients++;
		return;
	}
	free(client);
	fd_close(&fd);
}

static void client_came(struct source *socket)
{
	int fd = accept4(socket->fd, NULL, NULL, SOCK_CLOEXEC);

	if (fd >= 0)
		add_client(fd);
}

/* The marker comes before the table, and tells root of one that this process has left behind. */
static void settle_in_folder(const char *socket_name)
{
	static struct source removals = { .ready = file_removed };

	text_format(marker, sizeof(marker), FIREWALL_MARKER "%d.%s", getpid(), socket_name);
	if ((removals.fd = inotify_init1(IN_CLOEXEC)) < 0 ||
	    inotify_add_watch(removals.fd, ".", IN_DELETE) < 0 || watch(&removals) < 0 ||
	    mknod(marker, S_IFREG | 0600, 0) < 0)
		give_up("use the run-time folder");
}

static int remove_table(const char *its_marker)
{
	if (table_destroy() == 0 && (unlink(its_marker) == 0 || errno == ENOENT))
		return EXIT_SUCCESS;
	/* EPERM: the sandboxes that hold it are still on their way out. */
	if (errno != EPERM)
		log_system(LOG_ERR, "cannot remove the address rules of %s: %s", its_marker,
			   strerror(errno));
	return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	static struct source listening = { .fd = FIREWALL_FD, .ready = client_came };
	bool private_network = argc == 2 && strcmp(argv[1], FIREWALL_PRIVATE) == 0;
	struct sockaddr_un address = { 0 };
	socklen_t size = sizeof(address) - 1;

	if (argc == 4 && strcmp(argv[1], FIREWALL_REMOVE) == 0) {
		if (table_open((pid_t)strtol(argv[2], NULL, 10)) < 0)
			give_up("reach nftables");
		return remove_table(argv[3]);
	}
	if (getsockname(FIREWALL_FD, (void *)&address, &size) < 0) {
		log_stderr("this program is run by sandlock itself; the command is `sandlock`");
		return 2;
	}
	epoll = epoll_create1(EPOLL_CLOEXEC);
	answer_fds[FIREWALL_PROCESS] = (int)syscall(SYS_pidfd_open, getpid(), 0);
	if (prctl(PR_SET_DUMPABLE, 0L) < 0 || epoll < 0 || answer_fds[FIREWALL_PROCESS] < 0 ||
	    (!private_network && watch(&listening) < 0))
		give_up("start");
	if (!private_network)
		settle_in_folder(basename(address.sun_path));
	answer_fds[FIREWALL_TABLE] = table_open(getpid());
	if (answer_fds[FIREWALL_TABLE] < 0 || table_create(private_network) < 0)
		table_errno = errno;
	/* Whoever started it has connected already. */
	if (private_network)
		add_client(FIREWALL_FD);
	else
		client_came(&listening);
	while (clients > 0 || !LIST_EMPTY(&accounts)) {
		struct epoll_event event;

		/* One at a time: a handler may free the source of another. */
		if (TEMP_FAILURE_RETRY(epoll_wait(epoll, &event, 1, -1)) != 1)
			give_up("wait");
		((struct source *)event.data.ptr)->ready(event.data.ptr);
	}
	if (private_network)
		return EXIT_SUCCESS;
	/* If this fails, the next login finds the socket dead and replaces it. */
	(void)unlink(basename(address.sun_path));
	if (!table_errno)
		return remove_table(marker);
	/* The kernel may have made the table, and only its answer been lost. */
	if (answer_fds[FIREWALL_TABLE] >= 0 && table_destroy() < 0)
		log_debug("cannot remove the table: %s", strerror(errno));
	return unlink(marker) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

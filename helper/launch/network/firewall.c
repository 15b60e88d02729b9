/* The helper's side of a firewall. */
#include "launch/network/firewall.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/netlink.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "launch/cgroup/setup.h"
#include "launch/cgroup/systemd.h"
#include "launch/network/privileges.h"
#include "lib/base/caps.h"
#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/identity.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/proc.h"
#include "lib/base/text.h"
#include "lib/wire/client.h"

#define OOM_SCORE "-900"
#define ATTEMPTS 3
#define PROGRAM "sandlock-firewall"
#define ARGUMENTS(...) ((const char *const[]){ PROGRAM, __VA_ARGS__, NULL })

const char *firewall_lack(void)
{
	if (access(SANDLOCK_FIREWALL, X_OK) < 0)
		return SANDLOCK_FIREWALL " is missing (reinstall sandlock)";
	if (geteuid() == 0 && !caps_have(CAP_NET_ADMIN))
		return "address rules need CAP_NET_ADMIN";
	return NULL;
}

const char *firewall_probe(void)
{
	AUTO_CLOSE int probe = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);

	return probe < 0 ? "the kernel has no nftables" : firewall_lack();
}

/* The folder is entered as root, since those above it may be closed to the account. */
static int become_firewall(const char *const *argv, int socket, int network, const char *folder,
			   const struct rights *account)
{
	bool root = geteuid() == 0;

	/* As far as the host allows: its death ends sandboxes. */
	(void)fd_write_file(AT_FDCWD, "/proc/self/oom_score_adj", OOM_SCORE);
	if (network >= 0 &&
	    ((!root && process_join_owner(network) < 0) || setns(network, CLONE_NEWNET) < 0))
		return -1;
	if ((socket >= 0 && child_pass_fd(socket, FIREWALL_FD) < 0) ||
	    child_detach(&(int){ FIREWALL_FD }, socket >= 0) < 0 || chdir(folder) < 0 ||
	    process_drop_privileges(root ? account : NULL, CAP_BIT(CAP_NET_ADMIN)) < 0)
		return -1;
	return execve(SANDLOCK_FIREWALL, (char *const *)argv, (char *[]){ NULL });
}

static pid_t start(const char *const *argv, int socket, int network, const char *folder,
		   struct rights *account, struct error *err)
{
	pid_t pid;

	*account = (struct rights){ 0 };
	if (geteuid() == 0 && system_account_find(account, err) < 0)
		return -1;
	pid = child_fork(NULL);
	if (pid == 0) {
		(void)become_firewall(argv, socket, network, folder, account);
		log_system(LOG_ERR, "cannot run " SANDLOCK_FIREWALL ": %s", strerror(errno));
		_exit(EXIT_FAILURE);
	}
	return pid < 0 ? fail_errno(err, "cannot start the firewall") : pid;
}

static int ask(struct firewall_call *call, int socket, struct error *err)
{
	AUTO_CLOSE int supervisor = (int)syscall(SYS_pidfd_open, call->supervisor, 0);
	AUTO_CLOSE int keeper = (int)syscall(SYS_pidfd_open, call->keeper, 0);
	struct message message = { WIRE_OK,
				   (void *)call->request,
				   sizeof(*call->request),
				   { supervisor, keeper, call->resolver },
				   .fd_count = FIREWALL_RESOLVER + (call->resolver >= 0) };

	if (supervisor < 0 || keeper < 0)
		return fail_errno(err, "cannot watch the supervisor");
	if (message_send(socket, &message, call->deadline) < 0)
		return fail_errno(err, "cannot write to the firewall");
	return wire_expect(socket, WIRE_OK, &call->answer, "the firewall", call->deadline, err);
}

int firewall_set_for_private(struct firewall_call *call, int network, int *socket,
			     struct error *err)
{
	struct rights account;
	AUTO_CLOSE int theirs = -1;
	pid_t pid;

	if (*socket >= 0) {
		struct message stale = { .data = err, .size = sizeof(*err) };

		/* The answer to a login that died while it waited. */
		while (message_receive(*socket, &stale, 0) == 0)
			message_close_fds(&stale);
		return ask(call, *socket, err);
	}
	if (message_pair(socket, &theirs) < 0)
		return fail_errno(err, "cannot make a socket for the firewall");
	if ((pid = start(ARGUMENTS(FIREWALL_PRIVATE), theirs, network, "/", &account, err)) < 0)
		return -1;
	fd_close(&theirs);
	if (process_move_beside(pid, call->supervisor) < 0)
		return fail_errno(err, "cannot move the firewall into the supervisor's unit");
	return ask(call, *socket, err);
}

/* Logins from another network namespace may share the folder, and need a table of their own. */
static int find_address(struct address *address, const char *runtime_dir, struct error *err)
{
	struct stat network;

	if (address_make(address, runtime_dir, 0, NULL, err) < 0)
		return -1;
	if (stat("/proc/self/ns/net", &network) < 0)
		return fail_errno(err, "cannot tell which network namespace this is");
	text_format(address->file, sizeof(address->file), "firewall-%d-%" PRIx32, FIREWALL_VERSION,
		    (uint32_t)network.st_ino);
	if (!text_format(address->socket.sun_path, sizeof(address->socket.sun_path), "%s/%s",
			 address->dir, address->file))
		return fail(err, "runtime_dir is too long for the firewall's socket");
	return 0;
}

/* It serves every account, so it must not end with the login or service that started it. */
static int give_own_unit(pid_t pid, uid_t uid, int64_t deadline, struct error *err)
{
	struct cgroup_request request = { .id = { .uid = uid, .supervisor = pid },
					  .keeper = pid,
					  .deadline = deadline };

	if (systemd_is_running() && cgroup_start_scope(&request, err) < 0)
		return fail(err, "the firewall can have no unit of its own: %s", err->text);
	return 0;
}

static int connect_or_start(const struct address *address, int64_t deadline, struct error *err)
{
	AUTO_UNLOCK struct address_lock lock = ADDRESS_LOCK_INIT;
	AUTO_CLOSE int listening = -1, connected = client_connect(address, deadline, err);
	struct rights account;
	pid_t pid;

	if (connected < 0 && client_found_none(err)) {
		if (address_lock(&lock, address, deadline, err) < 0)
			return -1;
		connected = client_connect(address, deadline, err);
	}
	if (connected >= 0 || !client_found_none(err))
		return take_fd(&connected);
	if (unlinkat(lock.dir, address->file, 0) < 0 && errno != ENOENT)
		return fail_errno(err, "cannot make a socket for the firewall");
	if ((listening = address_listen(address, lock.dir, SOMAXCONN, err)) < 0 ||
	    (connected = client_connect(address, deadline, err)) < 0 ||
	    (pid = start(ARGUMENTS(NULL), listening, -1, address->dir, &account, err)) < 0 ||
	    give_own_unit(pid, account.uid, deadline, err) < 0)
		return -1;
	return take_fd(&connected);
}

int firewall_set_for_host(struct firewall_call *call, const char *runtime_dir, struct error *err)
{
	struct address address;

	if (find_address(&address, runtime_dir, err) < 0)
		return -1;
	/* It may be on its way out when we reach it. Then the next one is ours to start. */
	for (int attempt = 1;; attempt++) {
		AUTO_CLOSE int socket = connect_or_start(&address, call->deadline, err);

		if (socket >= 0 && ask(call, socket, err) == 0)
			return 0;
		if (err->errnum != ECONNRESET || attempt == ATTEMPTS)
			return -1;
	}
}

bool firewall_is_marker(const char *file)
{
	return text_starts(file, FIREWALL_MARKER);
}

static bool is_firewall(pid_t pid)
{
	struct proc_stat stat;

	return proc_stat(pid, &stat) && stat.state != 'Z' &&
	       strncmp(stat.command, PROGRAM, sizeof(stat.command) - 1) == 0;
}

static int remove_table(const struct address *address, const char *marker, pid_t firewall,
			struct error *err)
{
	AUTO_UNLOCK struct address_lock lock = ADDRESS_LOCK_INIT;
	AUTO_CLOSE int probe = -1;
	char number[16];
	struct rights account;
	pid_t pid;

	text_format(number, sizeof(number), "%d", firewall);
	if (address_lock(&lock, address, clock_now() + SECOND, err) < 0)
		return -1;
	if (address_is_dead(address, &probe) > 0 && unlinkat(lock.dir, address->file, 0) < 0)
		return fail_errno(err, "cannot remove %s", address->socket.sun_path);
	pid = start(ARGUMENTS(FIREWALL_REMOVE, number, marker), -1, -1, address->dir, &account,
		    err);
	if (pid < 0)
		return -1;
	/* It logs its own failure, and the marker then stays for the next try. */
	(void)child_wait(pid);
	return 0;
}

void firewall_clear_dead(const char *runtime_dir)
{
	AUTO_CLOSEDIR DIR *dir = opendir(runtime_dir);
	const struct dirent *entry;
	struct address address;
	struct error err;

	if (find_address(&address, runtime_dir, &err) < 0)
		return;
	while (dir && (entry = path_next(dir))) {
		char *rest;
		pid_t pid;

		if (!firewall_is_marker(entry->d_name))
			continue;
		pid = (pid_t)strtol(entry->d_name + strlen(FIREWALL_MARKER), &rest, 10);
		if (rest[0] == '.' && strcmp(rest + 1, address.file) == 0 && !is_firewall(pid) &&
		    remove_table(&address, entry->d_name, pid, &err) < 0)
			log_system(LOG_WARNING, "cannot clear what a firewall left: %s", err.text);
	}
}

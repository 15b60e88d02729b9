/* Starting pasta. */
#include "launch/network/relay.h"

#include <fcntl.h>
#include <net/route.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "launch/network/privileges.h"
#include "launch/network/rules.h"
#include "lib/base/caps.h"
#include "lib/base/child.h"
#include "lib/base/fd.h"
#include "lib/base/proc.h"
#include "lib/base/selinux.h"
#include "lib/base/text.h"
#include "lib/sandbox/tag.h"

#define PASTA "/usr/bin/pasta"
#define PID_FILE "/proc/self/fd/1"
#define TUN "/dev/net/tun"
#define MAX_ARGUMENTS 48
#define MAX_FORWARDS 64

const char *relay_lack(void)
{
	const mode_t open_to_all = S_IROTH | S_IWOTH;
	struct stat tun;

	if (access(PASTA, X_OK) < 0)
		return PASTA " is missing (install the package passt)";
	if (stat(TUN, &tun) < 0 || !S_ISCHR(tun.st_mode))
		return TUN " is missing (run `modprobe tun`, or give this container the device)";
	if ((tun.st_mode & open_to_all) != open_to_all)
		return TUN " is closed to ordinary accounts (run `chmod 666 " TUN "`)";
	return NULL;
}

uid_t relay_uid(const struct account *account)
{
	return account->uid ? account->uid : UNUSED_ID;
}

gid_t relay_gid(const struct account *account)
{
	return account->uid ? account->gid : UNUSED_ID;
}

bool relay_is_alive(pid_t pid, uint32_t sandbox)
{
	struct proc_stat stat;
	struct tag tag;

	return pid > 0 && tag_get(pid, &tag) && tag.sandbox == sandbox &&
	       tag.login == TAG_MAX_LOGIN && proc_stat(pid, &stat) && stat.state != 'Z';
}

/* The two numbers say which columns of the table to read. */
static bool has_default_route(const char *table, size_t destination, size_t flags)
{
	AUTO_FCLOSE FILE *routes = fopen(table, "re");
	char line[256];

	while (routes && fgets(line, sizeof(line), routes)) {
		char *fields[10] = { 0 }, *rest = NULL;

		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			fields[i] = strtok_r(i ? NULL : line, " \t", &rest);
		if (fields[flags] && !fields[destination][strspn(fields[destination], "0")] &&
		    (strtoul(fields[flags], NULL, 16) & (RTF_UP | RTF_REJECT)) == RTF_UP)
			return true;
	}
	return false;
}

/* A run that only has lists still reaches the TCP ports of the host's loopback that they name. */
static void list_forwards(const struct net_rules *rules, char *out, size_t size)
{
	const struct in6_addr hosts[] = { { .s6_addr = { [10] = 0xff, 0xff, 127, 0, 0, 1 } },
					  IN6ADDR_LOOPBACK_INIT };
	bool wanted = spec_number(rules->spec, SET_NETWORK) != NETWORK_PRIVATE;
	size_t count = 0;

	out[0] = '\0';
	for (uint32_t i = 0; wanted && i < rules->request.count; i++) {
		const struct firewall_rule *rule = &rules->request.rules[i];

		for (uint32_t port = rule->to.first_port;
		     rule->allow && port && port <= rule->to.last_port && count < MAX_FORWARDS;
		     port++) {
			struct destination one = { .protocol = IPPROTO_TCP, (uint16_t)port };
			bool named_here = false;

			for (size_t j = 0; j < ARRAY_SIZE(hosts); j++) {
				destination_set_address(&one, &hosts[j]);
				named_here |= net_rules_find(rules, &one) == (int)i;
			}
			if (named_here && rules->origins[i].entry)
				text_append(out, size, "%s%u", count++ ? "," : "", port);
		}
	}
}

#define ADD(...) add(argv, (const char *const[]){ __VA_ARGS__, NULL })

static void add(const char **argv, const char *const *more)
{
	while (*argv)
		argv++;
	while (*more)
		*argv++ = *more++;
}

/* The namespace is on descriptor 0 and the pid goes to 1, since pasta may close all above 2. */
static void make_arguments(const char **argv, const char *forwards, bool relays_dns)
{
	bool four = has_default_route("/proc/net/route", 1, 3);
	bool six = has_default_route("/proc/net/ipv6_route", 0, 8);

	ADD("pasta", "--foreground", "--quiet", "--stderr", "--pid", PID_FILE);
	ADD("--netns", "/proc/self/fd/0", "--netns-only", "--no-netns-quit", "--config-net");
	ADD("--no-map-gw", "-t", "none", "-u", "none", "-T", forwards[0] ? forwards : "none", "-U",
	    "none", "-I", "eth0");
	/* By default it would take the host's own address, which then could not be reached. */
	if (four || !six)
		ADD("-a", PRIVATE_ADDRESS, "-n", PRIVATE_PREFIX, "-g", PRIVATE_GATEWAY);
	/* Only then: it would also put that address on the answers of a server asked directly. */
	if (relays_dns)
		ADD("--dns-forward", PRIVATE_NAMESERVER);
	if (six)
		ADD("-a", PRIVATE_ADDRESS6, "-g", PRIVATE_GATEWAY6);
	/* pasta needs an interface as its template. The host's routes still decide. */
	if (!four && !six)
		ADD("-4", "-i", "lo", "-M", "02:00:00:00:00:01");
}

/*
 * It has the account's uid, so that the site's firewall sees whose traffic it is. Its capabilities
 * count only in the user namespace that owns the network, where the account cannot trace it.
 */
static int become_relay(const struct net_rules *rules, const struct relay *ends, int network,
			uint32_t sandbox)
{
	const uint64_t capabilities =
		CAP_BIT(CAP_SYS_ADMIN) | CAP_BIT(CAP_NET_ADMIN) | CAP_BIT(CAP_NET_BIND_SERVICE);
	const struct account *account = &rules->spec->account;
	bool root = geteuid() == 0;
	const char *argv[MAX_ARGUMENTS] = { 0 };
	char forwards[MAX_FORWARDS * sizeof("65535,")], word;

	list_forwards(rules, forwards, sizeof(forwards));
	make_arguments(argv, forwards, rules->relays_dns);
	if (child_detach((int[]){ ends->gate, ends->output, network }, 3) < 0 ||
	    dup2(network, STDIN_FILENO) < 0 || dup2(ends->output, STDOUT_FILENO) < 0 ||
	    dup2(ends->output, STDERR_FILENO) < 0 ||
	    (root && fchown(STDOUT_FILENO, relay_uid(account), relay_gid(account)) < 0) ||
	    /* The keeper finds it by this tag, which no login has. */
	    tag_set((struct tag){ sandbox, TAG_MAX_LOGIN }) < 0 ||
	    (selinux_is_helper() && selinux_set_next_domain("sandlock_relay_t") < 0) ||
	    read(ends->gate, &word, 1) != 1 || process_join_owner(network) < 0 ||
	    fd_close_others(NULL, 0) < 0 ||
	    /* Unless that name has been looked up, AppArmor logs a refusal to create it. */
	    access(PID_FILE, F_OK) < 0 ||
	    process_drop_privileges(root ? IDENTITY(relay_uid(account), relay_gid(account)) : NULL,
				    capabilities) < 0)
		return -1;
	return execve(PASTA, (char *const *)argv, (char *[]){ NULL });
}

int relay_fork(struct relay *relay, const struct net_rules *rules, int network, uint32_t sandbox,
	       struct error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(err, "cannot start the relay");
	relay->pid = child_fork(&relay->gate);
	if (relay->pid == 0) {
		relay->output = ends[1];
		(void)become_relay(rules, relay, network, sandbox);
		(void)dprintf(STDERR_FILENO, "cannot run " PASTA ": %s\n", strerror(errno));
		_exit(EXIT_FAILURE);
	}
	relay->output = ends[0];
	fd_close(&ends[1]);
	return relay->pid < 0 ? fail_errno(err, "cannot start the relay") : 0;
}

int relay_release(struct relay *relay, int64_t deadline, struct error *err)
{
	char said[2048] = "\n", ready[16];
	size_t used = 1;
	ssize_t got = send(relay->gate, "", 1, MSG_NOSIGNAL);

	text_format(ready, sizeof(ready), "\n%d\n", relay->pid);
	while (got > 0 && fd_wait(relay->output, POLLIN, deadline) == 0 &&
	       (got = read(relay->output, said + used, sizeof(said) - used - 1)) > 0) {
		used += (size_t)got;
		if (strstr(said, ready))
			return 0;
	}
	(void)kill(relay->pid, SIGKILL);
	while (used > 1 && said[used - 1] == '\n')
		said[--used] = '\0';
	return fail(err, "network: the relay, " PASTA ", did not start: %s",
		    used > 1 ? strrchr(said, '\n') + 1 : "it gave no reason");
}

void relay_close(struct relay *relay)
{
	fd_close(&relay->gate);
	fd_close(&relay->output);
}

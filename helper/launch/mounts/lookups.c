/*
 * How the sandbox looks host names up. Any question that reaches a name server can carry data out.
 * So where the rules close DNS, the daemons that would ask for the sandbox are closed too, and it
 * finds its names in /etc/hosts.
 */

#include <netdb.h>
#include <resolv.h>

#include "launch/mounts/mounts.h"
#include "launch/network/firewall.h"
#include "launch/network/rules.h"
#include "launch/network/wanted.h"
#include "lib/base/array.h"

#define RESOLV_COPY "resolv.conf"
#define HOSTS_COPY "hosts"
#define SYSTEM_BUS "/run/dbus"

static const struct {
	const char *folder;
	bool on_bus;
} daemons[] = {
	{ NSCD_DIR, false },
	{ RESOLVED_DIR, true },
	{ "/run/avahi-daemon", true },
};

bool lookups_want_mounts(const struct builder *b)
{
	return net_has_lists(b->spec) && builder_given(b, SET_NET_ALLOW);
}

static int close_folder(struct builder *b, const char *folder)
{
	if (!b->has_mounts) {
		ticket_lack(b->ticket, setting_name(SET_NET_ALLOW), LACK_HOST,
			    "net_allow: any name can be looked up through %s: %s", folder,
			    b->no_mounts);
		return 0;
	}
	if (!grants_add_path(&b->closed_daemons, folder))
		return fail_memory(b->err);
	return denied_close_one(b, folder);
}

static int close_daemons(struct builder *b)
{
	bool on_bus = false;

	for (size_t i = 0; i < ARRAY_SIZE(daemons); i++) {
		if (access(daemons[i].folder, F_OK) < 0 && errno == ENOENT)
			continue;
		on_bus |= daemons[i].on_bus;
		if (close_folder(b, daemons[i].folder) < 0)
			return -1;
	}
	return on_bus ? close_folder(b, SYSTEM_BUS) : 0;
}

/* All logins share the file, since the newest one's rules and resolver serve them all. */
static int mount_hosts(struct builder *b)
{
	AUTO_CLOSE int target = open(_PATH_HOSTS, O_PATH | O_CLOEXEC);
	AUTO_CLOSE int copy = -1;

	if (target < 0)
		return fail_errno(b->err,
				  "net_allow: its names go into " _PATH_HOSTS ", which must exist");
	if (shared_folder_open(b) < 0)
		return -1;
	copy = openat(b->shared_folder, HOSTS_COPY, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	if (copy < 0 || shared_folder_show(b, HOSTS_COPY, target) < 0)
		return fail_errno(b->err, "net_allow: cannot mount " _PATH_HOSTS);
	b->walls->hosts = take_fd(&copy);
	return 0;
}

static int do_without_dns(struct builder *b, bool relayed)
{
	AUTO_NET_RULES struct net_rules rules = { 0 };

	/* Lists that cannot be enforced are refused, or dropped, elsewhere. */
	if (!lookups_want_mounts(b) || (!relayed && b->spec->kind == SPEC_RUN) || firewall_probe())
		return 0;
	if (net_rules_make(&rules, b->spec, relayed, b->err) < 0)
		return -1;
	if (rules.opens_dns)
		return 0;
	if (close_daemons(b) < 0)
		return -1;
	return rules.allows_names && b->has_mounts ? mount_hosts(b) : 0;
}

/* The relay's address comes first, in place of the servers that would be the sandbox's own. */
static int write_resolv_conf(int fd)
{
	AUTO_FCLOSE FILE *original = fopen(_PATH_RESCONF, "re");
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	if (!original || dprintf(fd, "nameserver " PRIVATE_NAMESERVER "\n") < 0)
		return -1;
	while (getline(&line, &size, original) > 0) {
		char server[INET6_ADDRSTRLEN] = "";
		bool local = sscanf(line, "nameserver %45s", server) == 1 &&
			     (strncmp(server, "127.", 4) == 0 || strcmp(server, "::1") == 0);

		if (!local && dprintf(fd, "%s", line) < 0)
			return -1;
	}
	return ferror(original) ? -1 : 0;
}

static int redirect_dns(struct builder *b)
{
	AUTO_CLOSE int target = open(_PATH_RESCONF, O_PATH | O_CLOEXEC);
	AUTO_CLOSE int copy = -1;
	struct nameservers servers;

	if (target < 0 && errno == ENOENT)
		return 0;
	if (nameservers_read(&servers, b->err) < 0 ||
	    (servers.relayed && shared_folder_open(b) < 0))
		return -1;
	if (!servers.relayed)
		return 0;
	/* Earlier logins keep the file that they have. */
	if (target < 0 || (unlinkat(b->shared_folder, RESOLV_COPY, 0) < 0 && errno != ENOENT) ||
	    (copy = openat(b->shared_folder, RESOLV_COPY, O_WRONLY | O_CREAT | O_CLOEXEC, 0444)) <
		    0 ||
	    write_resolv_conf(copy) < 0 || shared_folder_show(b, RESOLV_COPY, target) < 0)
		return fail_errno(b->err, "network: cannot mount " _PATH_RESCONF);
	return 0;
}

int lookups_confine(struct builder *b)
{
	bool relayed = net_needs_relay(b->spec) && b->ticket->fds[TICKET_NET_NS] >= 0;

	/* First, while resolv.conf still names the servers that the rules go by. */
	if (do_without_dns(b, relayed) < 0)
		return -1;
	return relayed ? redirect_dns(b) : 0;
}

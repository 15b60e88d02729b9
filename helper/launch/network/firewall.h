/* Finding or starting a firewall, and giving it a sandbox's rules. */
#pragma once

#include "lib/base/message.h"
#include "lib/wire/firewall.h"

struct firewall_call {
	const struct firewall_request *request;
	pid_t supervisor, keeper;
	int resolver; /* its socket, or -1 */
	int64_t deadline;
	struct message answer; /* out: the caller closes its descriptors */
};

/* What this host lacks for address rules, or NULL. */
const char *firewall_lack(void);
/* The same for those who start no firewall, and so must ask the kernel themselves. */
const char *firewall_probe(void);

/* The one firewall of the host's network, whose socket is in the run-time folder. */
MUST_CHECK int firewall_set_for_host(struct firewall_call *call, const char *runtime_dir,
				     struct error *err);

/* That of a private network. It is started if *socket is -1, and lives as long as that does. */
MUST_CHECK int firewall_set_for_private(struct firewall_call *call, int network, int *socket,
					struct error *err);

/* Whether that entry of the run-time folder stands for a table. */
bool firewall_is_marker(const char *file);
/* For root, once no dead sandbox is left in the folder: removes the tables of killed firewalls. */
void firewall_clear_dead(const char *runtime_dir);

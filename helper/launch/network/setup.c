/* The network walls of one login, top to bottom. */
#include "launch/network/setup.h"

#include <sys/syscall.h>

#include "launch/network/firewall.h"
#include "launch/network/names.h"
#include "launch/network/privileges.h"
#include "launch/network/relay.h"
#include "launch/network/wanted.h"
#include "lib/base/array.h"

struct setup {
	struct net_rules rules;
	const struct spec *spec;
	const struct welcome *welcome;
	struct ticket *ticket;
	int session, hosts;
	int64_t deadline;
	struct error *err;
};

/* Sends the message's descriptors, which stay the caller's. */
static int hand_over(struct setup *s, struct wire_network part, struct message message)
{
	message.type = WIRE_NETWORK;
	message.data = &part;
	message.size = sizeof(part);
	if (message_send(s->session, &message, s->deadline) < 0)
		return fail_errno(s->err, "cannot write to the supervisor");
	return client_receive(s->session, WIRE_OK, NULL, s->deadline, s->err);
}

static int look_names_up(struct setup *s, int *resolver)
{
	if (s->rules.name_count == 0)
		return 0;
	*resolver =
		resolver_start(&s->rules, s->hosts, s->welcome->supervisor, s->deadline, s->err);
	if (*resolver < 0)
		return -1;
	for (uint32_t i = 0; i < s->rules.request.count; i++) {
		if (!s->rules.origins[i].failure)
			continue;
		if (net_rules_failure(&s->rules, i, s->err) < 0)
			return -1;
		ticket_warn(s->ticket, "%s", s->err->text);
	}
	return 0;
}

/* What a kernel answers that has no nftables, or lacks a part of it. */
static bool is_unsupported(int errnum)
{
	return errnum == EPROTONOSUPPORT || errnum == EOPNOTSUPP || errnum == EAFNOSUPPORT ||
	       errnum == ENOENT;
}

/* `network` is the private namespace, or -1 for the host's. */
static int set_rules(struct setup *s, int network, int *firewall)
{
	struct firewall_call call = { &s->rules.request, s->welcome->supervisor, s->welcome->keeper,
				      .deadline = s->deadline };
	struct wire_network part = { .part = network < 0 ? PART_HOST_RULES : PART_PRIVATE_RULES };
	AUTO_CLOSE int resolver = -1;
	int result;

	if (net_rules_make(&s->rules, s->spec, network >= 0, s->err) < 0 ||
	    look_names_up(s, &resolver) < 0)
		return -1;
	call.resolver = resolver;
	result = network < 0 ? firewall_set_for_host(&call, s->spec->runtime_dir, s->err)
			     : firewall_set_for_private(&call, network, firewall, s->err);
	if (result == 0)
		result = hand_over(s, part, call.answer);
	else if (network < 0 && net_has_lists(s->spec) && is_unsupported(s->err->errnum))
		result = net_cannot_enforce_lists(s->ticket, s->spec,
						  "the kernel lacks nftables, or its reject module",
						  s->err);
	message_close_fds(&call.answer);
	return result;
}

static int start_relay(struct setup *s, int network, pid_t *pid)
{
	AUTO_RELAY struct relay relay = { .gate = -1, .output = -1 };
	AUTO_CLOSE int pidfd = -1;

	if (relay_fork(&relay, &s->rules, network, s->welcome->tag.sandbox, s->err) < 0)
		return -1;
	pidfd = (int)syscall(SYS_pidfd_open, relay.pid, 0);
	if (pidfd < 0 || process_move_beside(relay.pid, s->welcome->supervisor) < 0)
		return fail_errno(s->err, "cannot give the relay to the supervisor");
	if (hand_over(s, (struct wire_network){ PART_RELAY, relay.pid },
		      (struct message){ .fds = { pidfd }, .fd_count = 1 }) < 0)
		return -1;
	*pid = relay.pid;
	return relay_release(&relay, s->deadline, s->err);
}

static int set_up(struct setup *s, struct shared *shared, bool relayed)
{
	int network = shared->fds[SHARED_PRIVATE_NS];

	if (!relayed) {
		if (net_has_lists(s->spec) && firewall_lack())
			return net_cannot_enforce_lists(s->ticket, s->spec, firewall_lack(),
							s->err);
		shared->state.has_host_rules = net_has_lists(s->spec);
		return set_rules(s, -1, NULL);
	}
	/* The rules come first: there is no way out until the relay runs. */
	if (set_rules(s, network, &shared->fds[SHARED_PRIVATE_FIREWALL]) < 0)
		return -1;
	return relay_is_alive(shared->state.relay, s->welcome->tag.sandbox)
		       ? 0
		       : start_relay(s, network, &shared->state.relay);
}

int network_set_up(const struct spec *spec, int session, const struct welcome *welcome,
		   struct walls *walls, struct ticket *ticket, int64_t deadline, struct error *err)
{
	bool relayed = net_needs_relay(spec) && ticket->fds[TICKET_NET_NS] >= 0;
	/* The newest login's lists bind the whole uid, so one that has none must lift the old. */
	bool on_host = spec->kind == SPEC_LOGIN && spec_number(spec, SET_NETWORK) != NETWORK_NONE &&
		       (net_has_lists(spec) || walls->shared.state.has_host_rules);
	AUTO_FREE struct setup *s = NULL;
	int result;

	if (!spec_number(spec, SET_ENFORCE) || (!relayed && !on_host))
		return 0;
	s = calloc(1, sizeof(*s));
	if (!s)
		return fail_memory(err);
	s->spec = spec;
	s->welcome = welcome;
	s->ticket = ticket;
	s->session = session;
	s->hosts = walls->hosts;
	s->deadline = deadline;
	s->err = err;
	result = set_up(s, &walls->shared, relayed);
	net_rules_free(&s->rules);
	return result;
}

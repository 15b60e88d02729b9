/* The network walls in the order in which a connection meets them. */

#include "cli/query/query.h"
#include "launch/network/firewall.h"
#include "launch/network/names.h"
#include "launch/network/relay.h"
#include "launch/network/wanted.h"
#include "lib/base/clock.h"
#include "lib/base/landlock.h"
#include "lib/base/timeout.h"

void net_rules_fit_host(struct net_rules *rules, const struct spec *spec)
{
	bool lacks_firewall = firewall_probe() != NULL;

	rules->drops_lists =
		lacks_firewall &&
		(!spec_value(spec, SET_NET_ALLOW)->given ||
		 spec_best_effort(spec, SET_NET_ALLOW)) &&
		(!spec_value(spec, SET_NET_DENY)->count || spec_best_effort(spec, SET_NET_DENY));
	rules->drops_relay = spec_number(spec, SET_NETWORK) == NETWORK_PRIVATE &&
			     spec_best_effort(spec, SET_NETWORK) &&
			     (lacks_firewall || relay_lack());
}

int net_rules_load(struct net_rules *rules, const struct spec *spec, struct error *err)
{
	struct names names = { 0 };

	if (net_rules_make(rules, spec, net_needs_relay(spec) && !rules->drops_relay, err) < 0)
		return -1;
	if (rules->drops_lists)
		return 0;
	names_look_up(&names, rules, clock_now() + timeout_under_load(NAMES_FIRST_WAIT));
	for (uint32_t i = 0; i < rules->request.count; i++)
		if (rules->origins[i].failure && net_rules_failure(rules, i, err) < 0)
			return -1;
	return 0;
}

static bool limits_ports(const struct spec *spec, const struct destination *one)
{
	return one->protocol == IPPROTO_TCP && spec_value(spec, SET_TCP_CONNECT)->given &&
	       (landlock_offered().ports || !spec_best_effort(spec, SET_TCP_CONNECT));
}

static bool lists_port(const struct setting_value *ports, uint16_t port)
{
	for (size_t i = 0; i < ports->count; i++)
		if (ports->numbers[i] == port)
			return true;
	return false;
}

static struct decision because(const struct spec *spec, bool allowed, enum setting_id setting,
			       const char *why)
{
	struct decision decision = decision_by(spec, allowed, setting, SIZE_MAX);

	decision.why = why;
	return decision;
}

static struct decision by_rule(const struct net_rules *rules, int rule)
{
	const struct net_origin *origin = &rules->origins[rule];
	const struct setting_value *list = spec_value(rules->spec, origin->setting);
	size_t item = origin->entry ? 0 : SIZE_MAX;
	struct decision decision;

	while (item < list->count && list->strings[item] != origin->entry)
		item++;
	decision =
		decision_by(rules->spec, rules->request.rules[rule].allow, origin->setting, item);
	decision.why = origin->why;
	return decision;
}

struct decision net_decide(const struct net_rules *rules, const struct destination *one)
{
	const struct spec *spec = rules->spec;
	int64_t network = rules->drops_relay ? NETWORK_HOST : spec_number(spec, SET_NETWORK);
	int rule = net_rules_find(rules, one);

	if (!spec_number(spec, SET_ENFORCE))
		return because(spec, true, SET_ENFORCE, "it is false");
	if (limits_ports(spec, one) &&
	    !lists_port(spec_value(spec, SET_TCP_CONNECT), one->first_port))
		return because(spec, false, SET_TCP_CONNECT, "the port is not listed");
	if (network != NETWORK_HOST && destination_is_loopback(one))
		return (struct decision){ false, SET_NETWORK, .own = true,
					  .source = spec_value(spec, SET_NETWORK)->source,
					  .why = "the host's loopback is closed, and only the "
						 "sandbox's own servers answer there" };
	if (network == NETWORK_NONE)
		return because(spec, false, SET_NETWORK, "there is no way out");
	if (rules->drops_lists && net_has_lists(spec))
		return because(spec, true, SET_BEST_EFFORT, "this host cannot enforce the lists");
	if (rule >= 0)
		return by_rule(rules, rule);
	if (limits_ports(spec, one))
		return because(spec, true, SET_TCP_CONNECT, "the port is listed");
	return because(spec, true, SET_COUNT, "no setting closes it");
}

/* Who refused a connection or a port. Every wall on the way is named at once. */
#include "cli/trace/why.h"
#include "launch/network/relay.h"

#define FIRST_FREE_PORT 1024
#define DNS_PORT 53

static bool blame_port(struct blame *blame, enum setting_id list, uint16_t port)
{
	const struct spec *spec = blame->around->spec;
	const struct setting_value *ports = spec ? spec_value(spec, list) : NULL;
	bool listed = ports && !ports->given;
	char item[8];

	for (size_t i = 0; ports && i < ports->count; i++)
		listed |= ports->numbers[i] == port;
	text_format(item, sizeof(item), "%u", port);
	if ((listed || !spec) && advise_beyond_policy(blame, list, item))
		return true;
	if (!listed)
		advise_add(blame, list, item);
	return !listed;
}

/* `item` is what net_allow would have to list. */
static void advise_way_out(struct blame *blame, const struct destination *one, const char *item)
{
	const struct spec *spec = blame->around->spec;
	const struct net_rules *rules = blame->around->net;
	int64_t network = spec_number(spec, SET_NETWORK);
	bool to_host = destination_is_loopback(one) && one->first_port != DNS_PORT;
	int rule = net_rules_find(rules, one);
	const struct net_origin *denial =
		rule >= 0 && !rules->request.rules[rule].allow ? &rules->origins[rule] : NULL;

	if (network == NETWORK_NONE || (network == NETWORK_PRIVATE && to_host))
		advise_set(blame, SET_NETWORK,
			   to_host || relay_lack() ? NETWORK_HOST : NETWORK_PRIVATE);
	if (denial && denial->setting == SET_NET_DENY && denial->entry &&
	    !(one->first_port == DNS_PORT && spec_value(spec, SET_NET_ALLOW)->given))
		advise_remove(blame, SET_NET_DENY, denial->entry);
	/* A sandbox that had no network gets this one place. */
	if (item &&
	    (spec_value(spec, SET_NET_ALLOW)->given ? denial || rule < 0 : network == NETWORK_NONE))
		advise_add(blame, SET_NET_ALLOW, item);
}

/* An allowed name resolves without DNS, so the name is proposed, and not port 53. */
static bool blame_lookup(struct blame *blame, const struct access *access,
			 const struct destination *server, int errnum)
{
	const struct spec *spec = blame->around->spec;
	const char *name = access->path;
	bool closed = spec_number(spec, SET_NETWORK) == NETWORK_NONE ||
		      (!blame->around->net->opens_dns && spec_value(spec, SET_NET_ALLOW)->given);

	if (!closed || strstr(name, ".arpa") ||
	    (name[0] ? destination_check(name, &(struct error){ 0 }) < 0 : errnum != ENETUNREACH))
		return false;
	BLAME_WHAT(blame, "look up %s", name[0] ? name : "a name");
	BLAME_SAY(blame, "the sandbox has no DNS");
	blame->certainty = POSSIBLE;
	blame->outcome = "would allow it, if the name exists";
	advise_way_out(blame, server, NULL);
	if (name[0])
		advise_add(blame, SET_NET_ALLOW, name);
	return true;
}

static bool blame_address(struct blame *blame, const struct destination *one, int errnum)
{
	const struct surroundings *around = blame->around;
	static struct net_rules past_ports;
	struct spec any_port = *around->spec;
	struct decision decision;

	any_port.settings.values[SET_TCP_CONNECT] = value_default(SET_TCP_CONNECT);
	past_ports = *around->net;
	past_ports.spec = &any_port;
	decision = net_decide(&past_ports, one);
	past_ports.spec = NULL;
	/* On its own loopback, a connection that is under way may well succeed. */
	if (decision.allowed || (decision.own && errnum == EACCES))
		return false;
	if (decision.own || around->older)
		blame->certainty = POSSIBLE;
	if (decision.own && !errnum)
		return false;
	if (decision.own)
		blame->outcome = "would allow it, if the server is the host's";
	blame_name_setting(blame, decision.setting, decision.source);
	if (decision.entry)
		BLAME_SAY(blame, " has \"%s\"", decision.entry);
	else
		BLAME_SAY(blame, " closes it: %s", decision.why);
	advise_way_out(blame, one, destination_text(one).text);
	return true;
}

bool blame_network(struct blame *blame, const struct access *access, int errnum)
{
	const struct surroundings *around = blame->around;
	struct destination one =
		destination_from_socket(access->protocol, (const void *)&access->address);
	bool binds = access->kind == ACCESS_BIND, by_address = false;
	uint16_t port = access_port(access);

	BLAME_WHAT(blame, "%s %s", binds ? "listen on" : "connect to", destination_text(&one).text);
	if (binds && errnum == EACCES && port > 0 && port < FIRST_FREE_PORT) {
		blame->ours = false;
		return BLAME_SAY(blame,
				 "no setting helps, since the host keeps low ports for root; "
				 "use one from 1024 up");
	}
	if (!binds && around->net && port == DNS_PORT && blame_lookup(blame, access, &one, errnum))
		return true;
	/* An address rule may refuse a connection only after the call has returned. */
	if (!binds && around->net && (errnum || access->path[0]))
		by_address = blame_address(blame, &one, errnum);
	if (around->confined && errnum == EACCES && access->protocol == IPPROTO_TCP)
		return blame_port(blame, binds ? SET_TCP_BIND : SET_TCP_CONNECT, port) ||
		       by_address;
	return by_address;
}

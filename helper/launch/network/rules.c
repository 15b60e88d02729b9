/* The order of the address rules, and which of them decides. */
#include "launch/network/rules.h"

#include <netdb.h>
#include <string.h>

#include "launch/network/wanted.h"
#include "lib/base/array.h"

static void append(struct net_rules *rules, struct firewall_rule rule, struct net_origin origin)
{
	rules->origins[rules->request.count] = origin;
	rules->request.rules[rules->request.count++] = rule;
}

static int append_text(struct net_rules *rules, const char *text, bool allow,
		       struct net_origin origin, struct error *err)
{
	struct firewall_rule rule = { .allow = allow };
	char name[HOST_NAME_SIZE];

	if (destination_parse(text, &rule.to, name, err) < 0)
		return -1;
	rule.named = name[0] != '\0';
	if (rule.named && !(origin.name = strdup(name)))
		return fail_memory(err);
	rules->name_count += rule.named;
	append(rules, rule, origin);
	return 0;
}

static int append_list(struct net_rules *rules, enum setting_id id, struct error *err)
{
	const struct setting_value *list = spec_value(rules->spec, id);

	if (list->count > NET_MAX_ITEMS)
		return fail(err, "%s has %zu items, and can have %d; use ranges", setting_name(id),
			    list->count, NET_MAX_ITEMS);
	for (size_t i = 0; i < list->count; i++)
		if (append_text(rules, list->strings[i], id == SET_NET_ALLOW,
				(struct net_origin){ id, list->strings[i], .why = "it is listed" },
				err) < 0)
			return -1;
	return 0;
}

static bool allows_any_address(const struct net_rules *rules)
{
	for (uint32_t i = 0; i < rules->request.count; i++) {
		const struct firewall_rule *rule = &rules->request.rules[i];

		if (rule->allow && !rule->named && rule->to.family == AF_UNSPEC)
			return true;
	}
	return false;
}

static int append_lists(struct net_rules *rules, const struct nameservers *servers, bool relayed,
			struct error *err)
{
	const struct net_origin dns = {
		SET_NET_ALLOW, .why = "the host's DNS servers are open, as it lists a name"
	};
	const struct net_origin rest = { SET_NET_ALLOW, .why = "it is not listed" };
	size_t denied_names;
	bool needs_dns;

	if (append_list(rules, SET_NET_DENY, err) < 0)
		return -1;
	denied_names = rules->name_count;
	if (append_list(rules, SET_NET_ALLOW, err) < 0)
		return -1;
	rules->allows_names = rules->name_count > denied_names;
	/*
	 * Behind a relay every process finds the names in the sandbox's /etc/hosts. On the host's
	 * network the rules also bind processes of the account that do not see that file.
	 */
	needs_dns = rules->allows_names && (!relayed || allows_any_address(rules));
	for (size_t i = 0; needs_dns && i < servers->count; i++)
		append(rules, (struct firewall_rule){ servers->of[i], .allow = true }, dns);
	if (spec_value(rules->spec, SET_NET_ALLOW)->given)
		append(rules, (struct firewall_rule){ .allow = false }, rest);
	return 0;
}

static int append_private(struct net_rules *rules, struct error *err)
{
	static const char *const own[] = { "127.0.0.0/8", "::1", PRIVATE_ADDRESS,
					   PRIVATE_ADDRESS6 };
	const struct net_origin inside = { SET_NETWORK, .why = "it is the sandbox's own address" };
	const struct net_origin relay = { SET_NETWORK, .why = "it is the relay's address" };
	/* A run that only has lists is to behave as on the host, where they bind the loopback. */
	bool open_loopback = spec_number(rules->spec, SET_NETWORK) == NETWORK_PRIVATE;

	if (append_text(rules, "udp:" PRIVATE_NAMESERVER ":53", false, relay, err) < 0)
		return -1;
	for (size_t i = 0; open_loopback && i < ARRAY_SIZE(own); i++)
		if (append_text(rules, own[i], true, inside, err) < 0)
			return -1;
	return append_text(rules, PRIVATE_RANGE, false, relay, err);
}

static bool covers(const struct firewall_request *request, uint32_t rule,
		   const struct destination *one)
{
	struct destination to = request->rules[rule].to;

	if (!request->rules[rule].named)
		return destination_covers(&to, one);
	for (uint32_t i = 0; i < request->answers.count; i++) {
		destination_set_address(&to, &request->answers.of[i].address);
		if (request->answers.of[i].rule == rule && destination_covers(&to, one))
			return true;
	}
	return false;
}

static int find_from(const struct net_rules *rules, uint32_t first, const struct destination *one)
{
	for (uint32_t i = first; i < rules->request.count; i++)
		if (covers(&rules->request, i, one))
			return (int)i;
	return -1;
}

int net_rules_find(const struct net_rules *rules, const struct destination *one)
{
	return find_from(rules, 0, one);
}

int net_rules_make(struct net_rules *rules, const struct spec *spec, bool relayed,
		   struct error *err)
{
	struct nameservers servers;
	uint32_t first_listed;

	rules->spec = spec;
	rules->request.uid = spec->account.uid;
	if (nameservers_read(&servers, err) < 0 || (relayed && append_private(rules, err) < 0))
		return -1;
	first_listed = rules->request.count;
	if (net_has_lists(spec) && append_lists(rules, &servers, relayed, err) < 0)
		return -1;
	for (size_t i = 0; i < servers.count; i++) {
		int rule;

		servers.of[i].protocol = IPPROTO_UDP;
		rule = find_from(rules, first_listed, &servers.of[i]);
		rules->opens_dns |= rule < 0 || rules->request.rules[rule].allow;
	}
	/* The relay's DNS address, which is the first rule, fares as the server behind it would. */
	rules->relays_dns = relayed && servers.relayed;
	if (rules->relays_dns) {
		int rule = find_from(rules, first_listed, servers.relayed);

		rules->request.rules[0].allow = rule < 0 || rules->request.rules[rule].allow;
		if (rule >= 0)
			rules->origins[0] =
				(struct net_origin){ rules->origins[rule].setting,
						     .why = "it stands for the host's DNS server" };
	}
	return 0;
}

void net_rules_free(struct net_rules *rules)
{
	for (uint32_t i = 0; i < rules->request.count; i++)
		free(rules->origins[i].name);
	rules->request.count = 0;
}

int net_rules_failure(const struct net_rules *rules, size_t rule, struct error *err)
{
	const struct net_origin *origin = &rules->origins[rule];
	const char *cause = origin->failure == EAI_OVERFLOW	? "too many addresses"
			    : origin->failure == EAI_INPROGRESS ? "no answer in time"
								: gai_strerror(origin->failure);

	if (origin->setting == SET_NET_DENY)
		return fail(
			err,
			"net_deny: %s does not resolve (%s), so it cannot be closed; correct the "
			"name, or give its address",
			origin->name, cause);
	error_format(err, 0, "net_allow: %s does not resolve (%s), and is closed until it does",
		     origin->name, cause);
	return 0;
}

/* The address rules and the private network: what would refuse a login, or surprise its owner. */
#include <resolv.h>
#include <string.h>

#include "cli/check/parts.h"
#include "cli/query/query.h"
#include "launch/network/firewall.h"
#include "launch/network/names.h"
#include "launch/network/relay.h"
#include "launch/network/rules.h"
#include "launch/network/wanted.h"
#include "lib/base/clock.h"
#include "lib/base/timeout.h"

static void report_lack(struct check *check, const struct spec *spec, enum setting_id id,
			const char *lack)
{
	bool dropped = spec_best_effort(spec, id);

	if (lack)
		finding_fix(add_finding(check, dropped ? LEVEL_WARNING : LEVEL_PROBLEM,
					"%s: this host cannot enforce %s, so %s: %s",
					check_source(spec, id), setting_name(id),
					dropped ? "best_effort drops it" : "logins are refused",
					lack),
			    "supply what is missing%s",
			    dropped ? "" : "; or name the setting in best_effort");
}

static void check_host(struct check *check, const struct spec *spec)
{
	const char *lack = firewall_probe();

	if (spec_number(spec, SET_NETWORK) == NETWORK_PRIVATE)
		report_lack(check, spec, SET_NETWORK,
			    relay_lack()		      ? relay_lack()
			    : check->lacking[FEATURE_NET_NS]  ? "it allows no network namespace"
			    : check->lacking[FEATURE_USER_NS] ? "it allows no user namespace"
							      : lack);
	if (spec_value(spec, SET_NET_ALLOW)->given)
		report_lack(check, spec, SET_NET_ALLOW, lack);
	if (spec_value(spec, SET_NET_DENY)->count)
		report_lack(check, spec, SET_NET_DENY, lack);
}

/* A class has one list, so the last answers serve most accounts. */
static void look_up(struct net_rules *rules)
{
	static struct {
		size_t count;
		char names[FIREWALL_MAX_RULES][HOST_NAME_SIZE];
		int failures[FIREWALL_MAX_RULES];
		struct firewall_answers answers;
	} last;
	bool same = last.count == rules->request.count;

	for (uint32_t i = 0; same && i < last.count; i++)
		same = strcmp(last.names[i],
			      rules->origins[i].name ? rules->origins[i].name : "") == 0;
	if (!same) {
		names_look_up(&(struct names){ 0 }, rules,
			      clock_now() + timeout_under_load(NAMES_FIRST_WAIT));
		last.count = rules->request.count;
		last.answers = rules->request.answers;
	}
	for (uint32_t i = 0; i < last.count; i++) {
		struct net_origin *origin = &rules->origins[i];

		text_format(last.names[i], HOST_NAME_SIZE, "%s", origin->name ? origin->name : "");
		origin->failure = last.failures[i] = same ? last.failures[i] : origin->failure;
	}
	rules->request.answers = last.answers;
}

static void check_items(struct check *check, const struct net_rules *rules)
{
	const struct spec *spec = rules->spec;

	for (uint32_t i = 0; i < rules->request.count; i++) {
		const struct net_origin *origin = &rules->origins[i];
		const char *source = check_source(spec, origin->setting);
		struct destination one = rules->request.rules[i].to;
		struct decision decision;
		struct error err;

		if (origin->failure) {
			bool refuses = net_rules_failure(rules, i, &err) < 0;

			add_finding(check, refuses ? LEVEL_PROBLEM : LEVEL_WARNING, "%s: %s%s",
				    source, refuses ? "logins are refused: " : "", err.text);
		}
		/* Only an item for one address and port is plainly meant to work as a whole. */
		for (uint32_t j = 0; origin->name && j < rules->request.answers.count; j++)
			if (rules->request.answers.of[j].rule == i)
				destination_set_address(&one,
							&rules->request.answers.of[j].address);
		if (origin->setting != SET_NET_ALLOW || !origin->entry || one.prefix != 128 ||
		    !one.first_port || one.first_port != one.last_port)
			continue;
		one.protocol = one.protocol ? one.protocol : IPPROTO_TCP;
		decision = net_decide(rules, &one);
		if (!decision.allowed && !(decision.own && one.first_port == NAMESERVER_PORT))
			add_warning(check, "%s: net_allow lists %s, but %s at %s closes it: %s",
				    source, origin->entry, setting_name(decision.setting),
				    check_source(spec, decision.setting), decision.why);
	}
}

static void check_dns(struct check *check, const struct net_rules *rules)
{
	if (spec_value(rules->spec, SET_NET_ALLOW)->given && rules->opens_dns)
		finding_fix(
			add_note(check,
				 "%s: net_allow leaves DNS open, and questions can carry data out",
				 check_source(rules->spec, SET_NET_ALLOW)),
			"add \"*:53\" to net_deny; the names in net_allow still resolve");
}

void check_network(struct check *check, const struct spec *spec)
{
	AUTO_FREE struct net_rules *rules = NULL;
	struct error err = { .text = "out of memory" };

	if (!net_has_lists(spec) && !net_needs_relay(spec))
		return;
	check_host(check, spec);
	rules = calloc(1, sizeof(*rules));
	if (rules && net_rules_make(rules, spec, net_needs_relay(spec), &err) == 0) {
		look_up(rules);
		check_items(check, rules);
		check_dns(check, rules);
	} else {
		add_problem(check, "logins are refused: %s", err.text);
	}
	if (rules)
		net_rules_free(rules);
}

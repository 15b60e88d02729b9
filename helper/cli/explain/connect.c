/* Whether an account could reach a destination, and which line of the policy says so. */
#include "cli/explain/connect.h"

#include <netdb.h>
#include <string.h>

#include "cli/common/cli.h"
#include "launch/network/decide.h"
#include "lib/base/array.h"
#include "lib/base/text.h"
#include "lib/policy/rules.h"

#define MAX_ADDRESSES 64

struct answer {
	struct destination to;
	struct net_verdict verdict;
	const char *source; /* FILE:LINE, or NULL */
};

struct search {
	const struct setting_value *merged;
	struct answer *answer;
	bool found;
};

/* A list may have been added to in several places. The first that has the item brought it. */
static void visit(const struct assignment *item, void *context)
{
	struct search *search = context;
	const struct setting_value *merged = search->merged;
	const char *source = item->value.source;
	bool listed = false;

	if (search->found || item->id != search->answer->verdict.setting || !source)
		return;
	for (size_t i = 0; i < item->value.count; i++)
		listed |= strcmp(item->value.strings[i], search->answer->verdict.entry) == 0;
	search->found = listed && strcmp(source, merged->source) == 0;
	for (size_t i = 0; listed && i < merged->added_count; i++)
		if (strcmp(source, merged->added_at[i]) == 0)
			search->answer->source = merged->added_at[i];
	if (search->found)
		search->answer->source = merged->source;
}

static void find_source(const struct policy *policy, const struct spec *spec, struct answer *answer)
{
	struct search search = { .answer = answer };

	if (answer->verdict.setting == SET_COUNT)
		return;
	search.merged = spec_value(spec, answer->verdict.setting);
	answer->source = search.merged->source;
	if (answer->verdict.entry && search.merged->added_count)
		policy_each_value(policy, visit, &search);
}

/* Returns how many addresses the target has. */
static int find_addresses(const char *target, struct answer *answers, struct error *err)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *found = NULL;
	char name[HOST_NAME_SIZE];
	struct destination to;
	int count = 0, result;

	if (destination_parse(target, &to, name, err) < 0)
		return fail(err, "--connect: %s", err->text);
	if (!to.first_port || to.first_port != to.last_port || (!name[0] && to.prefix != 128))
		return fail(err,
			    "--connect takes one host and one port, such as mirror.example:443, "
			    "[2001:db8::1]:22 or udp:10.0.0.53:53");
	to.protocol = to.protocol ? to.protocol : IPPROTO_TCP;
	if (!name[0]) {
		struct sockaddr_in6 address = { AF_INET6, htons(to.first_port),
						.sin6_addr = to.address };

		answers[0].to = destination_from_socket(to.protocol, (const void *)&address);
		return 1;
	}
	result = getaddrinfo(name, NULL, &hints, &found);
	if (result != 0)
		return fail(err, "%s does not resolve: %s", name, gai_strerror(result));
	for (const struct addrinfo *next = found; next && count < MAX_ADDRESSES;
	     next = next->ai_next) {
		struct destination one = destination_from_socket(0, next->ai_addr);

		destination_set_address(&to, &one.address);
		answers[count++].to = to;
	}
	freeaddrinfo(found);
	return count;
}

static void add_json(json_object *object, const struct answer *answer)
{
	const struct net_verdict *verdict = &answer->verdict;

	json_object_object_add(object, "destination",
			       cli_json_text(destination_text(&answer->to).text));
	json_object_object_add(object, "connect", json_object_new_boolean(verdict->allowed));
	json_object_object_add(object, "source",
			       answer->source ? cli_json_text(answer->source) : NULL);
	json_object_object_add(object, "setting",
			       verdict->setting == SET_COUNT
				       ? NULL
				       : cli_json_text(setting_name(verdict->setting)));
	json_object_object_add(object, "item",
			       verdict->entry ? cli_json_text(verdict->entry) : NULL);
	json_object_object_add(object, "why", cli_json_text(verdict->why));
}

static void print_answer(const struct answer *answer)
{
	const struct net_verdict *verdict = &answer->verdict;
	char source[PATH_MAX];

	printf("%s is %s", destination_text(&answer->to).text,
	       verdict->allowed ? "allowed" : "refused");
	if (verdict->setting != SET_COUNT)
		printf(" by %s at %s", setting_name(verdict->setting),
		       text_escape(source, sizeof(source),
				   answer->source ? answer->source : "default"));
	printf(": %s%s%s\n", verdict->why, verdict->entry ? " as " : "",
	       verdict->entry ? verdict->entry : "");
}

int explain_connect(const struct policy *policy, const struct spec *spec, bool confined,
		    const char *target, json_object *into, struct error *err)
{
	const struct net_verdict unconfined = { true, .setting = SET_COUNT,
						.why = "the account is not confined" };
	AUTO_NET_RULES struct net_rules rules = { 0 };
	struct answer answers[MAX_ADDRESSES] = { 0 };
	const struct answer *deciding = answers;
	int count = find_addresses(target, answers, err);
	json_object *list;

	if (count < 0)
		return -1;
	net_rules_fit_host(&rules, spec);
	if (confined && net_rules_load(&rules, spec, err) < 0)
		return fail(err, "logins of %s are refused: %s", spec->account.name, err->text);
	for (struct answer *answer = answers; answer < answers + count; answer++) {
		answer->verdict = confined ? net_decide_for(&rules, &answer->to) : unconfined;
		find_source(policy, spec, answer);
		/* A program tries each of a name's addresses in turn. */
		if (answer->verdict.allowed && !deciding->verdict.allowed)
			deciding = answer;
		if (!into)
			print_answer(answer);
	}
	if (!into)
		return 0;
	list = json_object_new_array();
	for (int i = 0; list && i < count; i++) {
		json_object *entry = json_object_new_object();

		if (!entry || json_object_array_add(list, entry) < 0)
			break;
		add_json(entry, &answers[i]);
	}
	add_json(into, deciding);
	return !list || json_object_object_add(into, "addresses", list) < 0 ? fail_memory(err) : 0;
}

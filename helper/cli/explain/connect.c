/* Whether an account could reach a destination, and which line of the policy says so. */
#include <netdb.h>

#include "cli/explain/explain.h"
#include "cli/query/query.h"
#include "lib/base/array.h"
#include "lib/base/text.h"

#define MAX_ADDRESSES 64

struct answer {
	struct destination to;
	struct decision decision;
};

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
	const struct decision *decision = &answer->decision;

	cli_add_text(object, "destination", destination_text(&answer->to).text);
	cli_add_bool(object, "connect", decision->allowed);
	cli_add_text(object, "source", decision->source);
	cli_add_text(object, "setting",
		     decision->setting == SET_COUNT ? NULL : setting_name(decision->setting));
	cli_add_text(object, "item", decision->entry);
	cli_add_text(object, "why", decision->why);
}

static void print_answer(const struct answer *answer)
{
	const struct decision *decision = &answer->decision;
	char source[PATH_MAX];

	printf("%s is %s", destination_text(&answer->to).text,
	       decision->allowed ? "allowed" : "refused");
	if (decision->setting != SET_COUNT)
		printf(" by %s at %s", setting_name(decision->setting),
		       text_escape(source, sizeof(source),
				   decision->source ? decision->source : "default"));
	printf(": %s%s%s\n", decision->why, decision->entry ? " as " : "",
	       decision->entry ? decision->entry : "");
}

int explain_connect(const struct explanation *e, const char *target, json_object *into,
		    struct error *err)
{
	const struct decision unconfined = { true, .setting = SET_COUNT,
					     .why = "the account is not confined" };
	const struct spec *spec = &e->spec;
	AUTO_NET_RULES struct net_rules rules = { 0 };
	struct answer answers[MAX_ADDRESSES] = { 0 };
	const struct answer *deciding = answers;
	int count = find_addresses(target, answers, err);
	json_object *list;

	if (count < 0)
		return -1;
	net_rules_fit_host(&rules, spec);
	if (e->confined && net_rules_load(&rules, spec, err) < 0)
		return fail(err, "logins of %s are refused: %s", spec->account.name, err->text);
	for (struct answer *answer = answers; answer < answers + count; answer++) {
		answer->decision = e->confined ? net_decide(&rules, &answer->to) : unconfined;
		/* A program tries each of a name's addresses in turn. */
		if (answer->decision.allowed && !deciding->decision.allowed)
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

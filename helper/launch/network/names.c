/* Looking names up through NSS, and how long an answer counts. */
#include "launch/network/names.h"

#include <string.h>

#include "lib/base/clock.h"

/* A name may give a few of its addresses at a time, and programs remember what they were told. */
#define ANSWER_LIFE (120 * SECOND)

/* It has its own copy of the name, since libc's thread may outlast the rules. */
struct lookup {
	struct gaicb request;
	char name[HOST_NAME_SIZE];
};

static struct lookup *start(const char *name)
{
	static const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	AUTO_FREE struct lookup *lookup = calloc(1, sizeof(*lookup));

	if (!lookup)
		return NULL;
	memcpy(lookup->name, name, strlen(name) + 1);
	lookup->request = (struct gaicb){ .ar_name = lookup->name, .ar_request = &hints };
	if (getaddrinfo_a(GAI_NOWAIT, (struct gaicb *[]){ &lookup->request }, 1, NULL) != 0)
		return NULL;
	return take_ptr(lookup);
}

static int await(struct lookup *lookup, int64_t deadline)
{
	int result;

	while ((result = gai_error(&lookup->request)) == EAI_INPROGRESS && clock_now() < deadline) {
		struct timespec left = clock_timespec(MAX(deadline - clock_now(), 0));

		(void)gai_suspend((const struct gaicb *[]){ &lookup->request }, 1, &left);
	}
	return result;
}

/* An allowed name with a great many addresses must not leave a denied one open. */
static uint32_t place_of_an_allowed(const struct firewall_request *request)
{
	uint32_t i = 0;

	while (i < FIREWALL_MAX_ANSWERS && !request->rules[request->answers.of[i].rule].allow)
		i++;
	return i;
}

static int remember(struct names *names, struct firewall_request *request, uint32_t rule,
		    const struct addrinfo *found)
{
	struct firewall_answers *answers = &request->answers;

	names->answered[rule] = clock_now();
	for (; found; found = found->ai_next) {
		struct firewall_answer answer = {
			rule, destination_from_socket(0, found->ai_addr).address
		};
		uint32_t i = 0;

		while (i < answers->count && memcmp(&answers->of[i], &answer, sizeof(answer)) != 0)
			i++;
		if (i == FIREWALL_MAX_ANSWERS && !request->rules[rule].allow)
			i = place_of_an_allowed(request);
		if (i == FIREWALL_MAX_ANSWERS)
			return EAI_OVERFLOW;
		answers->of[i] = answer;
		answers->count = MAX(answers->count, i + 1);
		names->seen[i] = clock_now();
	}
	return 0;
}

/* A denied name that has stopped resolving stays closed where it last was. */
static void expire(struct names *names, struct net_rules *rules)
{
	struct firewall_answers *answers = &rules->request.answers;
	int64_t oldest = clock_now() - ANSWER_LIFE;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < answers->count; i++) {
		const struct net_origin *origin = &rules->origins[answers->of[i].rule];

		if (names->seen[i] < oldest &&
		    !(origin->setting == SET_NET_DENY && origin->failure))
			continue;
		names->seen[kept] = names->seen[i];
		answers->of[kept++] = answers->of[i];
	}
	answers->count = kept;
}

void names_look_up(struct names *names, struct net_rules *rules, int64_t deadline)
{
	for (uint32_t i = 0; i < rules->request.count; i++)
		if (rules->origins[i].name && !names->lookups[i])
			names->lookups[i] = start(rules->origins[i].name);
	for (uint32_t i = 0; i < rules->request.count; i++) {
		struct net_origin *origin = &rules->origins[i];
		struct lookup *lookup = names->lookups[i];

		if (!origin->name)
			continue;
		origin->failure = lookup ? await(lookup, deadline) : EAI_MEMORY;
		if (!lookup || origin->failure == EAI_INPROGRESS)
			continue;
		if (origin->failure == 0) {
			origin->failure =
				remember(names, &rules->request, i, lookup->request.ar_result);
			freeaddrinfo(lookup->request.ar_result);
		}
		/* This takes libc's lock, so its thread has let go of the request afterwards. */
		(void)gai_cancel(&lookup->request);
		free(take_ptr(names->lookups[i]));
	}
	expire(names, rules);
}

/*
 * The table. One hook serves all accounts, and finds an account's chain by the socket's uid. It
 * judges each TCP SYN and each datagram by itself: connection tracking would slow all of the host's
 * traffic, and give one account a table to fill that everyone depends on.
 */
#include "firewall/table.h"

#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <stddef.h>

#include "firewall/batch.h"
#include "lib/base/text.h"

#define HOOK "output"
#define INPUT_HOOK "input"
#define REFUSE "refuse"
#define SANDBOX "sandbox"
#define ACCOUNTS "accounts"
#define REFUSED "refused"
#define LOOPBACK_INDEX 1
#define NFT_TYPE_UID 24 /* how nft(8) is to print the keys */
#define NFT_TYPE_TWO_PORTS (13 << 6 | 13)
#define REFUSAL_MEMORY_MS 10000

/* Linux 6.9: the table stays, with no owner, when its socket closes. */
#define TABLE_PERSISTS 4

static bool private_network;
/* Where a table cannot both have an owner and outlast it, a copy with no owner does the second. */
static bool has_copy;
static struct short_text table_name, copy_name;

static void match_address(struct nftnl_rule *rule, const struct destination *to)
{
	bool four = to->family == AF_INET;
	uint32_t size = four ? sizeof(struct in_addr) : sizeof(struct in6_addr), from = 16 - size;
	uint8_t mask[16] = { 0 };

	for (unsigned int bit = 0; bit < MIN(to->prefix, 128U); bit++)
		mask[bit / 8] |= (uint8_t)(0x80U >> bit % 8);
	rule_match_meta(rule, NFT_META_NFPROTO, four ? NFPROTO_IPV4 : NFPROTO_IPV6);
	rule_load_header(rule, NFT_PAYLOAD_NETWORK_HEADER,
			 four ? offsetof(struct iphdr, daddr) : offsetof(struct ip6_hdr, ip6_dst),
			 size);
	rule_keep_bits(rule, mask + from, size);
	rule_compare(rule, NFT_CMP_EQ, to->address.s6_addr + from, size);
}

static void add_rule(const char *chain, const struct destination *to, int protocol, bool allow)
{
	struct nftnl_rule *rule = rule_start(chain);

	if (to->family != AF_UNSPEC)
		match_address(rule, to);
	if (protocol)
		rule_match_meta(rule, NFT_META_L4PROTO, (uint8_t)protocol);
	if (to->first_port) {
		rule_load_header(rule, NFT_PAYLOAD_TRANSPORT_HEADER,
				 offsetof(struct tcphdr, th_dport), 2);
		rule_compare(rule, NFT_CMP_GTE, &(uint16_t){ htons(to->first_port) }, 2);
		rule_compare(rule, NFT_CMP_LTE, &(uint16_t){ htons(to->last_port) }, 2);
	}
	rule_decide(rule, allow ? NF_ACCEPT : NFT_GOTO, allow ? NULL : REFUSE);
}

static void add_destination(const char *chain, const struct destination *to, bool allow)
{
	bool both = to->first_port && !to->protocol;

	add_rule(chain, to, both ? IPPROTO_TCP : to->protocol, allow);
	if (both)
		add_rule(chain, to, IPPROTO_UDP, allow);
}

static void hook_accounts(void)
{
	struct nftnl_rule *rule;

	batch_add_set(ACCOUNTS, NFT_SET_MAP, NFT_TYPE_UID, sizeof(uint32_t));
	rule = rule_start(HOOK);
	rule_load_meta(rule, NFT_META_SKUID);
	STEP(rule, "lookup", NUMBER(NFTNL_EXPR_LOOKUP_SREG, NFT_REG_1),
	     NUMBER(NFTNL_EXPR_LOOKUP_DREG, NFT_REG_VERDICT),
	     TEXT(NFTNL_EXPR_LOOKUP_SET, ACCOUNTS));
	rule_finish(rule, NFT_MSG_NEWRULE);
}

/* A connection's local port, and the upper half of the sequence number that opened it. */
static void load_attempt(struct nftnl_rule *rule, uint32_t port, uint32_t sequence)
{
	rule_load_header_to(rule, NFT_REG32_00, NFT_PAYLOAD_TRANSPORT_HEADER, port, 2);
	rule_load_header_to(rule, NFT_REG32_01, NFT_PAYLOAD_TRANSPORT_HEADER, sequence, 2);
}

/*
 * Debian 12's pasta passes a far refusal on as a reset without the ACK bit. A socket that is still
 * connecting ignores that, and would try for minutes. So its second try is refused here.
 */
static void remember_refusals(void)
{
	struct nftnl_rule *rule;

	batch_add_set(REFUSED, NFT_SET_TIMEOUT | NFT_SET_EVAL, NFT_TYPE_TWO_PORTS, 8);
	batch_add_chain(INPUT_HOOK, NF_INET_LOCAL_IN);
	rule = rule_start(INPUT_HOOK);
	rule_match_meta(rule, NFT_META_L4PROTO, IPPROTO_TCP);
	rule_load_header(rule, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct tcphdr, th_flags), 1);
	rule_compare(rule, NFT_CMP_EQ, &(uint8_t){ TH_RST }, 1);
	load_attempt(rule, offsetof(struct tcphdr, th_dport), offsetof(struct tcphdr, th_ack));
	STEP(rule, "dynset", NUMBER(NFTNL_EXPR_DYNSET_SREG_KEY, NFT_REG32_00),
	     NUMBER(NFTNL_EXPR_DYNSET_OP, NFT_DYNSET_OP_ADD),
	     TEXT(NFTNL_EXPR_DYNSET_SET_NAME, REFUSED),
	     { NFTNL_EXPR_DYNSET_TIMEOUT, &(uint64_t){ REFUSAL_MEMORY_MS }, sizeof(uint64_t) });
	rule_finish(rule, NFT_MSG_NEWRULE);

	rule = rule_start(HOOK);
	rule_match_meta(rule, NFT_META_L4PROTO, IPPROTO_TCP);
	load_attempt(rule, offsetof(struct tcphdr, th_sport), offsetof(struct tcphdr, th_seq));
	STEP(rule, "lookup", NUMBER(NFTNL_EXPR_LOOKUP_SREG, NFT_REG32_00),
	     TEXT(NFTNL_EXPR_LOOKUP_SET, REFUSED));
	rule_decide(rule, NFT_GOTO, REFUSE);
}

static void hook_private_network(void)
{
	/* A socket that is tied to the relay's device would take these to the host's loopback. */
	static const struct destination local[] = {
		{ { .s6_addr = { [10] = 0xff, 0xff, IN_LOOPBACKNET } }, .family = AF_INET, 104 },
		{ { .s6_addr = { [10] = 0xff, 0xff, 0 } }, .family = AF_INET, 104 },
		{ IN6ADDR_ANY_INIT, .family = AF_INET6, 80 },
	};
	struct nftnl_rule *rule;

	for (size_t i = 0; i < ARRAY_SIZE(local); i++) {
		rule = rule_start(HOOK);
		rule_load_meta(rule, NFT_META_OIF);
		rule_compare(rule, NFT_CMP_NEQ, &(uint32_t){ LOOPBACK_INDEX }, sizeof(uint32_t));
		match_address(rule, &local[i]);
		rule_decide(rule, NFT_GOTO, REFUSE);
	}
	/* The kernel's own neighbour discovery. Of ICMP, programs can send only echo requests. */
	rule = rule_start(HOOK);
	rule_match_meta(rule, NFT_META_L4PROTO, IPPROTO_ICMPV6);
	rule_load_header(rule, NFT_PAYLOAD_TRANSPORT_HEADER, 0, 1);
	rule_compare(rule, NFT_CMP_NEQ, &(uint8_t){ ICMP6_ECHO_REQUEST }, 1);
	rule_decide(rule, NF_ACCEPT, NULL);
	remember_refusals();
	batch_add_chain(SANDBOX, NO_HOOK);
	rule_decide(rule_start(HOOK), NFT_GOTO, SANDBOX);
}

/* A reset fails connect() at once, and a dropped datagram fails its send() with EPERM. */
static void add_refusal(void)
{
	struct nftnl_rule *rule;

	batch_add_chain(REFUSE, NO_HOOK);
	rule = rule_start(REFUSE);
	rule_match_meta(rule, NFT_META_L4PROTO, IPPROTO_TCP);
	STEP(rule, "reject", NUMBER(NFTNL_EXPR_REJECT_TYPE, NFT_REJECT_TCP_RST));
	rule_finish(rule, NFT_MSG_NEWRULE);
	/*
	 * A tunnel's outer packet keeps the sender's socket, and comes by again after the inner one
	 * was let through. Only such a packet has a link-layer header to load at this hook.
	 */
	if (!private_network) {
		rule = rule_start(REFUSE);
		rule_load_header(rule, NFT_PAYLOAD_LL_HEADER, 0, 1);
		rule_decide(rule, NF_ACCEPT, NULL);
	}
	rule_decide(rule_start(REFUSE), NF_DROP, NULL);
}

static void add_hook(void)
{
	struct nftnl_rule *rule;

	batch_add_chain(HOOK, NF_INET_LOCAL_OUT);
	/* Of TCP, only the segment that opens a connection is judged. */
	rule = rule_start(HOOK);
	rule_match_meta(rule, NFT_META_L4PROTO, IPPROTO_TCP);
	rule_load_header(rule, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct tcphdr, th_flags), 1);
	rule_keep_bits(rule, &(uint8_t){ TH_SYN | TH_ACK }, 1);
	rule_compare(rule, NFT_CMP_NEQ, &(uint8_t){ TH_SYN }, 1);
	rule_decide(rule, NF_ACCEPT, NULL);
	if (private_network)
		hook_private_network();
	else
		hook_accounts();
}

static int create(const char *table, uint32_t flags)
{
	batch_begin(table);
	batch_add_table(flags);
	add_refusal();
	add_hook();
	return batch_commit();
}

int table_open(pid_t firewall)
{
	/* The table of a firewall that died is there until its sandboxes have ended. */
	text_format(table_name.text, sizeof(table_name.text), "sandlock_%d", firewall);
	text_format(copy_name.text, sizeof(copy_name.text), "sandlock_%d_copy", firewall);
	return batch_open();
}

int table_create(bool for_private_network)
{
	private_network = for_private_network;
	/* No reload of the site's firewall reaches this one, and it goes with its namespace. */
	if (private_network)
		return create(table_name.text, 0);
	if (create(table_name.text, NFT_TABLE_F_OWNER | TABLE_PERSISTS) == 0)
		return 0;
	has_copy = errno == EOPNOTSUPP;
	return has_copy ? create(table_name.text, NFT_TABLE_F_OWNER) : -1;
}

static int destroy(const char *table)
{
	batch_begin(table);
	batch_delete_table();
	return batch_commit() < 0 && errno != ENOENT ? -1 : 0;
}

int table_destroy(void)
{
	return destroy(table_name.text) < 0 ? -1 : destroy(copy_name.text);
}

static struct short_text chain_of(uint32_t uid)
{
	struct short_text name = { SANDBOX };

	if (!private_network)
		text_format(name.text, sizeof(name.text), "uid_%u", uid);
	return name;
}

static int set_in(const char *table, uint32_t uid, const struct firewall_rule *rules,
		  uint32_t count, const struct firewall_answers *answers)
{
	const struct short_text chain = chain_of(uid);

	batch_begin(table);
	batch_add_chain(chain.text, NO_HOOK);
	rule_finish(rule_start(chain.text), NFT_MSG_DELRULE);
	for (uint32_t i = 0; i < count; i++) {
		struct destination to = rules[i].to;

		if (!rules[i].named || (!answers && !rules[i].allow))
			add_destination(chain.text, &to, rules[i].allow);
		for (uint32_t j = 0; rules[i].named && answers && j < answers->count; j++) {
			if (answers->of[j].rule != i)
				continue;
			destination_set_address(&to, &answers->of[j].address);
			add_destination(chain.text, &to, rules[i].allow);
		}
	}
	if (!private_network)
		batch_map(ACCOUNTS, uid, chain.text);
	return batch_commit();
}

int table_set(uint32_t uid, const struct firewall_rule *rules, uint32_t count,
	      const struct firewall_answers *answers)
{
	/* The copy is not there at first, nor after `nft flush ruleset`. */
	if (has_copy && set_in(copy_name.text, uid, rules, count, answers) < 0 &&
	    (errno != ENOENT || create(copy_name.text, 0) < 0 ||
	     set_in(copy_name.text, uid, rules, count, answers) < 0))
		return -1;
	return set_in(table_name.text, uid, rules, count, answers);
}

static int remove_from(const char *table, uint32_t uid)
{
	batch_begin(table);
	batch_map(ACCOUNTS, uid, NULL);
	batch_delete_chain(chain_of(uid).text);
	return batch_commit();
}

int table_remove(uint32_t uid)
{
	/* Those go with their namespace. */
	if (private_network)
		return 0;
	if (has_copy && remove_from(copy_name.text, uid) < 0 && errno != ENOENT)
		return -1;
	return remove_from(table_name.text, uid);
}

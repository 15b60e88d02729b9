/*
 * The table. One hook serves all accounts, and finds an account's chain by the socket's uid. It
 * judges each TCP SYN and each datagram by itself: connection tracking would slow all of the host's
 * traffic, and give one account a table to fill that everyone depends on.
 */
#include "firewall/table.h"

#include <libnftnl/chain.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <libnftnl/set.h>
#include <libnftnl/table.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netlink.h>
#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <stddef.h>
#include <string.h>

#include "lib/base/text.h"

#define HOOK "output"
#define REFUSE "refuse"
#define SANDBOX "sandbox"
#define ACCOUNTS "accounts"
/* After the site's connection tracking, which must know the reset, and before its NAT. */
#define PRIORITY (-150)
#define LOOPBACK_INDEX 1
#define NFT_TYPE_UID 24 /* how nft(8) is to print the keys */
#define MAX_MESSAGE 1024
#define MAX_BATCH (2 * (FIREWALL_MAX_RULES + FIREWALL_MAX_ANSWERS + 8) * MAX_MESSAGE)

static struct {
	int socket;
	char name[32];
	bool private_network;
	_Alignas(struct nlmsghdr) char batch[MAX_BATCH];
	struct nlmsghdr *last;
	bool failed; /* for want of memory */
} table;

static bool got(const void *object)
{
	table.failed |= !object;
	return object;
}

static char *batch_end(void)
{
	return (char *)table.last + NLMSG_ALIGN(table.last->nlmsg_len);
}

static void begin(void)
{
	table.failed = false;
	table.last = nftnl_batch_begin(table.batch, 0);
}

static struct nlmsghdr *next_message(uint16_t type, uint16_t flags)
{
	return table.last = nftnl_nlmsg_build_hdr(batch_end(), type, NFPROTO_INET, flags, 0);
}

/* The kernel has answered by the time that send() returns: with each error, and for the last. */
static int commit(void)
{
	struct {
		struct nlmsghdr header;
		struct nlmsgerr body;
	} answer;
	int errnum = -1;

	table.last->nlmsg_flags |= NLM_F_ACK;
	table.last = nftnl_batch_end(batch_end(), 0);
	errno = ENOMEM;
	if (table.failed ||
	    send(table.socket, table.batch, (size_t)(batch_end() - table.batch), 0) < 0)
		return -1;
	for (;;) {
		ssize_t size = recv(table.socket, &answer, sizeof(answer), MSG_DONTWAIT);

		if (size < 0 && errno != ENOBUFS)
			break;
		if (errnum <= 0)
			errnum = size == sizeof(answer) ? -answer.body.error : ENOBUFS;
	}
	errno = errnum < 0 ? EPROTO : errnum;
	return errnum ? -1 : 0;
}

static struct nftnl_rule *rule_start(const char *chain)
{
	struct nftnl_rule *rule = nftnl_rule_alloc();

	if (got(rule))
		table.failed |= nftnl_rule_set_str(rule, NFTNL_RULE_TABLE, table.name) < 0 ||
				nftnl_rule_set_str(rule, NFTNL_RULE_CHAIN, chain) < 0;
	return rule;
}

static void rule_finish(struct nftnl_rule *rule, uint16_t type)
{
	if (!rule)
		return;
	nftnl_rule_nlmsg_build_payload(
		next_message(type, type == NFT_MSG_NEWRULE ? NLM_F_CREATE | NLM_F_APPEND : 0),
		rule);
	nftnl_rule_free(rule);
}

struct attribute {
	uint16_t type;
	const void *data;
	uint32_t size;
};

#define NUMBER(type, value) ((struct attribute){ type, &(uint32_t){ value }, sizeof(uint32_t) })
#define TEXT(type, text) ((struct attribute){ type, text, (uint32_t)strlen(text) + 1 })
#define STEP(rule, kind, ...) step(rule, kind, (struct attribute[]){ __VA_ARGS__, { 0 } })

static void step(struct nftnl_rule *rule, const char *kind, const struct attribute *attributes)
{
	struct nftnl_expr *expression = rule ? nftnl_expr_alloc(kind) : NULL;

	if (!got(expression))
		return;
	for (const struct attribute *next = attributes; next->data; next++)
		table.failed |= nftnl_expr_set(expression, next->type, next->data, next->size) < 0;
	nftnl_rule_add_expr(rule, expression);
}

static void load_meta(struct nftnl_rule *rule, uint32_t key)
{
	STEP(rule, "meta", NUMBER(NFTNL_EXPR_META_KEY, key),
	     NUMBER(NFTNL_EXPR_META_DREG, NFT_REG_1));
}

static void load_header(struct nftnl_rule *rule, uint32_t base, uint32_t offset, uint32_t size)
{
	STEP(rule, "payload", NUMBER(NFTNL_EXPR_PAYLOAD_BASE, base),
	     NUMBER(NFTNL_EXPR_PAYLOAD_OFFSET, offset), NUMBER(NFTNL_EXPR_PAYLOAD_LEN, size),
	     NUMBER(NFTNL_EXPR_PAYLOAD_DREG, NFT_REG_1));
}

static void keep_bits(struct nftnl_rule *rule, const void *mask, uint32_t size)
{
	STEP(rule, "bitwise", NUMBER(NFTNL_EXPR_BITWISE_SREG, NFT_REG_1),
	     NUMBER(NFTNL_EXPR_BITWISE_DREG, NFT_REG_1), NUMBER(NFTNL_EXPR_BITWISE_LEN, size),
	     { NFTNL_EXPR_BITWISE_MASK, mask, size },
	     { NFTNL_EXPR_BITWISE_XOR, &in6addr_any, size });
}

static void compare(struct nftnl_rule *rule, uint32_t how, const void *value, uint32_t size)
{
	STEP(rule, "cmp", NUMBER(NFTNL_EXPR_CMP_SREG, NFT_REG_1), NUMBER(NFTNL_EXPR_CMP_OP, how),
	     { NFTNL_EXPR_CMP_DATA, value, size });
}

static void match_meta(struct nftnl_rule *rule, uint32_t key, uint8_t value)
{
	load_meta(rule, key);
	compare(rule, NFT_CMP_EQ, &value, sizeof(value));
}

static void match_address(struct nftnl_rule *rule, const struct destination *to)
{
	bool four = to->family == AF_INET;
	uint32_t size = four ? sizeof(struct in_addr) : sizeof(struct in6_addr), from = 16 - size;
	uint8_t mask[16] = { 0 };

	for (unsigned int bit = 0; bit < MIN(to->prefix, 128U); bit++)
		mask[bit / 8] |= (uint8_t)(0x80U >> bit % 8);
	match_meta(rule, NFT_META_NFPROTO, four ? NFPROTO_IPV4 : NFPROTO_IPV6);
	load_header(rule, NFT_PAYLOAD_NETWORK_HEADER,
		    four ? offsetof(struct iphdr, daddr) : offsetof(struct ip6_hdr, ip6_dst), size);
	keep_bits(rule, mask + from, size);
	compare(rule, NFT_CMP_EQ, to->address.s6_addr + from, size);
}

/* Ends the rule: on to that chain, or with NULL the verdict. */
static void decide(struct nftnl_rule *rule, int verdict, const char *chain)
{
	STEP(rule, "immediate", NUMBER(NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT),
	     NUMBER(NFTNL_EXPR_IMM_VERDICT, (uint32_t)verdict),
	     { NFTNL_EXPR_IMM_CHAIN, chain, chain ? (uint32_t)strlen(chain) + 1 : 0 });
	rule_finish(rule, NFT_MSG_NEWRULE);
}

static void add_rule(const char *chain, const struct destination *to, int protocol, bool allow)
{
	struct nftnl_rule *rule = rule_start(chain);

	if (to->family != AF_UNSPEC)
		match_address(rule, to);
	if (protocol)
		match_meta(rule, NFT_META_L4PROTO, (uint8_t)protocol);
	if (to->first_port) {
		load_header(rule, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct tcphdr, th_dport),
			    2);
		compare(rule, NFT_CMP_GTE, &(uint16_t){ htons(to->first_port) }, 2);
		compare(rule, NFT_CMP_LTE, &(uint16_t){ htons(to->last_port) }, 2);
	}
	decide(rule, allow ? NF_ACCEPT : NFT_GOTO, allow ? NULL : REFUSE);
}

static void add_destination(const char *chain, const struct destination *to, bool allow)
{
	bool both = to->first_port && !to->protocol;

	add_rule(chain, to, both ? IPPROTO_TCP : to->protocol, allow);
	if (both)
		add_rule(chain, to, IPPROTO_UDP, allow);
}

static void change_chain(uint16_t type, const char *name)
{
	struct nftnl_chain *chain = nftnl_chain_alloc();

	if (!got(chain))
		return;
	table.failed |= nftnl_chain_set_str(chain, NFTNL_CHAIN_TABLE, table.name) < 0 ||
			nftnl_chain_set_str(chain, NFTNL_CHAIN_NAME, name) < 0;
	if (strcmp(name, HOOK) == 0) {
		nftnl_chain_set_u32(chain, NFTNL_CHAIN_HOOKNUM, NF_INET_LOCAL_OUT);
		nftnl_chain_set_s32(chain, NFTNL_CHAIN_PRIO, PRIORITY);
	}
	nftnl_chain_nlmsg_build_payload(
		next_message(type, type == NFT_MSG_NEWCHAIN ? NLM_F_CREATE : 0), chain);
	nftnl_chain_free(chain);
}

static struct nftnl_set *accounts_start(void)
{
	struct nftnl_set *map = nftnl_set_alloc();

	if (got(map))
		table.failed |= nftnl_set_set_str(map, NFTNL_SET_TABLE, table.name) < 0 ||
				nftnl_set_set_str(map, NFTNL_SET_NAME, ACCOUNTS) < 0;
	return map;
}

/* Leads the uid to that chain, or with NULL takes it out. */
static void change_account(uint32_t uid, const char *chain)
{
	struct nftnl_set *map = accounts_start();
	struct nftnl_set_elem *entry = map ? nftnl_set_elem_alloc() : NULL;

	if (got(entry)) {
		table.failed |=
			nftnl_set_elem_set(entry, NFTNL_SET_ELEM_KEY, &uid, sizeof(uid)) < 0;
		if (chain) {
			nftnl_set_elem_set_u32(entry, NFTNL_SET_ELEM_VERDICT, (uint32_t)NFT_GOTO);
			table.failed |=
				nftnl_set_elem_set_str(entry, NFTNL_SET_ELEM_CHAIN, chain) < 0;
		}
		nftnl_set_elem_add(map, entry);
		nftnl_set_elems_nlmsg_build_payload(
			chain ? next_message(NFT_MSG_NEWSETELEM, NLM_F_CREATE)
			      : next_message(NFT_MSG_DELSETELEM, 0),
			map);
	}
	if (map)
		nftnl_set_free(map);
}

static void hook_accounts(void)
{
	struct nftnl_set *map = accounts_start();
	struct nftnl_rule *rule;

	if (!map)
		return;
	nftnl_set_set_u32(map, NFTNL_SET_ID, 1);
	nftnl_set_set_u32(map, NFTNL_SET_FLAGS, NFT_SET_MAP);
	nftnl_set_set_u32(map, NFTNL_SET_KEY_TYPE, NFT_TYPE_UID);
	nftnl_set_set_u32(map, NFTNL_SET_KEY_LEN, sizeof(uint32_t));
	nftnl_set_set_u32(map, NFTNL_SET_DATA_TYPE, NFT_DATA_VERDICT);
	nftnl_set_nlmsg_build_payload(next_message(NFT_MSG_NEWSET, NLM_F_CREATE), map);
	nftnl_set_free(map);

	rule = rule_start(HOOK);
	load_meta(rule, NFT_META_SKUID);
	STEP(rule, "lookup", NUMBER(NFTNL_EXPR_LOOKUP_SREG, NFT_REG_1),
	     NUMBER(NFTNL_EXPR_LOOKUP_DREG, NFT_REG_VERDICT),
	     TEXT(NFTNL_EXPR_LOOKUP_SET, ACCOUNTS));
	rule_finish(rule, NFT_MSG_NEWRULE);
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
		load_meta(rule, NFT_META_OIF);
		compare(rule, NFT_CMP_NEQ, &(uint32_t){ LOOPBACK_INDEX }, sizeof(uint32_t));
		match_address(rule, &local[i]);
		decide(rule, NFT_GOTO, REFUSE);
	}
	/* The kernel's own neighbour discovery. Of ICMP, programs can send only echo requests. */
	rule = rule_start(HOOK);
	match_meta(rule, NFT_META_L4PROTO, IPPROTO_ICMPV6);
	load_header(rule, NFT_PAYLOAD_TRANSPORT_HEADER, 0, 1);
	compare(rule, NFT_CMP_NEQ, &(uint8_t){ ICMP6_ECHO_REQUEST }, 1);
	decide(rule, NF_ACCEPT, NULL);
	change_chain(NFT_MSG_NEWCHAIN, SANDBOX);
	decide(rule_start(HOOK), NFT_GOTO, SANDBOX);
}

/* A reset fails connect() at once, and a dropped datagram fails its send() with EPERM. */
static void add_refusal(void)
{
	struct nftnl_rule *rule;

	change_chain(NFT_MSG_NEWCHAIN, REFUSE);
	rule = rule_start(REFUSE);
	match_meta(rule, NFT_META_L4PROTO, IPPROTO_TCP);
	STEP(rule, "reject", NUMBER(NFTNL_EXPR_REJECT_TYPE, NFT_REJECT_TCP_RST));
	rule_finish(rule, NFT_MSG_NEWRULE);
	decide(rule_start(REFUSE), NF_DROP, NULL);
}

static void add_hook(void)
{
	struct nftnl_rule *rule;

	change_chain(NFT_MSG_NEWCHAIN, HOOK);
	/* Of TCP, only the segment that opens a connection is judged. */
	rule = rule_start(HOOK);
	match_meta(rule, NFT_META_L4PROTO, IPPROTO_TCP);
	load_header(rule, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct tcphdr, th_flags), 1);
	keep_bits(rule, &(uint8_t){ TH_SYN | TH_ACK }, 1);
	compare(rule, NFT_CMP_NEQ, &(uint8_t){ TH_SYN }, 1);
	decide(rule, NF_ACCEPT, NULL);
	if (table.private_network)
		hook_private_network();
	else
		hook_accounts();
}

int table_create(bool private_network)
{
	const int room = MAX_BATCH;
	struct nftnl_table *object;

	table.private_network = private_network;
	/* The table of a firewall that died is there until its sandboxes have ended. */
	text_format(table.name, sizeof(table.name), "sandlock_%d", getpid());
	table.socket = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
	/* In a user namespace the host's own ceiling holds. */
	if (table.socket < 0 ||
	    (setsockopt(table.socket, SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof(room)) < 0 &&
	     setsockopt(table.socket, SOL_SOCKET, SO_SNDBUF, &room, sizeof(room)) < 0) ||
	    !(object = nftnl_table_alloc()))
		return -1;
	begin();
	table.failed |= nftnl_table_set_str(object, NFTNL_TABLE_NAME, table.name) < 0;
	nftnl_table_set_u32(object, NFTNL_TABLE_FLAGS, NFT_TABLE_F_OWNER);
	nftnl_table_nlmsg_build_payload(next_message(NFT_MSG_NEWTABLE, NLM_F_CREATE | NLM_F_EXCL),
					object);
	nftnl_table_free(object);
	add_refusal();
	add_hook();
	return commit() < 0 ? -1 : table.socket;
}

static struct short_text chain_of(uint32_t uid)
{
	struct short_text name = { SANDBOX };

	if (!table.private_network)
		text_format(name.text, sizeof(name.text), "uid_%u", uid);
	return name;
}

int table_set(uint32_t uid, const struct firewall_rule *rules, uint32_t count,
	      const struct firewall_answers *answers)
{
	const struct short_text chain = chain_of(uid);

	begin();
	change_chain(NFT_MSG_NEWCHAIN, chain.text);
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
	if (!table.private_network)
		change_account(uid, chain.text);
	return commit();
}

int table_remove(uint32_t uid)
{
	/* Those go with their namespace. */
	if (table.private_network)
		return 0;
	begin();
	change_account(uid, NULL);
	change_chain(NFT_MSG_DELCHAIN, chain_of(uid).text);
	return commit();
}

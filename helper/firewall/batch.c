/* libnftnl's objects, put one after another into a transaction. */
#include "firewall/batch.h"

#include <libnftnl/chain.h>
#include <libnftnl/set.h>
#include <libnftnl/table.h>
#include <libnftnl/udata.h>
#include <linux/netlink.h>

#include "lib/wire/firewall.h"

/* After the site's connection tracking, which must know a reset, and before its NAT. */
#define PRIORITY (-150)
#define HOST_ORDER 1
#define MAX_MESSAGE 1024
#define MAX_BATCH (2 * (FIREWALL_MAX_RULES + FIREWALL_MAX_ANSWERS + 8) * MAX_MESSAGE)

static struct {
	int socket;
	const char *name;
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

void batch_begin(const char *name)
{
	table.name = name;
	table.failed = false;
	table.last = nftnl_batch_begin(table.batch, 0);
}

static struct nlmsghdr *next_message(uint16_t type, uint16_t flags)
{
	return table.last = nftnl_nlmsg_build_hdr(batch_end(), type, NFPROTO_INET, flags, 0);
}

/* The kernel has answered by the time that send() returns: with each error, and for the last. */
int batch_commit(void)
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

struct nftnl_rule *rule_start(const char *chain)
{
	struct nftnl_rule *rule = nftnl_rule_alloc();

	if (got(rule))
		table.failed |= nftnl_rule_set_str(rule, NFTNL_RULE_TABLE, table.name) < 0 ||
				nftnl_rule_set_str(rule, NFTNL_RULE_CHAIN, chain) < 0;
	return rule;
}

void rule_finish(struct nftnl_rule *rule, uint16_t type)
{
	if (!rule)
		return;
	nftnl_rule_nlmsg_build_payload(
		next_message(type, type == NFT_MSG_NEWRULE ? NLM_F_CREATE | NLM_F_APPEND : 0),
		rule);
	nftnl_rule_free(rule);
}

void rule_step(struct nftnl_rule *rule, const char *kind, const struct attribute *attributes)
{
	struct nftnl_expr *expression = rule ? nftnl_expr_alloc(kind) : NULL;

	if (!got(expression))
		return;
	for (const struct attribute *next = attributes; next->data; next++)
		table.failed |= nftnl_expr_set(expression, next->type, next->data, next->size) < 0;
	nftnl_rule_add_expr(rule, expression);
}

void rule_load_meta(struct nftnl_rule *rule, uint32_t key)
{
	STEP(rule, "meta", NUMBER(NFTNL_EXPR_META_KEY, key),
	     NUMBER(NFTNL_EXPR_META_DREG, NFT_REG_1));
}

void rule_load_header_to(struct nftnl_rule *rule, uint32_t reg, uint32_t base, uint32_t offset,
			 uint32_t size)
{
	STEP(rule, "payload", NUMBER(NFTNL_EXPR_PAYLOAD_BASE, base),
	     NUMBER(NFTNL_EXPR_PAYLOAD_OFFSET, offset), NUMBER(NFTNL_EXPR_PAYLOAD_LEN, size),
	     NUMBER(NFTNL_EXPR_PAYLOAD_DREG, reg));
}

void rule_load_header(struct nftnl_rule *rule, uint32_t base, uint32_t offset, uint32_t size)
{
	rule_load_header_to(rule, NFT_REG_1, base, offset, size);
}

void rule_keep_bits(struct nftnl_rule *rule, const void *mask, uint32_t size)
{
	STEP(rule, "bitwise", NUMBER(NFTNL_EXPR_BITWISE_SREG, NFT_REG_1),
	     NUMBER(NFTNL_EXPR_BITWISE_DREG, NFT_REG_1), NUMBER(NFTNL_EXPR_BITWISE_LEN, size),
	     { NFTNL_EXPR_BITWISE_MASK, mask, size },
	     { NFTNL_EXPR_BITWISE_XOR, &in6addr_any, size });
}

void rule_compare(struct nftnl_rule *rule, uint32_t how, const void *value, uint32_t size)
{
	STEP(rule, "cmp", NUMBER(NFTNL_EXPR_CMP_SREG, NFT_REG_1), NUMBER(NFTNL_EXPR_CMP_OP, how),
	     { NFTNL_EXPR_CMP_DATA, value, size });
}

void rule_match_meta(struct nftnl_rule *rule, uint32_t key, uint8_t value)
{
	rule_load_meta(rule, key);
	rule_compare(rule, NFT_CMP_EQ, &value, sizeof(value));
}

void rule_decide(struct nftnl_rule *rule, int verdict, const char *chain)
{
	STEP(rule, "immediate", NUMBER(NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT),
	     NUMBER(NFTNL_EXPR_IMM_VERDICT, (uint32_t)verdict),
	     { NFTNL_EXPR_IMM_CHAIN, chain, chain ? (uint32_t)strlen(chain) + 1 : 0 });
	rule_finish(rule, NFT_MSG_NEWRULE);
}

int batch_open(void)
{
	const int room = MAX_BATCH;

	table.socket = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
	/* In a user namespace the host's own ceiling holds. */
	if (table.socket < 0 ||
	    (setsockopt(table.socket, SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof(room)) < 0 &&
	     setsockopt(table.socket, SOL_SOCKET, SO_SNDBUF, &room, sizeof(room)) < 0))
		return -1;
	return table.socket;
}

static void change_table(uint16_t type, uint16_t flags, uint32_t table_flags)
{
	struct nftnl_table *object = nftnl_table_alloc();

	if (!got(object))
		return;
	table.failed |= nftnl_table_set_str(object, NFTNL_TABLE_NAME, table.name) < 0;
	if (table_flags)
		nftnl_table_set_u32(object, NFTNL_TABLE_FLAGS, table_flags);
	nftnl_table_nlmsg_build_payload(next_message(type, flags), object);
	nftnl_table_free(object);
}

void batch_add_table(uint32_t flags)
{
	change_table(NFT_MSG_NEWTABLE, NLM_F_CREATE | NLM_F_EXCL, flags);
}

void batch_delete_table(void)
{
	change_table(NFT_MSG_DELTABLE, 0, 0);
}

static void change_chain(uint16_t type, uint16_t flags, const char *name, int hook)
{
	struct nftnl_chain *chain = nftnl_chain_alloc();

	if (!got(chain))
		return;
	table.failed |= nftnl_chain_set_str(chain, NFTNL_CHAIN_TABLE, table.name) < 0 ||
			nftnl_chain_set_str(chain, NFTNL_CHAIN_NAME, name) < 0;
	if (hook != NO_HOOK) {
		nftnl_chain_set_u32(chain, NFTNL_CHAIN_HOOKNUM, (uint32_t)hook);
		nftnl_chain_set_s32(chain, NFTNL_CHAIN_PRIO, PRIORITY);
	}
	nftnl_chain_nlmsg_build_payload(next_message(type, flags), chain);
	nftnl_chain_free(chain);
}

void batch_add_chain(const char *name, int hook)
{
	change_chain(NFT_MSG_NEWCHAIN, NLM_F_CREATE, name, hook);
}

void batch_delete_chain(const char *name)
{
	change_chain(NFT_MSG_DELCHAIN, 0, name, NO_HOOK);
}

static struct nftnl_set *set_start(const char *name)
{
	struct nftnl_set *set = nftnl_set_alloc();

	if (got(set))
		table.failed |= nftnl_set_set_str(set, NFTNL_SET_TABLE, table.name) < 0 ||
				nftnl_set_set_str(set, NFTNL_SET_NAME, name) < 0;
	return set;
}

/* Only for nft(8), which would otherwise list the keys with their bytes reversed. */
static void note_host_order(struct nftnl_set *set)
{
	struct nftnl_udata_buf *note = nftnl_udata_buf_alloc(NFT_USERDATA_MAXLEN);

	if (!got(note))
		return;
	table.failed |= !nftnl_udata_put_u32(note, NFTNL_UDATA_SET_KEYBYTEORDER, HOST_ORDER) ||
			nftnl_set_set_data(set, NFTNL_SET_USERDATA, nftnl_udata_buf_data(note),
					   nftnl_udata_buf_len(note)) < 0;
	nftnl_udata_buf_free(note);
}

void batch_add_set(const char *name, uint32_t flags, uint32_t key_type, uint32_t key_size)
{
	struct nftnl_set *set = set_start(name);

	if (!set)
		return;
	nftnl_set_set_u32(set, NFTNL_SET_ID, 1);
	nftnl_set_set_u32(set, NFTNL_SET_FLAGS, flags);
	nftnl_set_set_u32(set, NFTNL_SET_KEY_TYPE, key_type);
	nftnl_set_set_u32(set, NFTNL_SET_KEY_LEN, key_size);
	if (flags & NFT_SET_MAP) {
		nftnl_set_set_u32(set, NFTNL_SET_DATA_TYPE, NFT_DATA_VERDICT);
		note_host_order(set);
	}
	nftnl_set_nlmsg_build_payload(next_message(NFT_MSG_NEWSET, NLM_F_CREATE), set);
	nftnl_set_free(set);
}

void batch_map(const char *name, uint32_t key, const char *chain)
{
	struct nftnl_set *map = set_start(name);
	struct nftnl_set_elem *entry = map ? nftnl_set_elem_alloc() : NULL;

	if (got(entry)) {
		table.failed |=
			nftnl_set_elem_set(entry, NFTNL_SET_ELEM_KEY, &key, sizeof(key)) < 0;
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

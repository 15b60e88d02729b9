/* One nftables transaction on one table. Whatever goes wrong on the way, batch_commit() says. */
#pragma once

#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

/* These need libc's to come first. */
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>

#include "lib/base/util.h"

#define NO_HOOK (-1)

/* Returns the socket that all of them go through, or -1 with errno set. */
int batch_open(void);
void batch_begin(const char *table);
MUST_CHECK int batch_commit(void);

void batch_add_table(uint32_t flags);
void batch_delete_table(void);

/* It may be there already. */
void batch_add_chain(const char *name, int hook);
void batch_delete_chain(const char *name);

void batch_add_set(const char *name, uint32_t flags, uint32_t key_type, uint32_t key_size);
/* Leads the key to that chain, or with NULL takes it out. */
void batch_map(const char *name, uint32_t key, const char *chain);

/* A rule: start it, add steps, and finish or decide it. Deleting an empty one empties the chain. */
struct nftnl_rule *rule_start(const char *chain);
void rule_finish(struct nftnl_rule *rule, uint16_t type);
/* `chain` is that of NFT_GOTO, and otherwise NULL. */
void rule_decide(struct nftnl_rule *rule, int verdict, const char *chain);

struct attribute {
	uint16_t type;
	const void *data;
	uint32_t size;
};

#define NUMBER(type, value) ((struct attribute){ type, &(uint32_t){ value }, sizeof(uint32_t) })
#define TEXT(type, text) ((struct attribute){ type, text, (uint32_t)strlen(text) + 1 })
#define STEP(rule, kind, ...) rule_step(rule, kind, (struct attribute[]){ __VA_ARGS__, { 0 } })

void rule_step(struct nftnl_rule *rule, const char *kind, const struct attribute *attributes);

/* Common steps. All but one work on the first register. */
void rule_load_meta(struct nftnl_rule *rule, uint32_t key);
void rule_load_header(struct nftnl_rule *rule, uint32_t base, uint32_t offset, uint32_t size);
void rule_load_header_to(struct nftnl_rule *rule, uint32_t reg, uint32_t base, uint32_t offset,
			 uint32_t size);
void rule_keep_bits(struct nftnl_rule *rule, const void *mask, uint32_t size);
void rule_compare(struct nftnl_rule *rule, uint32_t how, const void *value, uint32_t size);
void rule_match_meta(struct nftnl_rule *rule, uint32_t key, uint8_t value);

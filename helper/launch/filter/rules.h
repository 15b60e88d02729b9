/* Shared by the files that add rules to the filter. */
#pragma once

#include "launch/builder/walls.h"

#define RULE_MAX_CONDITIONS 3

enum rule_arch {
	RULE_NATIVE,
	RULE_COMPAT, /* 32-bit programs on a 64-bit kernel */
	RULE_BOTH,
};

/* It has no padding and no pointer, because a stored filter is found by the bytes of its rules. */
struct filter_rule {
	char name[32]; /* for messages */
	int number;
	uint32_t action, arch, condition_count;
	struct scmp_arg_cmp conditions[RULE_MAX_CONDITIONS];
};

struct rules {
	const struct spec *spec;
	enum rule_arch arch; /* of the rules that are added next */
	struct filter_rule *list;
	size_t count;
	bool containers; /* the walls hold around them; `allow` alone does not open their calls */
	bool incomplete; /* memory ran out; this is checked once, when all have been added */
};

/* These add nothing for a call that deny_syscalls names, since that setting has the last word. */
void rules_add_array(struct rules *rules, uint32_t action, const char *call, unsigned int count,
		     const struct scmp_arg_cmp conditions[RULE_MAX_CONDITIONS]);

#define rules_add(rules, action, call) rules_add_array(rules, action, call, 0, NULL)
#define rules_add_if(rules, action, call, ...)                                                     \
	rules_add_array(rules, action, call, ARRAY_SIZE(((struct scmp_arg_cmp[]){ __VA_ARGS__ })), \
			(struct scmp_arg_cmp[RULE_MAX_CONDITIONS]){ __VA_ARGS__ })

/* Adds the rule whatever deny_syscalls says. Returns it, or NULL without memory. */
struct filter_rule *rules_add_number(struct rules *rules, uint32_t action, int number,
				     const char *name);

/*
 * For a System V call that has a rule. i386's ipc() also makes it, and ignores a version in the
 * upper half of the call's number, which libseccomp's own rule for ipc() does not.
 */
void rules_add_ipc(struct rules *rules, uint32_t action, const char *call);

#define ARG_BITS(n, mask, value) ((struct scmp_arg_cmp){ n, SCMP_CMP_MASKED_EQ, mask, value })
/* The kernel ignores the upper half of an int argument, so a rule must too. */
#define ARG_INT(n, value) ARG_BITS(n, UINT32_MAX, value)
#define ARG_IS(n, op, value) ((struct scmp_arg_cmp){ n, op, value, 0 })

#ifdef __s390__
#define CLONE_FLAGS_ARG 1
#else
#define CLONE_FLAGS_ARG 0
#endif

/* Whether `allow` or allow_syscalls opens the call, and whether deny_syscalls names it. */
bool rules_allowed(const struct rules *rules, const char *call);
bool rules_denied(const struct rules *rules, const char *call);
/* Whether only `allow` opens it. */
bool rules_allowed_by_name(const struct rules *rules, const char *call);
bool rules_deny_user_namespaces(const struct rules *rules);

/* deny.c */
void rules_add_deny_syscalls(struct rules *rules);
void rules_add_deny_list(struct rules *rules);
void rules_add_deny_keyrings(struct rules *rules);

/* traps.c */
void rules_add_memory_traps(struct rules *rules);
/* Calls that the kernel may refuse for a limit of ours, so that the supervisor can say why. */
void rules_add_room_traps(struct rules *rules);
void rules_add_traps(struct rules *rules, uint32_t traps);

/* walls.c */
void rules_add_stream_traps(struct rules *rules, uint32_t traps);
void rules_add_walls(struct rules *rules, const struct walls *walls);

/* cache.c. The first is true if the ticket now has the filter that was made from these rules. */
bool stored_filter_load(const char *folder, const struct rules *rules, struct ticket *ticket);
void stored_filter_save(const char *folder, const struct rules *rules, const struct ticket *ticket);

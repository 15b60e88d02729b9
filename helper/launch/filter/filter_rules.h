/* Shared by the files that add rules to the filter. */
#pragma once

#include "launch/builder/walls.h"

struct rules {
	scmp_filter_ctx context;
	FILE *recipe; /* if there is no context, the rules are only written down here */
	const struct spec *spec;
	bool guards_affinity;
	/* The first failure, so that a list of rules is checked once, at its end. */
	int errnum;
	const char *failed_call;
};

void rules_add_array(struct rules *rules, uint32_t action, const char *call, size_t count,
		     const struct scmp_arg_cmp *conditions);

#define rules_add(rules, action, call) rules_add_array(rules, action, call, 0, NULL)
#define rules_add_if(rules, action, call, ...)                                                     \
	rules_add_array(rules, action, call, ARRAY_SIZE(((struct scmp_arg_cmp[]){ __VA_ARGS__ })), \
			(struct scmp_arg_cmp[]){ __VA_ARGS__ })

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

/* True if allow_syscalls, or deny_syscalls, names the call. */
bool rules_allowed(const struct rules *rules, const char *call);
bool rules_denied(const struct rules *rules, const char *call);

/* filter_deny.c */
void rules_add_deny_list(struct rules *rules);
/* For a filter that has been exported: the calls for which libseccomp may have no name. */
MUST_CHECK int rules_deny_unnamed(const struct rules *rules, struct ticket *ticket,
				  struct error *err);
bool rules_deny_user_namespaces(const struct rules *rules);

/* filter_traps.c */
void rules_add_memory_traps(struct rules *rules, bool compat);
void rules_add_traps(struct rules *rules, uint32_t traps, const struct ticket *ticket);

/* filter_walls.c */
void rules_add_walls(struct rules *rules, const struct walls *walls);

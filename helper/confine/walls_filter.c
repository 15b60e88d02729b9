/* The seccomp rules that the walls need: the view's traps, and the ways around network rules. */
#include <netinet/in.h>
#include <sys/socket.h>

#include "confine/walls.h"

#define PROTOCOL_SMC 256
#define PROTOCOL_MPTCP 262
#define SOCKET_TYPE_MASK 0xf

/* The kernel drops the upper half of an int argument, so a comparison must do the same. */
#define INT_IS(index, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, UINT32_MAX, value)
#define BITS_ARE(index, mask, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, mask, value)

struct rules {
	scmp_filter_ctx filter;
	int failure; /* the first, as a negative errno */
};

static void note(struct rules *rules, int result)
{
	/* EEXIST: the deny list has a rule for the same case already. */
	if (!rules->failure && result != -EEXIST)
		rules->failure = result;
}

#define add(rules, action, call, ...)                                                              \
	note(rules, seccomp_rule_add((rules)->filter, action, SCMP_SYS(call), __VA_ARGS__))

static void trap_view(struct rules *rules, uint32_t traps)
{
	if (traps & VIEW_TRAP_SYSINFO)
		add(rules, SCMP_ACT_NOTIFY, sysinfo, 0);
	if (traps & VIEW_TRAP_GETAFFINITY) {
		add(rules, SCMP_ACT_NOTIFY, sched_getaffinity, 0);
		add(rules, SCMP_ACT_NOTIFY, sched_setaffinity, 0);
	}
	if (traps & VIEW_TRAP_OPEN) {
		add(rules, SCMP_ACT_NOTIFY, open, 1, BITS_ARE(1, VIEW_UNTRAPPED_FLAGS, 0));
		add(rules, SCMP_ACT_NOTIFY, openat, 1, BITS_ARE(2, VIEW_UNTRAPPED_FLAGS, 0));
		add(rules, SCMP_ACT_NOTIFY, openat2, 0);
	}
}

static void deny_families(struct rules *rules, const int *families, size_t count, int errnum)
{
	for (size_t i = 0; i < count; i++)
		add(rules, SCMP_ACT_ERRNO(errnum), socket, 1, INT_IS(0, families[i]));
}

/* Landlock's port rules see plain TCP alone. "Not supported" makes programs fall back to it. */
static void deny_other_streams(struct rules *rules)
{
	static const int over_tcp[] = { AF_SMC, AF_RDS, AF_TIPC };
	static const int inet[] = { AF_INET, AF_INET6 };
	static const int protocols[] = { PROTOCOL_MPTCP, IPPROTO_SCTP, PROTOCOL_SMC };
	const uint32_t refuse = SCMP_ACT_ERRNO(EPROTONOSUPPORT);

	deny_families(rules, over_tcp, ARRAY_SIZE(over_tcp), EAFNOSUPPORT);
	for (size_t i = 0; i < ARRAY_SIZE(inet); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(protocols); j++)
			add(rules, refuse, socket, 2, INT_IS(0, inet[i]), INT_IS(2, protocols[j]));
		/* With protocol 0 these two types mean SCTP and DCCP. */
		add(rules, refuse, socket, 2, INT_IS(0, inet[i]),
		    BITS_ARE(1, SOCKET_TYPE_MASK, SOCK_SEQPACKET));
		add(rules, refuse, socket, 2, INT_IS(0, inet[i]),
		    BITS_ARE(1, SOCKET_TYPE_MASK, SOCK_DCCP));
	}
}

/* Fast Open connects without connect(). The errno is that of a host which has it switched off. */
static void deny_fast_open(struct rules *rules)
{
	const uint32_t refuse = SCMP_ACT_ERRNO(EOPNOTSUPP);

	add(rules, refuse, sendto, 1, BITS_ARE(3, MSG_FASTOPEN, MSG_FASTOPEN));
	add(rules, refuse, sendmsg, 1, BITS_ARE(2, MSG_FASTOPEN, MSG_FASTOPEN));
	add(rules, refuse, sendmmsg, 1, BITS_ARE(3, MSG_FASTOPEN, MSG_FASTOPEN));
}

static void close_network(struct rules *rules, const struct spec *spec, const struct walls *walls)
{
	static const int internet[] = { AF_INET, AF_INET6, AF_PACKET, AF_RXRPC };
	/* No network namespace holds these in. */
	static const int global[] = { AF_VSOCK, AF_BLUETOOTH };
	bool ports = walls->limit_connect || walls->limit_bind;

	if (ports || walls->deny_inet) {
		/* A filter sees neither what goes through a ring nor i386's socket arguments. */
		add(rules, SCMP_ACT_ERRNO(ENOSYS), io_uring_setup, 0);
		add(rules, SCMP_ACT_ERRNO(ENOSYS), socketcall, 0);
	}
	if (walls->deny_inet)
		deny_families(rules, internet, ARRAY_SIZE(internet), EACCES);
	if (ports || walls->deny_inet)
		deny_other_streams(rules);
	if (walls->limit_connect)
		deny_fast_open(rules);
	if (spec_number(spec, SET_NETWORK) == NETWORK_NONE)
		deny_families(rules, global, ARRAY_SIZE(global), EAFNOSUPPORT);
}

int walls_add_filter_rules(const struct spec *spec, const struct walls *walls,
			   scmp_filter_ctx filter, struct error *err)
{
	struct rules rules = { filter, 0 };

	trap_view(&rules, walls->view.traps);
	close_network(&rules, spec, walls);
	errno = -rules.failure;
	return rules.failure ? fail_errno(err, "cannot add the walls' seccomp rules") : 0;
}

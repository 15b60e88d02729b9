/* The host's DNS servers, as libc reads them from resolv.conf. */
#include <resolv.h>

#include "launch/network/rules.h"

_Static_assert(MAXNS <= NET_MAX_NAMESERVERS, "libc knows more DNS servers than fit");

int nameservers_read(struct nameservers *servers, struct error *err)
{
	struct __res_state state = { 0 };
	const struct destination *first_four = NULL;

	*servers = (struct nameservers){ 0 };
	if (res_ninit(&state) < 0)
		return fail_errno(err, "cannot read " _PATH_RESCONF);
	for (int i = 0; i < state.nscount; i++) {
		const void *address = state.nsaddr_list[i].sin_family
					      ? (void *)&state.nsaddr_list[i]
					      : (void *)state._u._ext.nsaddrs[i];
		struct destination *server = &servers->of[servers->count];

		if (!address)
			continue;
		*server = destination_from_socket(0, address);
		servers->count++;
		if (!first_four && server->family == AF_INET)
			first_four = server;
	}
	res_nclose(&state);
	if (first_four && destination_is_loopback(first_four))
		servers->relayed = first_four;
	return 0;
}

/* login_from: a list that takes nobody, or that other accounts of this host can get around. */
#include <ifaddrs.h>

#include "cli/check/parts.h"
#include "lib/spec/login_from.h"

static void check_own_addresses(struct check *check, const struct spec *spec)
{
	struct ifaddrs *all;

	if (getifaddrs(&all) < 0) {
		add_warning(check, "cannot list this host's addresses: %s", strerror(errno));
		return;
	}
	for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
		const struct sockaddr *address = each->ifa_addr;
		struct destination own;

		if (!address || (address->sa_family != AF_INET && address->sa_family != AF_INET6))
			continue;
		own = destination_from_socket(0, address);
		if (!login_from_takes(spec_value(spec, SET_LOGIN_FROM), &own))
			continue;
		finding_fix(
			add_warning(check,
				    "%s: login_from takes this host's own address %s, so it can "
				    "be passed from anywhere by way of another account here",
				    check_source(spec, SET_LOGIN_FROM),
				    destination_address_text(&own).text),
			"list addresses and ranges that leave it out");
		break;
	}
	freeifaddrs(all);
}

void check_login_from(struct check *check, const struct spec *spec, enum level if_empty)
{
	const struct setting_value *list = spec_value(spec, SET_LOGIN_FROM);

	if (list->count > 0 && !check->host)
		check_own_addresses(check, spec);
	else if (list->count == 0 && list->given)
		finding_fix(add_finding(check, if_empty,
					"%s: login_from is empty, so every login is refused",
					list->source),
			    "list the addresses, or take login_from out");
}

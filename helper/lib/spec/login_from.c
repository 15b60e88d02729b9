/* login_from: the addresses from which an account's logins are taken. */
#include "lib/spec/login_from.h"

#include <string.h>

bool login_from_range(const char *item, struct destination *range)
{
	char name[HOST_NAME_SIZE];
	struct error ignored;

	return destination_parse(item, range, name, &ignored) == 0 && range->family != AF_UNSPEC &&
	       !range->protocol && !range->first_port;
}

int login_from_check(const char *item, struct error *err)
{
	struct destination range;

	if (strcmp(item, LOGIN_FROM_LOCAL) == 0 || login_from_range(item, &range))
		return 0;
	if (strchr(item, '/') && destination_check(item, err) < 0)
		return -1;
	return fail(err,
		    "\"%.80s\" is no address, no range such as 10.1.2.0/24, and not "
		    "\"" LOGIN_FROM_LOCAL "\"; names, wildcards, ports and zones cannot be used",
		    item);
}

bool login_from_takes(const struct setting_value *list, const struct destination *from)
{
	struct destination range;

	for (size_t i = 0; i < list->count; i++)
		if (from ? login_from_range(list->strings[i], &range) &&
				    destination_covers(&range, from)
			 : strcmp(list->strings[i], LOGIN_FROM_LOCAL) == 0)
			return true;
	return !list->given;
}

int login_from_admit(const struct setting_value *list, const struct destination *from,
		     struct error *err)
{
	if (login_from_takes(list, from))
		return 0;
	if (from)
		return fail(err,
			    "this account cannot log in from your address; use a computer that "
			    "login_from allows (%s)",
			    list->source);
	return fail(err,
		    "this account cannot log in on the server itself, as by su or at the "
		    "console: login_from lacks \"" LOGIN_FROM_LOCAL "\" (%s)",
		    list->source);
}

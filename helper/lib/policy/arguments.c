/* Reading the module's arguments. */
#include "lib/policy/arguments.h"

#include <string.h>

static const char *value_of(const char *argument, const char *key)
{
	return strncmp(argument, key, strlen(key)) == 0 ? argument + strlen(key) : NULL;
}

static bool parse_uid(const char *text, uid_t *uid)
{
	char *end;
	unsigned long long number = strtoull(text, &end, 10);

	if (text[0] < '0' || text[0] > '9' || *end || number >= UINT32_MAX)
		return false;
	*uid = (uid_t)number;
	return true;
}

struct arguments arguments_parse(const char *const *words, size_t count)
{
	struct arguments arguments = { .words = words, .count = count, .conf = SANDLOCK_CONF };

	for (size_t i = 0; i < count; i++) {
		const char *conf = value_of(words[i], "conf=");
		const char *uid = value_of(words[i], "minimum_uid=");
		const char *on_error = value_of(words[i], "on_error=");

		if (conf && conf[0] == '/')
			arguments.conf = conf;
		else if (strcmp(words[i], "debug") == 0)
			arguments.debug = true;
		else if (on_error &&
			 (strcmp(on_error, "refuse") == 0 || strcmp(on_error, "last_good") == 0))
			arguments.last_good = strcmp(on_error, "last_good") == 0;
		else if (!(uid && parse_uid(uid, &arguments.minimum_uid)) &&
			 !value_of(words[i], "exempt=") && !arguments.bad)
			arguments.bad = words[i];
	}
	return arguments;
}

bool arguments_find_exempt(const struct arguments *arguments,
			   bool (*visit)(const char *name, void *context), void *context)
{
	for (size_t i = 0; i < arguments->count; i++) {
		const char *list = value_of(arguments->words[i], "exempt="), *name;
		AUTO_FREE char *copy = list ? strdup(list) : NULL;

		for (char *rest = copy; (name = strsep(&rest, ","));)
			if (name[0] && visit(name, context))
				return true;
	}
	return false;
}

struct search {
	const struct account *account;
	struct error *lookup_error;
};

static bool names_account(const char *name, void *context)
{
	const struct search *search = context;

	if (name[0] == '@')
		return account_in_group(search->account, name + 1, search->lookup_error) > 0;
	return strcmp(name, search->account->name) == 0;
}

bool arguments_spare(const struct arguments *arguments, const struct account *account,
		     struct error *lookup_error)
{
	lookup_error->text[0] = '\0';
	return account->uid < arguments->minimum_uid ||
	       arguments_find_exempt(arguments, names_account,
				     &(struct search){ account, lookup_error });
}

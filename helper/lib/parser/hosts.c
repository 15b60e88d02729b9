/* The host's names come from the kernel and /etc/hosts alone, so no resolver can change a rule. */
#include "lib/parser/hosts.h"

#include <sys/utsname.h>

#define BLANKS " \t\r\n"
#define LONGEST_NAME 253

int hosts_check_name(const char *name, bool pattern, struct error *err)
{
	size_t length = strspn(name, LETTERS DIGITS "-_.");
	bool wild = pattern && strcmp(name + length, "*") == 0;

	if (!name[0] || strchr(".-", name[0]) || strstr(name, "..") || length > LONGEST_NAME ||
	    (!wild && (name[length] || name[length - 1] == '.')))
		return fail(err, "\"%.64s\" is not a host's name such as \"gpu1.example.edu\"%s",
			    name, pattern ? ", or the start of one such as \"gpu*\"" : "");
	if (strchr(name, '.') && strspn(name, DIGITS ".") == length)
		return fail(err, "\"%.64s\" is an address; give the host's name", name);
	return 0;
}

static bool is_placeholder(const char *name)
{
	return !name[0] || strcmp(name, "(none)") == 0 || strcmp(name, "localhost") == 0 ||
	       text_starts(name, "localhost.");
}

/* Installers write ".localdomain" where they know none. */
static bool has_domain(const char *name)
{
	const char *dot = strchr(name, '.');

	return dot && strcasecmp(dot, ".localdomain") != 0;
}

/* True if `name` is the host's short name with a domain after it. */
static bool extends(const char *name, const struct host_names *host)
{
	size_t length = strlen(host->brief);

	return strncasecmp(name, host->brief, length) == 0 && name[length] == '.';
}

/*
 * The short name with a domain; or else, as for `hostname -f`, the first name on its line. A line
 * without the short name itself may be about a namesake in another domain.
 */
static const char *full_name_in(char *line, const struct host_names *host)
{
	const char *first = NULL, *full = NULL;
	bool listed = false;
	char *rest = NULL;

	line[strcspn(line, "#")] = '\0';
	if (!strtok_r(line, BLANKS, &rest))
		return NULL;
	for (const char *name; (name = strtok_r(NULL, BLANKS, &rest));) {
		if (!full && extends(name, host) && has_domain(name))
			full = name;
		first = first ? first : name;
		listed |= strcasecmp(name, host->brief) == 0;
	}
	full = full ? full : first;
	return listed && has_domain(full) && !is_placeholder(full) ? full : NULL;
}

static void find_full_name(struct host_names *host)
{
	AUTO_FCLOSE FILE *file = fopen(HOSTS_FILE, "re");
	AUTO_FREE char *line = NULL;
	const char *found = NULL;
	size_t room = 0;

	while (file && !found && getline(&line, &room, file) > 0)
		found = full_name_in(line, host);
	if (found)
		text_format(host->full, sizeof(host->full), "%s", found);
	else if (file ? !feof(file) : errno != ENOENT)
		host->errnum = errno;
}

void hosts_identify(struct host_names *host, const char *name)
{
	struct utsname kernel;

	*host = (struct host_names){ .foreign = name };
	if (!name)
		name = uname(&kernel) == 0 ? kernel.nodename : "";
	text_format(host->brief, sizeof(host->brief), "%.*s", (int)strcspn(name, "."), name);
	text_format(host->full, sizeof(host->full), "%s", name);
	if (!host->foreign && !has_domain(name))
		find_full_name(host);
}

int hosts_choose(const char **name, struct error *err)
{
	struct host_names own;

	hosts_identify(&own, NULL);
	if (*name && (strcasecmp(*name, own.brief) == 0 || strcasecmp(*name, own.full) == 0))
		*name = NULL;
	return *name ? hosts_check_name(*name, false, err) : 0;
}

struct error hosts_skipped(const struct host_names *host, const struct rule *rule)
{
	struct error line;

	error_format(&line, 0, "skipped on %s, as it is only for the hosts", host->full);
	for (size_t i = 0; i < rule->host_count; i++)
		text_append(line.text, sizeof(line.text), "%s %s", i ? "," : "", rule->hosts[i]);
	return line;
}

static bool matches(const char *pattern, const char *name)
{
	size_t length = strcspn(pattern, "*");

	return strncasecmp(pattern, name, length) == 0 && (pattern[length] || !name[length]);
}

int hosts_match(const struct host_names *host, const struct rule *rule, struct error *err)
{
	const char *doubt = NULL;

	for (size_t i = 0; i < rule->host_count; i++) {
		if (matches(rule->hosts[i], host->brief) || matches(rule->hosts[i], host->full))
			return 1;
		doubt = extends(rule->hosts[i], host) ? rule->hosts[i] : doubt;
	}
	if (host->foreign)
		return 0;
	/* A rule can confine or exempt, so a guess either way could free somebody. */
	if (host->errnum)
		return fail(err, "cannot read this host's full name in " HOSTS_FILE ": %s",
			    strerror(host->errnum));
	if (is_placeholder(host->brief))
		return fail(err, "this host has no name but \"%s\"; set one with hostnamectl",
			    host->full);
	if (doubt && !has_domain(host->full))
		return fail(err,
			    "cannot tell whether this host, %s, is \"%s\"; put its full and short "
			    "names on one line of " HOSTS_FILE ", or write the short name",
			    host->brief, doubt);
	return 0;
}

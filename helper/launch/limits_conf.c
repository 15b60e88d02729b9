/* Reading limits.conf, which libpam has no call for. */
#include "launch/limits_conf.h"

#include <glob.h>
#include <strings.h>

#include "lib/base/array.h"
#include "lib/base/caps.h"
#include "lib/base/proc.h"

/* Of two lines, the one that names the account more closely wins, and then the later. */
enum closeness {
	NAMES_OTHERS,
	NAMES_ALL,
	NAMES_GROUP,
	NAMES_USER
};

/* "DOMAIN -", which frees from every limit, has an empty item. */
static bool parse_line(char *text, struct limits_line *line)
{
	char type[8], value[32] = "";
	int fields;

	text[strcspn(text, "#")] = '\0';
	fields = sscanf(text, "%255s %7s %15s %31s", line->domain, type, line->item, value);
	line->value = value[0] >= '0' && value[0] <= '9' ? strtoll(value, NULL, 10) : -1;
	if (fields == 2)
		return strcmp(type, "-") == 0;
	return fields == 4 && (strcmp(type, "-") == 0 || strcasecmp(type, "hard") == 0);
}

static int read_file(struct limits_conf *conf, const char *path, struct error *err)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE char *text = NULL;
	size_t size = 0;

	for (unsigned int number = 1; file && getline(&text, &size, file) >= 0; number++) {
		struct limits_line line = { 0 };

		if (!parse_line(text, &line))
			continue;
		if (!ARRAY_GROW(conf->lines, conf->count) ||
		    asprintf(&line.place, "%s:%u", path, number) < 0)
			return fail_memory(err);
		conf->lines[conf->count++] = line;
	}
	return 0;
}

int limits_conf_read(struct limits_conf *conf, struct error *err)
{
	glob_t found = { 0 };
	int result = 0;

	if (glob("/etc/security/limits{.conf,.d/*.conf}", GLOB_BRACE, NULL, &found) == GLOB_NOSPACE)
		result = fail_memory(err);
	for (size_t i = 0; result == 0 && i < found.gl_pathc; i++)
		result = read_file(conf, found.gl_pathv[i], err);
	globfree(&found);
	return result;
}

void limits_conf_free(struct limits_conf *conf)
{
	for (size_t i = 0; i < conf->count; i++)
		free(conf->lines[i].place);
	free(conf->lines);
	*conf = (struct limits_conf){ 0 };
}

/* "MIN:MAX", "MIN:", or ":ID" for that one alone. */
static bool in_range(const char *range, unsigned long id)
{
	const char *last = strchr(range, ':') + 1;

	if (range[0] == ':')
		return id == strtoul(last, NULL, 10);
	return id >= strtoul(range, NULL, 10) && (!*last || id <= strtoul(last, NULL, 10));
}

static bool names_group(const char *group, const struct account *account)
{
	struct error ignored;

	if (group[0] == ':')
		return account_has_gid(account, (gid_t)strtoul(group + 1, NULL, 10));
	return strchr(group, ':') ? in_range(group, account->gid)
				  : account_in_group(account, group, &ignored) > 0;
}

static enum closeness closeness(const char *domain, const struct account *account)
{
	if (strcmp(domain, "*") == 0)
		return NAMES_ALL;
	if (domain[0] == '@')
		return names_group(domain + 1, account) ? NAMES_GROUP : NAMES_OTHERS;
	if (domain[0] != '%' && strchr(domain, ':'))
		return in_range(domain, account->uid) ? NAMES_USER : NAMES_OTHERS;
	return strcmp(domain, account->name) == 0 ? NAMES_USER : NAMES_OTHERS;
}

const struct limits_line *limits_conf_find(const struct limits_conf *conf,
					   const struct account *account, const char *item)
{
	const struct limits_line *found = NULL;
	enum closeness best = NAMES_ALL;

	for (size_t i = 0; i < conf->count; i++) {
		const struct limits_line *line = &conf->lines[i];
		enum closeness how;

		if (line->item[0] && strcasecmp(line->item, item) != 0)
			continue;
		how = closeness(line->domain, account);
		if (!line->item[0] && how > NAMES_ALL)
			return NULL;
		if (line->item[0] && how >= best) {
			found = line;
			best = how;
		}
	}
	return found && found->value >= 0 ? found : NULL;
}

static bool parent_has_pam_limits(void)
{
	AUTO_MAPS struct proc_maps maps = proc_maps_open(getppid());
	struct proc_mapping mapping;

	while (proc_maps_next(&maps, &mapping))
		if (strstr(mapping.path, "/pam_limits.so"))
			return true;
	return false;
}

int limits_conf_admit(const struct account *account, struct error *err)
{
	AUTO_LIMITS struct limits_conf conf = { 0 };
	const struct limits_line *locks;

	if (caps_have(CAP_SYS_RESOURCE))
		return 0;
	if (limits_conf_read(&conf, err) < 0)
		return -1;
	locks = limits_conf_find(&conf, account, "locks");
	if (locks && parent_has_pam_limits())
		return fail(err,
			    "%s lowers `locks`, which this host cannot raise again; the "
			    "administrator should " LIMITS_LOCKS_FIX,
			    locks->place);
	return 0;
}

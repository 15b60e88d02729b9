/*
 * The accounts inside a root image: the host's files, and this account and its groups if they come
 * from a directory, for which the image has no module.
 */
#include <grp.h>
#include <pwd.h>

#include "launch/mounts/root.h"

static unsigned long id_in(const char *line)
{
	const char *field = strchr(line, ':');

	field = field ? strchr(field + 1, ':') : NULL;
	return field ? strtoul(field + 1, NULL, 10) : ULONG_MAX;
}

static int add_user(FILE *out, id_t uid, const struct account *account)
{
	struct passwd *found = getpwuid(uid), entry;

	(void)account;
	if (!found)
		return 0;
	entry = *found;
	entry.pw_passwd = (char[]){ "x" };
	return putpwent(&entry, out);
}

static int add_group(FILE *out, id_t gid, const struct account *account)
{
	const struct group *found = getgrgid(gid);

	return found ? fprintf(out, "%s:x:%u:%s\n", found->gr_name, gid, account->name) : 0;
}

/* A directory may also put its accounts in a local group, so those get a second line. */
static bool lists_member(const char *line, const char *name)
{
	size_t length = strlen(name);

	for (const char *at = strrchr(line, ':'); at; at = strchr(at + 1, ','))
		if (strncmp(at + 1, name, length) == 0 && strchr(",\n", at[1 + length]))
			return true;
	return false;
}

static int write_file(struct root_layer *layer, const char *path, const id_t *ids, size_t count,
		      __typeof__(add_user) *add)
{
	const struct account *account = &layer->b->spec->account;
	AUTO_CLOSE int fd = layer_create(layer, path, 0644);
	AUTO_FCLOSE FILE *host = fopen(path, "re"), *out = NULL;
	AUTO_FREE bool *seen = calloc(count + 1, sizeof(*seen));
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	if (fd < 0 || !host || !seen || !(out = fdopen(fd, "w")))
		return fail_errno(layer->b->err, "root: cannot copy %s", path);
	fd = -1;
	while (getline(&line, &size, host) > 0) {
		unsigned long id = id_in(line);

		for (size_t i = 0; i < count; i++)
			if (ids[i] == id && (add == add_user || id == account->gid ||
					     lists_member(line, account->name)))
				seen[i] = true;
		if (fprintf(out, "%.*s\n", (int)strcspn(line, "\n"), line) < 0)
			break;
	}
	for (size_t i = 0; i < count; i++)
		if (!seen[i] && add(out, ids[i], account) < 0)
			return fail_errno(layer->b->err, "root: cannot add to %s", path);
	if (!feof(host) || ferror(out) || fflush(out) != 0)
		return fail_errno(layer->b->err, "root: cannot copy %s", path);
	return 0;
}

int root_add_accounts(struct root_layer *layer)
{
	const struct account *account = &layer->b->spec->account;

	if (write_file(layer, "/etc/passwd", &account->uid, 1, add_user) < 0)
		return -1;
	return write_file(layer, "/etc/group", account->groups, account->group_count, add_group);
}

/* Paths as the policy writes them. All but the last function look at the text alone. */
#include "lib/spec/path.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/spec/units.h"

/* Stands for a % in a group's name, which must not start a mark. No policy can spell it. */
#define PLAIN_PERCENT "\1"

void path_tidy(char *path)
{
	char *out = path;

	for (const char *in = path; *in; in++) {
		bool after_slash = out > path && out[-1] == '/';

		if (!after_slash || !(*in == '/' || (*in == '.' && (in[1] == '/' || !in[1]))))
			*out++ = *in;
	}
	if (out > path + 1 && out[-1] == '/')
		out--;
	*out = '\0';
}

static bool climbs(const char *path)
{
	for (const char *dots = strstr(path, "/.."); dots; dots = strstr(dots + 1, "/.."))
		if (dots[3] == '/' || !dots[3])
			return true;
	return false;
}

int path_descriptor(const char *path)
{
	static const char *const names[] = { "/dev/stdin", "/dev/stdout", "/dev/stderr" };
	static const char *const folders[] = { "/dev/fd/", "/proc/self/fd/",
					       "/proc/thread-self/fd/" };
	struct error ignored;
	int64_t fd;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(path, names[i]) == 0)
			return (int)i;
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (text_starts(path, folders[i]) &&
		    units_integer(path + strlen(folders[i]), &fd, &ignored) == 0 && fd >= 0 &&
		    fd <= INT_MAX)
			return (int)fd;
	return -1;
}

int path_check(const char *path, struct error *err)
{
	if (strlen(path) >= PATH_MAX)
		return fail(err, "\"%.64s...\" is longer than %d bytes", path, PATH_MAX - 1);
	if (path[0] != '/' && !path_within(path, "~"))
		return fail(err, "\"%.256s\" must start with / or ~/", path);
	if (climbs(path))
		return fail(err, "\"%.256s\" has \"..\" in it; write the path that it leads to",
			    path);
	return 0;
}

int path_check_literal(const char *path, struct error *err)
{
	size_t length = strlen(path);

	if (strchr(path, '*'))
		return fail(err,
			    "\"%.256s\": there are no wildcards; a folder covers all beneath it",
			    path);
	for (const char *c = path; *c; c++) {
		unsigned char next = (unsigned char)c[1];

		if ((unsigned char)*c < ' ')
			return fail(err, "\"%.256s\" has a control character in it", path);
		if ((*c == '%' && isalpha(next) && !strchr("uUg", next)) ||
		    (*c == '$' && (next == '{' || isupper(next))))
			return fail(err,
				    "\"%.256s\": only ~ (the home), %%u (the account's name), %%U "
				    "(its uid) "
				    "and %%g (the group) are expanded",
				    path);
	}
	if (length > 0 && path[length - 1] == ' ')
		return fail(err, "\"%.256s\" ends with a space", path);
	if (strstr(path, ",/") || strstr(path, ", /") || strstr(path, ", ~"))
		return fail(err, "\"%.256s\" looks like several paths; quote each on its own",
			    path);
	return 0;
}

static bool is_one_component(const char *name)
{
	return name && *name && !strchr(name, '/') && strcmp(name, ".") != 0 &&
	       strcmp(name, "..") != 0;
}

bool path_is_personal(const char *path)
{
	return path[0] == '~' || strstr(path, "%u") || strstr(path, "%U") || strstr(path, "%g");
}

/* Appends what fits, and counts all. */
static void append(char *out, size_t size, size_t *used, const char *text, size_t length)
{
	if (*used + length < size)
		memcpy(out + *used, text, length);
	*used += length;
}

static int terminate(char *out, size_t size, size_t used, const char *written, struct error *err)
{
	if (used >= size)
		return fail(err, "%.256s is too long once ~ and %%u are filled in", written);
	out[used] = '\0';
	return 0;
}

int path_fill_group(char *out, size_t size, const char *path, const char *group, struct error *err)
{
	size_t used = 0;

	if (!is_one_component(group) || strchr(group, ':'))
		return fail(err, "%%g in %s cannot stand for \"%.256s\", which is not a file name",
			    path, group);
	for (const char *c = path; *c; c++) {
		if (c[0] != '%' || c[1] != 'g') {
			append(out, size, &used, c, 1);
			continue;
		}
		for (const char *letter = group; *letter; letter++)
			append(out, size, &used, *letter == '%' ? PLAIN_PERCENT : letter, 1);
		c++;
	}
	return terminate(out, size, used, path, err);
}

static int fill(char *out, size_t size, const char *text, bool in_parts,
		const struct account *account, struct error *err)
{
	const char *home = account->home ? account->home : "";
	size_t used = 0;
	char uid[16];

	text_format(uid, sizeof(uid), "%u", account->uid);
	for (const char *c = text; *c; c++) {
		bool starts = c == text || (in_parts && strchr(":=", c[-1]));
		const char *with = NULL;

		if (*c == '~' && starts && strchr("/:", c[1])) {
			if (home[0] != '/' || climbs(home))
				return fail(err,
					    "~ cannot stand for the home \"%s\": it is not a plain "
					    "absolute path",
					    home);
			with = home;
		} else if (*c == '%' && (c[1] == 'u' || c[1] == 'U')) {
			with = *++c == 'u' ? account->name : uid;
			if (!is_one_component(with))
				return fail(
					err,
					"%%u in %s cannot stand for a name that is not a file name",
					text);
		} else if (*c == PLAIN_PERCENT[0]) {
			with = "%";
		}
		append(out, size, &used, with ? with : c, with ? strlen(with) : 1);
	}
	return terminate(out, size, used, text, err);
}

int path_expand_parts(char *out, size_t size, const char *text, const struct account *account,
		      struct error *err)
{
	return fill(out, size, text, true, account, err);
}

int path_expand(char *out, size_t size, const char *path, const struct account *account,
		struct error *err)
{
	if (fill(out, size, path, false, account, err) < 0)
		return -1;
	path_tidy(out);
	/* Service accounts often have this home, and nobody means to give them everything. */
	if (path[0] == '~' && strcmp(out, "/") == 0)
		return fail(err, "~ would be the whole file system, as the account's home is /");
	return 0;
}

bool path_is_system_folder(const char *path)
{
	static const char *const trees[] = { "/bin",  "/boot",	  "/dev",     "/etc",
					     "/lib",  "/lib32",	  "/lib64",   "/libx32",
					     "/proc", "/run",	  "/sbin",    "/sys",
					     "/usr",  "/var/log", "/var/run", "/var/spool" };
	/* What lies beneath these may well be somebody's work. */
	static const char *const tops[] = { "/",	"/home",      "/tmp",	 "/var",
					    "/var/lib", "/var/cache", "/var/tmp" };

	for (size_t i = 0; i < ARRAY_SIZE(trees); i++)
		if (path_within(path, trees[i]))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(tops); i++)
		if (strcmp(path, tops[i]) == 0)
			return true;
	return false;
}

const char *paths_find_holder(const struct setting_value *list, const char *path)
{
	for (size_t i = 0; i < list->count; i++)
		if (path_within(path, list->strings[i]))
			return list->strings[i];
	return NULL;
}

const char *paths_find_real_holder(const struct setting_value *list, const char *real)
{
	char top[PATH_MAX];

	for (size_t i = 0; i < list->count; i++) {
		path_resolve(list->strings[i], top);
		if (path_within(real, top))
			return list->strings[i];
	}
	return NULL;
}

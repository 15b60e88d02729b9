/* Paths as the policy writes them. Everything here looks at the text alone. */
#include "lib/spec/path.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "lib/base/text.h"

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
		if ((*c == '%' && next != 'u' && isalpha(next)) ||
		    (*c == '$' && (next == '{' || isupper(next))))
			return fail(err,
				    "\"%.256s\": only ~ (the home) and %%u (the account's name) "
				    "are expanded",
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

int path_expand(char *out, size_t size, const char *path, const struct account *account,
		struct error *err)
{
	const char *home = account->home ? account->home : "";
	bool from_home = path[0] == '~', fits;

	if (from_home && (home[0] != '/' || climbs(home)))
		return fail(err,
			    "~ cannot stand for the home \"%s\": it is not a plain absolute path",
			    home);
	if (strstr(path, "%u") && !is_one_component(account->name))
		return fail(err, "%%u in %s cannot stand for a name that is not a file name", path);
	fits = text_format(out, size, "%s", from_home ? home : "");
	for (const char *rest = path + from_home; fits && *rest;) {
		const char *mark = strstr(rest, "%u");
		size_t used = strlen(out), plain = mark ? (size_t)(mark - rest) : strlen(rest);

		fits = text_format(out + used, size - used, "%.*s%s", (int)plain, rest,
				   mark ? account->name : "");
		rest += plain + (mark ? 2 : 0);
	}
	if (!fits)
		return fail(err, "%.256s is too long once ~ and %%u are filled in", path);
	path_tidy(out);
	/* Service accounts often have this home, and nobody means to give them everything. */
	if (from_home && strcmp(out, "/") == 0)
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

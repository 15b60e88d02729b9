/* Going through a path one name at a time, and through its links. */
#include <fcntl.h>

#include "lib/base/path.h"

/* The kernel's own bound. */
#define MAX_LINKS 40

void path_walk_begin(struct path_walk *walk, const char *path)
{
	*walk = (struct path_walk){ .real = "/", .ahead = walk->names };
	walk->too_long = !text_format(walk->names, PATH_MAX, "%s", path);
}

bool path_walk_next(struct path_walk *walk)
{
	char *name = walk->ahead + strspn(walk->ahead, "/"), *end = strchrnul(name, '/');

	if (walk->last)
		return false;
	walk->ahead = end + strspn(end, "/");
	walk->last = !*walk->ahead;
	*end = '\0';
	walk->name = *name ? name : ".";
	if (strcmp(walk->name, "..") == 0)
		path_cut_name(walk->real);
	else if (strcmp(walk->name, ".") != 0)
		walk->too_long |=
			!text_append(walk->real, PATH_MAX, "%s%s", walk->real[1] ? "/" : "", name);
	return true;
}

int path_walk_follow(struct path_walk *walk, const char *target)
{
	char joined[PATH_MAX];

	errno = ++walk->links > MAX_LINKS ? ELOOP : ENAMETOOLONG;
	if (errno == ELOOP || !text_format(joined, sizeof(joined), "%s/%s", target, walk->ahead))
		return -1;
	walk->ahead = memcpy(walk->names, joined, strlen(joined) + 1);
	walk->last = false;
	if (target[0] == '/')
		walk->real[1] = '\0';
	else
		path_cut_name(walk->real);
	return 0;
}

bool path_resolve_while(const char *path, char real[PATH_MAX],
			bool (*follows)(const void *context, const char *link), const void *context)
{
	char target[PATH_MAX];
	struct path_walk walk;
	bool followed = true;

	for (path_walk_begin(&walk, path); followed && path_walk_next(&walk);) {
		/* A link to a pipe or a socket, in /proc, names no path. */
		if (path_read_link(AT_FDCWD, walk.real, target) < 0 ||
		    (path_within(walk.real, "/proc") && strchr(target, '[')))
			continue;
		followed = !follows || follows(context, walk.real);
		/* In a loop of links, the last one is taken as written. */
		if (followed)
			(void)path_walk_follow(&walk, target);
	}
	text_format(real, PATH_MAX, "%s", walk.real);
	return followed;
}

void path_resolve(const char *path, char real[PATH_MAX])
{
	(void)path_resolve_while(path, real, NULL, NULL);
}

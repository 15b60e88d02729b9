/* The record of what the file rules allow. */
#include "launch/builder/grants.h"

#include "lib/base/array.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"

struct grant *grants_add_path(struct grants *grants, const char *path)
{
	char *copy = ARRAY_GROW(grants->items, grants->count) ? strdup(path) : NULL;

	if (!copy)
		return NULL;
	grants->items[grants->count] = (struct grant){ .path = copy, .fd = -1, .mount = -1 };
	return &grants->items[grants->count++];
}

int grants_add_mount(struct grants *grants, const char *path, int fd, unsigned int attributes)
{
	struct grant *grant = grants_add_path(grants, path);
	struct stat status;

	if (!grant || path_status(fd, "", &status) < 0)
		return -1;
	grant->folder = S_ISDIR(status.st_mode);
	grant->mount = mount_clone_as(fd, "", attributes);
	return grant->mount < 0 ? -1 : 0;
}

int grants_add_link(struct grants *grants, const char *path, const char *target)
{
	struct grant *link = grants_add_path(grants, path);

	return link && (link->named = strdup(target)) ? 0 : -1;
}

uint64_t grants_rights_at(const struct grants *grants, const char *path)
{
	uint64_t rights = 0;

	for (size_t i = 0; i < grants->count; i++)
		if (path_within(path, grants->items[i].path))
			rights |= grants->items[i].rights;
	return rights;
}

bool grants_hold(const struct grants *grants, const char *path)
{
	for (size_t i = 0; i < grants->count; i++)
		if (path_within(path, grants->items[i].path))
			return true;
	return false;
}

static int rank(char letter)
{
	return letter == '/' ? 1 : 2 * (unsigned char)letter;
}

static int compare(const void *one, const void *other)
{
	const char *a = ((const struct grant *)one)->path, *b = ((const struct grant *)other)->path;

	for (; *a && *a == *b; a++)
		b++;
	return rank(*a) - rank(*b);
}

void grants_sort(struct grants *grants)
{
	if (grants->count)
		qsort(grants->items, grants->count, sizeof(*grants->items), compare);
}

void grants_free(struct grants *grants)
{
	for (size_t i = 0; i < grants->count; i++) {
		free(grants->items[i].path);
		free(grants->items[i].named);
		fd_close(&grants->items[i].fd);
		fd_close(&grants->items[i].mount);
	}
	free(take_ptr(grants->items));
	grants->count = 0;
}

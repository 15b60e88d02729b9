/* binds: paths of the host, shown in other places. Both ends are looked up as the account. */
#include "launch/builder/lookup.h"
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"

static bool overlaps(const char *real, const char *named)
{
	char other[PATH_MAX];

	if (!named)
		return false;
	path_resolve(named, other);
	return path_within(real, other) || path_within(other, real);
}

/* Whether the sandbox may have another way to write beneath a path of the host. */
static bool may_be_written(const struct builder *b, const char *real)
{
	static const char *const open[] = { "/tmp", "/var/tmp", "/dev", "/run" };
	const struct setting_value *writable = spec_value(b->spec, SET_FS_WRITABLE);
	bool found = (!builder_has_root(b) && !builder_has_tree(b)) ||
		     overlaps(real, b->spec->account.home) ||
		     overlaps(real, spec_value(b->spec, SET_WORKDIR)->text);
	struct bind bind;

	for (size_t i = 0; i < ARRAY_SIZE(open); i++)
		found = found || overlaps(real, open[i]);
	for (size_t i = 0; i < writable->count; i++)
		found = found || overlaps(real, writable->strings[i]);
	for (size_t i = 0; lookup_bind(b->spec, i, &bind); i++)
		found = found || (bind.writable && overlaps(real, bind.source));
	return found;
}

/* Under fs_noexec, what is written by one path must not run by the other. */
static int add_mount(struct builder *b, const struct bind *bind, int source)
{
	unsigned int flags = MOUNT_INERT | (bind->writable ? 0 : MOUNT_ATTR_RDONLY);
	AUTO_CLOSE int cover = -1;
	char real[PATH_MAX];

	if (!noexec_flags(b))
		return grants_add_mount(&b->binds, bind->target, source, flags);
	if (path_canonical(source, real) < 0 ||
	    grants_add_mount(&b->binds, bind->target, source,
			     flags | (may_be_written(b, real) ? MOUNT_ATTR_NOEXEC : 0)) < 0)
		return -1;
	if (!bind->writable || builder_has_root(b))
		return 0;
	cover = mount_clone_as(source, "", MOUNT_ATTR_NOEXEC);
	return cover < 0 ? -1 : mount_replace(cover, source, "");
}

static int collect(struct builder *b, const struct bind *bind)
{
	AUTO_CLOSE int source = lookup_path(b->spec, bind->source);

	if (source < 0)
		return fail(b->err, "binds: the account cannot reach %s: %s", bind->source,
			    lookup_strerror(errno));
	if (add_mount(b, bind, source) < 0)
		return fail_errno(b->err, "binds: cannot prepare %s", bind->source);
	return 0;
}

/* A rule on a bind also opens its source, so what is denied beneath the one is beneath both. */
static int deny_at_source(struct builder *b, const char *text)
{
	const struct setting_value *denied = spec_value(b->spec, SET_FS_DENIED);
	char path[PATH_MAX];
	struct bind bind;

	if (bind_parse(&bind, text, b->err) < 0)
		return -1;
	for (size_t i = 0; i < denied->count; i++) {
		const char *inside = denied->strings[i];

		if (!path_within(inside, bind.target) || strcmp(inside, bind.target) == 0)
			continue;
		if (!text_format(path, sizeof(path), "%s%s", bind.source,
				 inside + strlen(bind.target)))
			return fail(b->err, "fs_denied: %s is too long on the host", inside);
		if (denied_close_one(b, path) < 0)
			return -1;
	}
	return 0;
}

int binds_collect(struct builder *b)
{
	size_t count = spec_value(b->spec, SET_BINDS)->count;
	struct bind bind;

	if (count == 0)
		return 0;
	if (!b->has_mounts)
		return builder_cannot(b, SET_BINDS, b->no_mounts);
	for (size_t i = 0; i < count; i++)
		if (deny_at_source(b, spec_value(b->spec, SET_BINDS)->strings[i]) < 0)
			return -1;
	/* So that what is denied on the host is closed in the copies too. */
	if (denied_close(b, false) < 0 || builder_as_user(b) < 0)
		return -1;
	for (size_t i = 0; lookup_bind(b->spec, i, &bind); i++)
		if (collect(b, &bind) < 0)
			return -1;
	grants_sort(&b->binds);
	return builder_as_self(b);
}

/* A missing place is made, if the account itself could make it. */
static int open_place(const struct builder *b, const struct grant *bind)
{
	AUTO_CLOSE int top = -1;
	int place = lookup_path(b->spec, bind->path);

	if (place >= 0 || errno != ENOENT)
		return place;
	top = open("/", O_PATH | O_CLOEXEC);
	return top < 0 ? -1
		       : mount_point_make(top, bind->path, 0755,
					  bind->folder ? S_IFDIR | 0755 : S_IFREG | 0644);
}

int binds_attach_at(struct builder *b, const struct grant *bind, int place)
{
	struct stat status;

	if (place < 0 || fstat(place, &status) < 0)
		return fail(b->err, "binds: there is no %s to mount on; create it (%s)", bind->path,
			    lookup_strerror(errno));
	if (S_ISDIR(status.st_mode) != bind->folder)
		return fail(b->err, "binds: %s is %s folder, unlike what is to be put there",
			    bind->path, bind->folder ? "no" : "a");
	if (mount_replace(bind->mount, place, "") < 0)
		return fail_errno(b->err, "binds: cannot mount %s", bind->path);
	return 0;
}

int binds_attach(struct builder *b)
{
	if (b->binds.count == 0)
		return 0;
	if (builder_as_user(b) < 0)
		return -1;
	for (size_t i = 0; i < b->binds.count; i++) {
		AUTO_CLOSE int place = open_place(b, &b->binds.items[i]);

		if (binds_attach_at(b, &b->binds.items[i], place) < 0)
			return -1;
	}
	return builder_as_self(b);
}

/*
 * The root of a tree that holds only what is allowed: a place for each grant, and the folders and
 * links that lead there. Beside those stands an empty file or folder of mode 0 for each of the
 * host's, so that a closed path gives EACCES here as it does under Landlock alone.
 */
#include "launch/builder/lookup.h"
#include "launch/landlock/rules.h"
#include "launch/mounts/mounts.h"
#include "lib/base/mount.h"
#include "lib/base/path.h"

/* A folder that can be passed through, and not listed. Root fills it without any capability. */
#define PASSAGE 0311
/* Each costs about 1K of the kernel's memory. Past these, a closed path is simply absent. */
#define MAX_STAND_INS 2048
#define MAX_STAND_INS_A_FOLDER 512

struct skeleton {
	struct builder *b;
	int root;
	size_t stand_ins;
};

/* Bubblewrap opens for reading each folder on the way to a place that it mounts something on. */
static mode_t passage_mode(const struct skeleton *s)
{
	return builder_opens_containers(s->b) ? 0755 : PASSAGE;
}

static int make_passage(const struct skeleton *s, const char *path)
{
	return mount_point_make(s->root, path, passage_mode(s), S_IFDIR | passage_mode(s));
}

/* Copies the links on the way to `path`, unless a grant's mount brings them along. */
static int copy_links(struct skeleton *s, const char *path)
{
	AUTO_GRANTS struct grants links = { 0 };
	char above[PATH_MAX];

	if (builder_as_user(s->b) < 0 || lookup_links(s->b->spec, path, &links) < 0 ||
	    builder_as_self(s->b) < 0)
		return -1;
	for (size_t i = 0; i < links.count; i++) {
		AUTO_CLOSE int folder = -1;

		if (grants_hold(&s->b->grants, links.items[i].path))
			continue;
		text_format(above, sizeof(above), "%s", links.items[i].path);
		path_cut_name(above);
		folder = make_passage(s, above);
		if (folder < 0 ||
		    (mount_point_imitate(folder, &links.items[i]) < 0 && errno != EEXIST))
			return -1;
	}
	return 0;
}

static int link_server(const struct skeleton *s, const struct grant *grant)
{
	AUTO_CLOSE int run = make_passage(s, "/run");
	char place[PATH_MAX];

	text_format(place, sizeof(place), "%s/%s", grant->path, basename(grant->path));
	return run < 0 || (symlinkat(place, run, basename(grant->path)) < 0 && errno != EEXIST) ? -1
												: 0;
}

static int add_places(struct skeleton *s)
{
	const char *outer = NULL;

	for (size_t i = 0; i < s->b->grants.count; i++) {
		const struct grant *grant = &s->b->grants.items[i];
		AUTO_CLOSE int place = -1;

		if ((grant->named && copy_links(s, grant->named) < 0) ||
		    (grant->server && link_server(s, grant) < 0))
			return -1;
		if (outer && path_within(grant->path, outer))
			continue;
		outer = grant->path;
		place = mount_point_make(s->root, outer, passage_mode(s),
					 grant->folder ? S_IFDIR : S_IFREG);
		if (place < 0)
			return -1;
	}
	return 0;
}

static int note_entry(struct grants *entries, int folder, const struct dirent *entry)
{
	char target[PATH_MAX];
	struct grant *noted;

	if ((entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) &&
	    path_read_link(folder, entry->d_name, target) == 0)
		return grants_add_link(entries, entry->d_name, target);
	noted = grants_add_path(entries, entry->d_name);
	if (!noted)
		return -1;
	noted->folder = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
	return 0;
}

/* The host's folder is listed with the account's rights, so the stand-ins reveal nothing. */
static int add_stand_ins(struct skeleton *s, int folder, const char *path)
{
	size_t most = MIN(MAX_STAND_INS_A_FOLDER, MAX_STAND_INS - s->stand_ins);
	AUTO_GRANTS struct grants entries = { 0 };
	AUTO_CLOSEDIR DIR *list = NULL;
	AUTO_CLOSE int real = -1;
	struct dirent *entry;

	if (builder_as_user(s->b) < 0)
		return -1;
	real = path_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	/* In a folder that it can write, an account could have left itself notes as names. */
	if (real >= 0 && (s->b->spec->kind == SPEC_RUN || !rights_could_write(&s->b->user, real)))
		list = path_list(real);
	while (list && entries.count < most && (entry = path_next(list)))
		if (note_entry(&entries, real, entry) < 0)
			return -1;
	if (builder_as_self(s->b) < 0)
		return -1;
	for (size_t i = 0; i < entries.count; i++)
		if (mount_point_imitate(folder, &entries.items[i]) < 0 && errno != EEXIST)
			return -1;
	s->stand_ins += entries.count;
	return 0;
}

/* Fills each passage on the way to `path` that is not also on the way to `done`. */
static int fill_way(struct skeleton *s, const char *path, const char *done)
{
	char way[PATH_MAX];

	for (const char *end = strchr(path + 1, '/'); end; end = strchr(end + 1, '/')) {
		AUTO_CLOSE int folder = -1;

		text_format(way, sizeof(way), "%.*s", (int)(end - path), path);
		if (path_within(done, way))
			continue;
		folder = path_open(s->root, way + 1, O_PATH, RESOLVE_NO_SYMLINKS);
		if (folder < 0 || add_stand_ins(s, folder, way) < 0)
			return -1;
	}
	return 0;
}

/* A login starts in its home, and a run where it was started, whether or not that is allowed. */
static int add_start(struct skeleton *s, const char *path, char real[PATH_MAX])
{
	AUTO_CLOSE int fd = -1, passage = -1;

	if (builder_look_up(s->b, path, &fd) < 0)
		return -1;
	if (fd < 0 || path_canonical(fd, real) < 0)
		real[0] = '\0';
	else if (copy_links(s, path) < 0)
		return -1;
	if (!real[0] || grants_hold(&s->b->grants, real))
		return 0;
	passage = make_passage(s, real);
	return passage < 0 ? -1 : 0;
}

static int fill_start(struct skeleton *s, const char *start)
{
	char beneath[PATH_MAX];

	if (!start[0] || !start[1] || grants_hold(&s->b->grants, start) ||
	    !text_format(beneath, sizeof(beneath), "%s/", start))
		return 0;
	return fill_way(s, beneath, "/");
}

/* Under containers, /dev is a passage to single devices. It may be too long to be copied whole. */
static int complete_dev(const struct skeleton *s)
{
	static const char *const links[][2] = { { "fd", "/proc/self/fd" },
						{ "stdin", "/proc/self/fd/0" },
						{ "stdout", "/proc/self/fd/1" },
						{ "stderr", "/proc/self/fd/2" } };
	AUTO_CLOSE int dev = -1;

	if (grants_hold(&s->b->grants, "/dev"))
		return 0;
	if ((dev = make_passage(s, "/dev")) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		if (symlinkat(links[i][1], dev, links[i][0]) < 0 && errno != EEXIST)
			return -1;
	return 0;
}

static int fill(struct skeleton *s, const char *start)
{
	const char *outer = NULL;

	if (add_stand_ins(s, s->root, "/") < 0)
		return -1;
	for (size_t i = 0; i < s->b->grants.count; i++) {
		const char *path = s->b->grants.items[i].path;

		if (outer && path_within(path, outer))
			continue;
		if (fill_way(s, path, outer ? outer : "/") < 0)
			return -1;
		outer = path;
	}
	return fill_start(s, start);
}

int skeleton_create(struct builder *b, const char *cwd)
{
	AUTO_CLOSE int root = mount_point_folder();
	struct skeleton s = { .b = b, .root = root };
	char start[PATH_MAX];

	if (root < 0 || add_places(&s) < 0 ||
	    (builder_opens_containers(b) && complete_dev(&s) < 0) ||
	    add_start(&s, cwd ? cwd : b->spec->account.home, start) < 0 || fill(&s, start) < 0 ||
	    mount_restrict(root, "", MOUNT_SEALED) < 0 ||
	    (builder_lists_root(b) && ruleset_allow(b, root, FS_READ_DIR) < 0))
		return fail_errno(b->err, "the allow-list: cannot make the sandbox's root folder");
	return take_fd(&root);
}

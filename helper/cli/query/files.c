/* What the file walls of a specification allow. */

#include <fcntl.h>
#include <sys/statvfs.h>

#include "cli/query/query.h"
#include "launch/builder/containers.h"
#include "launch/builder/lookup.h"
#include "launch/builder/mail_files.h"
#include "launch/landlock/rules.h"
#include "launch/mounts/mounts.h"
#include "lib/base/array.h"
#include "lib/base/path.h"

struct survey {
	struct builder builder;
	struct walls walls;
	struct ticket ticket;
	struct grants denied;
	bool inside; /* the caller is in a sandbox */
};

static int record_denied(struct survey *survey, struct error *err)
{
	const struct setting_value *list = spec_value(survey->builder.spec, SET_FS_DENIED);
	char real[PATH_MAX];

	for (size_t i = 0; i < list->count; i++) {
		struct grant *denied;

		/* What is missing at login is not covered. */
		if (!realpath(list->strings[i], real) && errno != EACCES)
			continue;
		path_resolve(list->strings[i], real);
		denied = grants_add_path(&survey->denied, real);
		if (!denied)
			return fail_memory(err);
		denied->cause = (struct cause){ SET_FS_DENIED, i };
	}
	return 0;
}

static int record(struct survey *survey, struct error *err)
{
	struct builder *b = &survey->builder;
	int result;

	builder_choose_shm(b);
	if (record_denied(survey, err) < 0 || ruleset_handle_files(b) < 0 || builder_as_user(b) < 0)
		return -1;
	result = files_allow(b) < 0 ? -1 : gpu_allow(b);
	return builder_as_self(b) < 0 ? -1 : result;
}

struct survey *survey_open(const struct spec *spec, struct error *err)
{
	struct survey *survey = calloc(1, sizeof(*survey));

	if (!survey) {
		(void)fail_memory(err);
		return NULL;
	}
	ticket_init(&survey->ticket);
	survey->inside = tag_get(0, &(struct tag){ 0 });
	survey->walls = (struct walls){ .control_dir = spec->runtime_dir };
	survey->builder = builder_init(spec, &survey->walls, &survey->ticket, err);
	survey->walls.plan.containers = containers_are_open(spec);
	/* The mounts are taken as made. There is no ruleset, so the rules are only recorded. */
	survey->builder.has_mounts = survey->builder.has_queues = true;
	survey->builder.has_workdir = spec_value(spec, SET_WORKDIR)->text;
	survey->builder.has_private_tmp = spec_limited(spec, SET_PRIVATE_TMP);
	if (!spec_number(spec, SET_ENFORCE) || record(survey, err) == 0)
		return survey;
	survey_free(survey);
	return NULL;
}

void survey_free(struct survey *survey)
{
	if (!survey)
		return;
	grants_free(&survey->builder.grants);
	grants_free(&survey->denied);
	free(survey);
}

/* The line that made the allow-list is the one that closed all the rest. */
static struct decision refuse(const struct builder *b, const char *path, uint64_t rights)
{
	enum setting_id list =
		rights & (FS_WRITE | FS_RESOLVE_UNIX) ? SET_FS_WRITABLE : SET_FS_READABLE;
	enum setting_id other = list == SET_FS_WRITABLE ? SET_FS_READABLE : SET_FS_WRITABLE;
	struct decision decision;

	if (gpu_is_guarded(b, path))
		list = SET_GPU_DEVICES;
	decision = decision_by(b->spec, false, list, SIZE_MAX);
	if (!decision.source)
		decision.source = spec_value(b->spec, other)->source;
	return decision;
}

/* What the grant's mount lets through by itself: all that is readable, and pipes, but no device. */
static uint64_t rights_of_mount(uint64_t rights, const char *path)
{
	struct stat file;

	if (rights & FS_WRITE_FILE || stat(path, &file) < 0)
		return rights | FS_READ;
	if (S_ISCHR(file.st_mode) || S_ISBLK(file.st_mode))
		return 0;
	return rights | FS_READ | (S_ISFIFO(file.st_mode) ? FS_WRITE : 0);
}

static uint64_t rights_of(const struct builder *b, const struct grant *grant, const char *path)
{
	uint64_t rights = grant->rights | ~b->handled.files;

	if (builder_opens_containers(b) && !grant->own)
		return rights_of_mount(rights, path);
	if (builder_lists_root(b))
		rights |= grant->rights ? FS_READ_DIR : 0;
	if (gpu_is_guarded(b, path) && path_within("/dev", grant->path))
		rights &= ~GPU_OPENING_RIGHTS;
	return rights;
}

/* The deepest grant that holds the path, of the sandbox's own folders or of the others. */
static const struct grant *deepest(const struct builder *b, const char *path, bool own,
				   uint64_t rights)
{
	const struct grant *best = NULL;

	for (size_t i = 0; i < b->grants.count; i++) {
		const struct grant *grant = &b->grants.items[i];

		if (grant->own == own && path_within(path, grant->path) &&
		    (rights_of(b, grant, path) & rights) == rights &&
		    (!best || strlen(grant->path) > strlen(best->path)))
			best = grant;
	}
	return best;
}

static const struct grant *find_denied(const struct survey *survey, const char *path)
{
	for (size_t i = 0; i < survey->denied.count; i++)
		if (path_within(path, survey->denied.items[i].path))
			return &survey->denied.items[i];
	return NULL;
}

/* The own folder that holds the path. Of the host's, only what the settings name shows through. */
static const struct grant *find_own(const struct builder *b, const char *path)
{
	const struct grant *own = deepest(b, path, true, 0), *other = deepest(b, path, false, 0);

	return own && (!other || strlen(other->path) <= strlen(own->path)) ? own : NULL;
}

static bool leads_to_a_grant(const struct builder *b, const char *path)
{
	for (size_t i = 0; i < b->grants.count; i++) {
		const struct grant *grant = &b->grants.items[i];

		if (path_within(grant->path, path) ||
		    (grant->named && path_within(grant->named, path)))
			return true;
	}
	return false;
}

/* Landlock follows any link, but a mount hides those beneath it. */
static bool link_is_there(const void *context, const char *link)
{
	const struct survey *survey = context;
	const struct builder *b = &survey->builder;
	char folder[PATH_MAX];

	if (find_denied(survey, link))
		return false;
	if (leads_to_a_grant(b, link))
		return true;
	/* Inside the sandbox, a link that is seen in an own folder is the sandbox's own. */
	if (find_own(b, link))
		return survey->inside;
	text_format(folder, sizeof(folder), "%.*s", (int)(strrchr(link, '/') - link), link);
	if (!builder_has_tree(b) || deepest(b, link, false, 0))
		return true;
	/* The folders on the way have copies of their links, unless the account made them. */
	return leads_to_a_grant(b, folder) &&
	       (b->spec->kind == SPEC_RUN || !path_within(folder, b->spec->account.home));
}

bool survey_follows(const struct survey *survey, const char *path)
{
	char real[PATH_MAX];

	return path_resolve_while(path, real, link_is_there, survey);
}

/* Besides /, the folders that lead to a grant can be listed only under containers. */
static bool is_listed_way(const struct builder *b, const char *real)
{
	for (size_t i = 0; builder_opens_containers(b) && i < b->grants.count; i++)
		if (path_within(b->grants.items[i].path, real))
			return true;
	return strcmp(real, "/") == 0;
}

static struct decision ask_grants(const struct survey *survey, const char *real, uint64_t rights)
{
	const struct builder *b = &survey->builder;
	const struct grant *grant;

	if ((grant = find_denied(survey, real)))
		return decision_by(b->spec, false, grant->cause.setting, grant->cause.item);
	if ((grant = find_own(b, real))) {
		bool beneath = strcmp(real, grant->path) != 0;
		/* The folders on the way to what shows through are root's. */
		bool on_the_way = beneath && leads_to_a_grant(b, real);
		struct decision decision =
			decision_by(b->spec, true, grant->cause.setting, grant->cause.item);

		if (!grant->rights || (on_the_way && rights & FS_WRITE))
			return refuse(b, real, rights);
		decision.own = beneath && !on_the_way;
		return decision;
	}
	grant = deepest(b, real, false, rights);
	if (grant)
		return decision_by(b->spec, true, grant->cause.setting, grant->cause.item);
	if (builder_lists_root(b) && rights == FS_READ_DIR && is_listed_way(b, real))
		return decision_by(b->spec, true, SET_FS_BASE, SIZE_MAX);
	if (!builder_has_tree(b) && !(rights & b->handled.files))
		return decision_by(b->spec, true, SET_COUNT, SIZE_MAX);
	return refuse(b, real, rights);
}

static bool lies_in(const char *real, const char *named)
{
	char top[PATH_MAX];

	if (!named)
		return false;
	path_resolve(named, top);
	return path_within(real, top) && strrchr(top, '/') != top;
}

/* The path itself if it exists, or else the nearest folder above it that does. */
static const char *nearest(const char *path, char found[PATH_MAX])
{
	text_format(found, PATH_MAX, "%s", path);
	while (found[1] && faccessat(AT_FDCWD, found, F_OK, AT_EACCESS) < 0)
		path_cut_name(found);
	return found;
}

bool nearest_folder_allows(const char *path, int mode)
{
	char folder[PATH_MAX];

	return faccessat(AT_FDCWD, nearest(path, folder), mode, AT_EACCESS) == 0;
}

/* The caller is where root and binds are mounted. A missing file goes by its folder. */
static bool find_mount(const char *real, struct statvfs *mount)
{
	char path[PATH_MAX];

	return statvfs(nearest(real, path), mount) == 0;
}

/* Whether a bind holds the path. *writable is that of the deepest. */
static bool find_bind(const struct builder *b, const char *real, bool *writable)
{
	size_t depth = 0;
	char target[PATH_MAX];
	struct bind bind;

	for (size_t i = 0; lookup_bind(b->spec, i, &bind); i++) {
		path_resolve(bind.target, target);
		if (!path_within(real, target) || strlen(target) < depth)
			continue;
		depth = strlen(target);
		*writable = bind.writable;
	}
	return depth > 0;
}

/* What makes the path read-only whatever the lists say; SET_COUNT if nothing does. */
static enum setting_id find_read_only(const struct builder *b, const char *real)
{
	struct statvfs mount, root;
	bool writable = false;

	if (find_bind(b, real, &writable))
		return writable ? SET_COUNT : SET_BINDS;
	if (builder_has_root(b) && find_mount(real, &mount) && statvfs("/usr", &root) == 0 &&
	    mount.f_flag & ST_RDONLY && mount.f_fsid == root.f_fsid)
		return SET_ROOT;
	return SET_COUNT;
}

static bool is_noexec(const struct builder *b, const char *real)
{
	struct statvfs mount;
	bool writable;

	if (!spec_number(b->spec, SET_FS_NOEXEC))
		return false;
	if (builder_has_root(b) || find_bind(b, real, &writable))
		return find_mount(real, &mount) && mount.f_flag & ST_NOEXEC;
	if (builder_limits_writing(b))
		return grants_rights_at(&b->grants, real) & FS_WRITE_FILE;
	return !noexec_software_folder(real) || lies_in(real, b->spec->account.home) ||
	       lies_in(real, spec_value(b->spec, SET_WORKDIR)->text);
}

/* Whether a canonical path is a ~/.forward that logins make read-only. */
static bool is_sealed_forward(const struct spec *spec, const char *real)
{
	char path[PATH_MAX], forward[PATH_MAX];

	if (spec->kind != SPEC_LOGIN || !mail_file_is_guarded(spec, &mail_files[0]) ||
	    !spec_number(spec, SET_NO_NEW_PRIVS) ||
	    !text_format(path, sizeof(path), "%s/%s", spec->account.home, mail_files[0].name))
		return false;
	path_resolve(path, forward);
	return strcmp(forward, real) == 0 && mail_has_server();
}

struct decision survey_ask(const struct survey *survey, const char *path, uint64_t rights)
{
	const struct builder *b = &survey->builder;
	struct decision decision;
	enum setting_id read_only;
	char real[PATH_MAX];

	/* A link that is not there is judged as a file in its place would be. */
	(void)path_resolve_while(path, real, link_is_there, survey);
	decision = ask_grants(survey, real, rights);
	if (!spec_number(b->spec, SET_ENFORCE) || decision.setting == SET_FS_DENIED)
		return decision;
	if (rights & FS_WRITE && (read_only = find_read_only(b, real)) != SET_COUNT)
		return decision_by(b->spec, false, read_only, SIZE_MAX);
	if (decision.allowed && rights & FS_WRITE && is_sealed_forward(b->spec, real))
		return decision_by(b->spec, false, SET_ALLOW, SIZE_MAX);
	if (decision.allowed && rights & FS_EXECUTE && is_noexec(b, real))
		return decision_by(b->spec, false, SET_FS_NOEXEC, SIZE_MAX);
	return decision;
}

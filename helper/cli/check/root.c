/* root and binds: they are mounted as for a login, and the image is looked through. */
#include <ftw.h>

#include "cli/check/parts.h"
#include "cli/query/query.h"
#include "launch/builder/lookup.h"
#include "launch/mounts/root.h"
#include "lib/spec/path.h"

#define OPEN_FOLDERS 32

/* nftw() passes no context. */
static struct error flaw;

static int judge(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)place;
	if (kind == FTW_NS || kind == FTW_DNR)
		return fail_errno(&flaw, "root: the image is damaged: cannot read %s", path);
	return root_image_judge(status, path, &flaw);
}

/* What is in a packed image cannot be changed, whoever owns it. */
static void check_folder(struct check *check, const struct spec *spec)
{
	static const char *const system[] = { "etc", "usr", "bin", "sbin", "lib", "lib64" };
	static char last[PATH_MAX];
	const char *image = spec_value(spec, SET_ROOT)->text;
	char path[PATH_MAX];

	if (strcmp(last, image) == 0)
		return;
	text_format(last, sizeof(last), "%s", image);
	for (size_t i = 0; i < ARRAY_SIZE(system); i++) {
		text_format(path, sizeof(path), "%s/%s", image, system[i]);
		flaw.text[0] = '\0';
		if (nftw(path, judge, OPEN_FOLDERS, FTW_PHYS | FTW_MOUNT) != 0 && flaw.text[0])
			add_problem(check, "%s: %s", check_source(spec, SET_ROOT), flaw.text);
	}
}

static bool may_look_at_all(const struct spec *spec)
{
	bool may = !spec_value(spec, SET_ROOT)->text || check_may_look(spec->account.home);
	struct bind bind;

	for (size_t i = 0; may && lookup_bind(spec, i, &bind); i++)
		may = check_may_look(bind.source) && check_may_look(bind.target);
	return may;
}

/* A rule that matches nobody yet has no account to mount for, but its image can be opened. */
static int try_mounts(const struct spec *spec, struct error *err)
{
	const char *image = spec_value(spec, SET_ROOT)->text;
	AUTO_CLOSE int fd = -1;
	bool detached;

	if (spec->account.name && may_look_at_all(spec))
		return trial_run(spec, TRIAL_MOUNTS, NULL, NULL, 0, err);
	if (!image || path_is_personal(image))
		return 0;
	fd = root_image_open(spec, &detached, err);
	return fd < 0 ? -1 : 0;
}

void check_root(struct check *check, const struct spec *spec)
{
	enum setting_id id = spec_value(spec, SET_ROOT)->text ? SET_ROOT : SET_BINDS;
	struct error err;

	if (!trial_needs_mounts(spec) || check->lacking[FEATURE_MOUNT_NS])
		return;
	if (geteuid() != 0) {
		add_note(check, "%s: %s is tried only when root checks", check_source(spec, id),
			 setting_name(id));
	} else if (try_mounts(spec, &err) < 0) {
		add_finding(check, spec->account.name ? LEVEL_PROBLEM : LEVEL_WARNING,
			    "%s: logins would be refused: %s", check_source(spec, id), err.text);
	} else if (id == SET_ROOT) {
		check_folder(check, spec);
	}
}

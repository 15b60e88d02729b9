/* The narrowest change that opens a path which a wall has refused. */
#include "cli/trace/why.h"
#include "lib/spec/path.h"

#define USUAL_TMP_SIZE (256 * MIB)
#define FIRST_RENDER_NODE 128

/* To the folder above, unless that is the home or lies directly beneath /. */
static void widen(const struct blame *blame, char *path)
{
	const char *slash = strrchr(path, '/');
	const struct spec *spec = blame->around->spec;

	if (slash > path && strchr(path + 1, '/') != slash &&
	    !(spec && strncmp(path, spec->account.home, (size_t)(slash - path)) == 0 &&
	      !spec->account.home[slash - path]))
		path_cut_name(path);
}

/* These look at their target before they write it. */
static bool is_target(const struct blame *blame, const struct naming *naming, const char *path)
{
	char command[sizeof(blame->thread->command) + 2];

	text_format(command, sizeof(command), " %s ", blame->thread->command);
	return strstr(" cp mv ln install mkdir rsync ", command) && naming->last[0] &&
	       (path_within(naming->last, path) || path_within(path, naming->last));
}

enum setting_id advise_choose_path(const struct blame *blame, const struct access *access,
				   const struct naming *naming, char path[PATH_MAX])
{
	const struct survey *survey = blame->around->survey;
	bool writes = access_right(access) & (FS_WRITE_FILE | FS_RESOLVE_UNIX);
	bool named = strcmp(naming->above, path) == 0;
	bool beneath = !named && strlen(naming->above) > 1 && survey &&
		       !survey_ask(survey, naming->above, access_right(access)).allowed;

	if (is_target(blame, naming, path)) {
		bool is_folder =
			naming->last_is_folder || (!named && path_within(path, naming->last));

		memcpy(path, naming->last, PATH_MAX);
		if (!is_folder)
			widen(blame, path);
		writes = true;
	} else if (!named && naming->below[0] &&
		   (access->kind == ACCESS_LOOK || access->kind == ACCESS_MAKE)) {
		/* It was on its way there, one folder at a time. */
		memcpy(path, naming->below, PATH_MAX);
		if (writes)
			path_cut_name(path);
	} else if (access->kind == ACCESS_MAKE || access->kind == ACCESS_REMOVE) {
		path_cut_name(path);
	} else if (beneath && !writes) {
		memcpy(path, naming->above, PATH_MAX);
	} else if (access->kind == ACCESS_SOCKET || access->kind == ACCESS_RUN ||
		   path_matches("*.py", path) ||
		   (access->kind == ACCESS_LOOK && !named &&
		    !trace_call_is(blame->thread, " chdir ") &&
		    !path_matches("*sh", blame->thread->command))) {
		/* A server makes its socket anew, and a program has its libraries nearby. */
		widen(blame, path);
		if (path_matches("*/bin", path))
			widen(blame, path);
	}
	/* The policy cannot spell every name. */
	while (path[1] && (strchr(path, '%') || path_check_literal(path, &(struct error){ 0 }) < 0))
		path_cut_name(path);
	return writes ? SET_FS_WRITABLE : SET_FS_READABLE;
}

/* The survey leaves out what it cannot look up, as a login does. */
static const char *find_listed(const struct spec *spec, enum setting_id list, const char *path)
{
	return paths_find_real_holder(spec_value(spec, SET_FS_WRITABLE), path)
		       ?: paths_find_real_holder(spec_value(spec, list), path);
}

static void advise_list(struct blame *blame, const struct access *access,
			const struct naming *naming, const char *real)
{
	const struct spec *spec = blame->around->spec;
	enum allow_id row = access_allowed_by(access);
	char path[PATH_MAX];
	enum setting_id list =
		advise_choose_path(blame, access, naming, memcpy(path, real, strlen(real) + 1));
	const char *listed = find_listed(spec, list, real);

	if (strcmp(real, "/dev/fuse") == 0) {
		blame_mounting(blame);
	} else if (row != ALLOW_COUNT) {
		advise_allow(blame, row);
	} else if (listed) {
		if (!advise_beyond_policy(blame, list, NULL))
			BLAME_SAY(blame,
				  "the policy lists \"%s\", but this login went without it: it was "
				  "missing, out of the account's reach, or behind a link that the "
				  "account controls; if it is there now, log in again, and if the "
				  "program is to make it, list its folder in fs_writable",
				  listed);
	} else if (!path[1] && list == SET_FS_READABLE && !real[1]) {
		advise_set(blame, SET_FS_BASE, FS_BASE_FULL);
	} else if (!path[1]) {
		BLAME_SAY(blame, "no rule is proposed, since it would have to open all of /");
	} else if (strcmp(path, "/tmp") == 0 || strcmp(path, "/var/tmp") == 0) {
		advise_set(blame, SET_PRIVATE_TMP, USUAL_TMP_SIZE);
	} else {
		if (!blame->cause[0])
			BLAME_SAY(blame, "the sandbox's allow-list lacks it");
		if (list == SET_FS_READABLE && trace_call_is(blame->thread, " chdir "))
			blame->outcome = "would let it enter and read, if the folder's own mode "
					 "does; if it goes on to write there, use fs_writable";
		advise_add(blame, list, path);
	}
}

static void advise_gpu(struct blame *blame, const char *path)
{
	const char *digits = path + strcspn(path, DIGITS);
	unsigned long number = strtoul(digits, NULL, 10) % FIRST_RENDER_NODE;
	char item[24];

	/* A program tries each card, and is content with those that it gets. */
	if (spec_value(blame->around->spec, SET_GPU_DEVICES)->count)
		blame->certainty = MAX(blame->certainty, POSSIBLE);
	text_format(item, sizeof(item), "%lu", number);
	advise_add(blame, SET_GPU_DEVICES, item);
}

static void advise_bind(struct blame *blame, const char *path)
{
	const struct setting_value *binds = spec_value(blame->around->spec, SET_BINDS);
	char writable[PATH_MAX] = "";
	const char *entry = NULL;
	size_t depth = 0;
	struct bind bind;

	for (size_t i = 0; i < binds->count; i++) {
		if (bind_parse(&bind, binds->strings[i], &(struct error){ 0 }) < 0 ||
		    !path_within(path, bind.target) || strlen(bind.target) < depth)
			continue;
		depth = strlen(bind.target);
		entry = binds->strings[i];
		text_format(writable, sizeof(writable), "%s:%s:rw", bind.source, bind.target);
	}
	BLAME_SAY(blame, "binds shows it read-only");
	if (!entry)
		return;
	advise_remove(blame, SET_BINDS, entry);
	advise_add(blame, SET_BINDS, writable);
}

/* What would be said of the path if fs_denied were empty. */
static struct decision decide_undenied(const struct spec *spec, const struct access *access)
{
	struct decision decision = { .allowed = true };
	struct spec undenied = *spec;
	struct survey *survey;

	undenied.settings.values[SET_FS_DENIED] = value_default(SET_FS_DENIED);
	survey = survey_open(&undenied, &(struct error){ 0 });
	if (survey)
		decision = survey_ask(survey, access->path, access_right(access));
	survey_free(survey);
	return decision;
}

void advise_path(struct blame *blame, const struct access *access, struct decision decision,
		 const struct naming *naming, const char *path)
{
	const struct spec *spec = blame->around->spec;

	if (decision.setting == SET_FS_DENIED) {
		blame_name_setting(blame, SET_FS_DENIED, decision.source);
		BLAME_SAY(blame, " has \"%s\"", decision.entry);
		advise_remove(blame, SET_FS_DENIED, decision.entry);
		decision = decide_undenied(spec, access);
		if (decision.allowed || find_listed(spec, decision.setting, path))
			return;
	}
	if (decision.setting == SET_FS_NOEXEC) {
		blame_name_setting(blame, SET_FS_NOEXEC, decision.source);
		BLAME_SAY(blame, " runs nothing that the account can write");
		advise_set(blame, SET_FS_NOEXEC, false);
	} else if (decision.setting == SET_ALLOW) {
		BLAME_SAY(blame, "the mail server would run its commands outside the sandbox");
		advise_add(blame, SET_ALLOW, allow_table[ALLOW_MAIL_FORWARDING].name);
	} else if (decision.setting == SET_GPU_DEVICES) {
		advise_gpu(blame, path);
	} else if (decision.setting == SET_BINDS) {
		advise_bind(blame, path);
	} else if (decision.setting == SET_ROOT) {
		BLAME_SAY(blame, "no setting helps, since the image that root names is read-only; "
				 "write in your home instead");
	} else {
		advise_list(blame, access, naming, path);
	}
}

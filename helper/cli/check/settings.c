/* Settings that are valid, but would stop a login or surprise its owner. */
#include <string.h>
#include <time.h>

#include "cli/check/parts.h"
#include "cli/common/disks.h"
#include "launch/builder/lookup.h"
#include "launch/rlimits.h"
#include "lib/base/path.h"
#include "lib/spec/path.h"
#include "lib/spec/table.h"
#include "lib/spec/value.h"

/* Below `least` a shell cannot start and run one command. Below `comfort` it can do little else. */
static const struct {
	enum setting_id id;
	int64_t least, comfort;
} floors[] = {
	{ SET_MAX_MEMORY, 4 * MIB, 32 * MIB },
	{ SET_MAX_PROCESSES, 2, 8 },
	{ SET_MAX_TASKS, 4, 32 },
	{ SET_MAX_OPEN_FILES, MIN_FILES_LOGIN, 32 },
	{ SET_MAX_ADDRESS_SPACE, 16 * MIB, 256 * MIB },
	{ SET_MAX_FILE_SIZE, 0, 64 * KIB },
	{ SET_MAX_STACK, 64 * KIB, MIB },
	{ SET_MAX_CPU, 0, 5 },
	{ SET_MAX_CPU_TIME, 0, 10 },
	{ SET_PRIVATE_TMP, 0, MIB },
	{ SET_TIMEOUT, 0, 60 },
	{ SET_IDLE_TIMEOUT, 0, 60 },
	{ SET_MAX_LIFETIME, 0, 60 },
};

int64_t check_least_unwarned(enum setting_id id)
{
	for (size_t i = 0; i < ARRAY_SIZE(floors); i++)
		if (floors[i].id == id)
			return floors[i].comfort;
	return 0;
}

static void check_floors(struct check *check, const struct spec *spec)
{
	for (size_t i = 0; i < ARRAY_SIZE(floors); i++) {
		enum setting_id id = floors[i].id;
		int64_t number = spec_number(spec, id);
		bool fatal = number < floors[i].least;

		if (number == SETTING_OFF || value_external(id, number) >= floors[i].comfort)
			continue;
		finding_fix(add_finding(check, fatal ? LEVEL_PROBLEM : LEVEL_WARNING,
					"%s: %s = %s is too low %s", check_source(spec, id),
					setting_name(id), value_number_text(id, number).text,
					fatal ? "to log in" : "for ordinary work"),
			    "raise it to %s or more",
			    value_number_text(id, value_internal(id, floors[i].comfort)).text);
	}
}

static void check_closed_doors(struct check *check, const struct spec *spec)
{
	int64_t not_after = spec_number(spec, SET_NOT_AFTER);

	if (not_after != SETTING_OFF && not_after <= time(NULL))
		finding_fix(add_warning(check,
					"%s: not_after (%s) has passed, so logins are refused",
					check_source(spec, SET_NOT_AFTER),
					value_number_text(SET_NOT_AFTER, not_after).text),
			    "move it, or take it out when the accounts should work again");
	if (spec_value(spec, SET_DENY_LOGIN)->text)
		add_note(check, "%s: deny_login refuses logins",
			 check_source(spec, SET_DENY_LOGIN));
	check_login_from(check, spec, LEVEL_WARNING);
}

/* Reports a path under the name that the policy gives it. */
static void check_path(struct check *check, enum setting_id id, const char *source,
		       const char *written, const char *path)
{
	/* While its rule matches nobody, the folder of next week's exam can wait. */
	enum level level = check->report.account ? LEVEL_PROBLEM : LEVEL_WARNING;
	struct stat status;
	bool exists;

	if (!check_may_look(path))
		return;
	exists = stat(path, &status) == 0;
	if (!exists && errno != ENOENT && errno != ENOTDIR)
		return;
	if (id == SET_WORKDIR && (!exists || !S_ISDIR(status.st_mode)))
		finding_fix(add_finding(check, level,
					"%s: workdir: %s %s, so logins would be refused", source,
					written, exists ? "is not a folder" : "does not exist"),
			    "create the folder, or correct the path");
	else if (!exists)
		finding_fix(add_warning(check, "%s: %s: %s does not exist", source,
					setting_name(id), written),
			    "create it, or correct the path");
}

static const char *path_at(enum setting_id id, const struct setting_value *value, size_t i)
{
	enum setting_type type = setting_info(id)->type;

	if (type == TYPE_PATH)
		return i == 0 ? value->text : NULL;
	if (i >= value->count)
		return NULL;
	if (type == TYPE_ON_EXEC)
		return value->rules[i].program;
	return type == TYPE_PATHS ? value->strings[i] : NULL;
}

void check_fixed_paths(const struct assignment *item, void *check)
{
	const char *path;

	/* A missing workdir matters only where a login would get it. */
	for (size_t i = 0; item->id != SET_WORKDIR && (path = path_at(item->id, &item->value, i));
	     i++)
		if (!path_is_personal(path))
			check_path(check, item->id, item->value.source, path, path);
}

/* Only root can ask as another account. Without one, a folder that is root's alone suits nobody. */
static const char *workdir_fault(const struct spec *spec, const char *path)
{
	struct rights rights = account_rights(&spec->account);
	const char *fault = NULL;
	AUTO_CLOSE int fd = -1;
	struct stat status;

	if (!check_may_look(path) || stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
		return NULL;
	if (!spec->account.name || (geteuid() != 0 && geteuid() != rights.uid))
		return status.st_uid == 0 && !(status.st_mode & (S_IRGRP | S_IROTH))
			       ? strerror(EACCES)
			       : NULL;
	if (rights_borrow(&rights) == 0 &&
	    ((fd = lookup_path(spec, path)) < 0 || !rights_allow(fd, "", R_OK | X_OK)))
		fault = lookup_strerror(errno);
	return rights_return(&rights) < 0 ? strerror(errno) : fault;
}

static void check_workdir(struct check *check, const struct spec *spec, const char *path)
{
	const char *fault = workdir_fault(spec, path);

	if (fault)
		finding_fix(add_finding(check,
					check->report.account ? LEVEL_PROBLEM : LEVEL_WARNING,
					"%s: workdir: %s is closed to the account (%s), so logins "
					"would be refused",
					check_source(spec, SET_WORKDIR),
					spec_value(spec, SET_WORKDIR)->text, fault),
			    "let the account read it and search the folders above it, as `chmod "
			    "a+rx` does; files that only root can read stay closed");
}

static void check_own_paths(struct check *check, const struct spec *spec, enum setting_id id)
{
	const char *written;
	char path[PATH_MAX];
	struct error ignored; /* spec_finish() reports it */

	for (size_t i = 0; (written = path_at(id, spec_value(spec, id), i)); i++) {
		bool wanted =
			path_is_personal(written) ? spec->account.name != NULL : id == SET_WORKDIR;

		/* pam_mkhomedir makes a home at the first login. */
		if (written[0] == '~' && wanted &&
		    ((!written[1] && id != SET_WORKDIR) || !check_may_look(spec->account.home) ||
		     access(spec->account.home, F_OK) < 0))
			continue;
		if (!wanted ||
		    path_expand(path, sizeof(path), written, &spec->account, &ignored) < 0)
			continue;
		check_path(check, id, check_source(spec, id), written, path);
		if (id == SET_WORKDIR)
			check_workdir(check, spec, path);
	}
}

bool check_may_look(const char *path)
{
	const struct disk *disk = disk_of(path);

	return !disk || !disk->remote;
}

bool check_setting_holds(const struct spec *spec, enum setting_id id, const char *path)
{
	const char *written;
	char top[PATH_MAX];
	struct error ignored;

	for (size_t i = 0; (written = path_at(id, spec_value(spec, id), i)); i++)
		if (path_expand(top, sizeof(top), written, &spec->account, &ignored) == 0 &&
		    path_within(path, top))
			return true;
	return false;
}

static bool allows(const struct spec *spec, const char *path)
{
	return check_setting_holds(spec, SET_FS_READABLE, path) ||
	       check_setting_holds(spec, SET_FS_WRITABLE, path) ||
	       check_setting_holds(spec, SET_WORKDIR, path);
}

static void check_allow_list(struct check *check, const struct spec *spec)
{
	enum setting_id list =
		spec_value(spec, SET_FS_WRITABLE)->given ? SET_FS_WRITABLE : SET_FS_READABLE;

	if (!spec_value(spec, list)->given || !spec->account.name)
		return;
	if (!allows(spec, spec->account.home))
		finding_fix(add_note(check, "%s: the allow-list leaves out the home",
				     check_source(spec, list)),
			    "unless that is meant, add \"~\" to fs_writable");
	if (!spec_number(spec, SET_FS_BASE) && !allows(spec, "/usr/bin") && !allows(spec, "/bin"))
		finding_fix(
			add_warning(
				check,
				"%s: without fs_base, nothing allows /usr/bin, where shells are",
				check_source(spec, SET_FS_BASE)),
			"set fs_base = true, or list the system's folders in fs_readable");
}

#define MOSH_SERVER "/usr/bin/mosh-server"

/* mosh starts its server through ssh, and then closes that login. */
static void check_mosh(struct check *check, const struct spec *spec)
{
	if (paths_find_holder(spec_value(spec, SET_FS_DENIED), MOSH_SERVER) ||
	    spec_number(spec, SET_NETWORK) != NETWORK_HOST || access(MOSH_SERVER, X_OK) < 0)
		return;
	if (spec_number(spec, SET_ON_LOGOUT) == ON_LOGOUT_STOP)
		finding_fix(add_warning(check,
					"%s: mosh is installed, and on_logout = \"stop\" ends it "
					"together with the ssh login that starts it",
					check_source(spec, SET_ON_LOGOUT)),
			    "set on_logout = \"keep\", and let idle_timeout end what is left");
	else if (spec_limited(spec, SET_MAX_LOGINS) &&
		 spec_number(spec, SET_MAX_LOGINS) <= MOST_SEATS)
		finding_fix(add_warning(check,
					"%s: mosh is installed, and max_logins does not count its "
					"sessions, which outlive their login as tmux does",
					check_source(spec, SET_MAX_LOGINS)),
			    "max_processes bounds them; to turn mosh off, add \"" MOSH_SERVER
			    "\" to fs_denied");
}

void check_settings(struct check *check, const struct spec *spec)
{
	check_closed_doors(check, spec);
	if (!spec_number(spec, SET_ENFORCE)) {
		add_note(check, "%s: enforce = false confines nothing",
			 check_source(spec, SET_ENFORCE));
		return;
	}
	check_floors(check, spec);
	if (check->host)
		return;
	for (enum setting_id id = 0; id < SET_COUNT; id++)
		check_own_paths(check, spec, id);
	check_allow_list(check, spec);
	check_setuid_tools(check, spec);
	check_mosh(check, spec);
}
